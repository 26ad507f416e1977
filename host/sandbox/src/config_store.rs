//! `wasi:config`, whose settings are environment variables, under `env:NAME`.

use mortise_policy::Capability;
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Linker, Lower};

use crate::env;
use crate::gate::Gate;
use crate::guest::Guest;

/// A draft matches only its own name. These have the same functions and types.
const INTERFACES: [&str; 3] = [
    "wasi:config/store@0.2.0-rc.1",
    "wasi:config/store@0.2.0-draft",
    "wasi:config/runtime@0.2.0-draft",
];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "a setting that is denied is absent, so neither call fails")]
enum Error {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    for name in INTERFACES {
        let mut interface = linker.instance(name)?;
        interface.func_wrap_async(
            "get",
            |store: StoreContextMut<'_, Guest>, (key,): (String,)| {
                let gate = store.data().gate.clone();
                Box::new(async move { Ok((Ok::<_, Error>(get(&gate, &key).await),)) })
            },
        )?;
        interface.func_wrap("get-all", |store: StoreContextMut<'_, Guest>, (): ()| {
            let granted = env::granted(&store.data().gate).into_iter();
            let all: Vec<_> =
                granted.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            Ok((Ok::<_, Error>(all),))
        })?;
    }
    Ok(())
}

/// Asks the user for a variable that is set.
async fn get(gate: &Gate, key: &str) -> Option<String> {
    gate.run.variables.get(key)?;
    let wanted: Capability = format!("env:{key}").parse().ok()?;
    gate.require(&wanted).await.ok()?;
    env::granted(gate).into_iter().find(|(name, _)| *name == key).map(|(_, value)| value.to_owned())
}
