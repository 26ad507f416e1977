//! Compiling, loading and linking components.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail, ensure};
use rustix::process::{Resource, getrlimit};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::bindings::PluginWithHooks;
use crate::guest::Guest;
use crate::{CommandComponent, Plugin, files};

/// Host calls run on the guest's stack, and SQLite recurses deeply. Untouched pages cost nothing.
const STACK_BYTES: usize = 16 << 20;

/// The part of that for the guest's own calls. Interpreters recurse past wasmtime's default.
const GUEST_STACK_BYTES: usize = 2 << 20;

/// With less, compiling the bundled plugins aborts for want of memory.
const LEAST_ADDRESS_SPACE: u64 = 512 << 20;

/// Enough for the memories of as many instances as can run at once.
const ROOMY_ADDRESS_SPACE: u64 = 4 << 40;

type LazyLinker = LazyLock<Linker<Guest>, Box<dyn FnOnce() -> Linker<Guest> + Send>>;

/// A compiled component.
pub struct Code(Component);

pub enum Linked {
    Plugin(Plugin),
    Command(CommandComponent),
}

pub struct Sandbox {
    engine: Engine,
    /// A start with a warm cache needs no linker before the first tool call.
    linker: LazyLinker,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .async_stack_size(STACK_BYTES)
            .max_wasm_stack(GUEST_STACK_BYTES);
        // Only backtraces need these, and none is shown.
        config.native_unwind_info(false).generate_address_map(false);
        let address_space = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
        ensure!(
            address_space >= LEAST_ADDRESS_SPACE,
            "plugins need at least {} MiB of address space, and `ulimit -v` allows {}; raise it",
            LEAST_ADDRESS_SPACE >> 20,
            address_space >> 20
        );
        // By default each memory reserves 4 GiB of address space, which spares it bounds checks.
        if address_space < ROOMY_ADDRESS_SPACE {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(16 << 20)
                .memory_guard_size(64 << 10);
        }
        let engine = Engine::new(&config)?;
        let for_linker = engine.clone();
        let linker: LazyLinker = LazyLock::new(Box::new(move || {
            linker(&for_linker).expect("the host's interfaces do not clash")
        }));
        Ok(Self { engine, linker })
    }

    /// Differs between any two sandboxes that cannot run each other's compiled code.
    pub fn compatibility(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut hasher);
        hasher.finish()
    }

    /// Turns a component into the machine code that [`Self::load`] maps.
    pub fn compile(&self, wasm: &[u8]) -> Result<Vec<u8>> {
        match wasm {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => bail!(
                "it is a core WebAssembly module, not a component; build it for wasm32-wasip2"
            ),
            _ => bail!("it is not a WebAssembly component"),
        }
        self.engine.precompile_component(wasm).map_err(|error| {
            anyhow!(
                "it is not a valid WebAssembly component; build or download it again: {error:#}"
            )
        })
    }

    /// Maps compiled code.
    ///
    /// # Safety
    ///
    /// `path` must hold what [`Self::compile`] returned and must not be changed in place, since
    /// the file is run as it is.
    #[expect(unsafe_code)]
    pub unsafe fn load(&self, path: &Path) -> Result<Code> {
        // SAFETY: the caller's promise is the one that this function asks for.
        Ok(Code(unsafe { Component::deserialize_file(&self.engine, path) }?))
    }

    /// Resolves imports and exports, which leaves only instantiation for each call.
    pub fn link(&self, Code(component): &Code) -> Result<Linked> {
        let linked = self.linker.instantiate_pre(component).map_err(|error| {
            anyhow!("it imports something that this version of Mortise lacks; upgrade Mortise, or get another build of the plugin: {error:#}")
        })?;
        match (Plugin::new(linked.clone()), CommandPre::new(linked)) {
            (Ok(plugin), _) => Ok(Linked::Plugin(plugin)),
            (_, Ok(command)) => Ok(Linked::Command(CommandComponent(command))),
            (Err(error), _) => bail!(
                "it is not a plugin for this version of Mortise; build it with the SDK: {error:#}"
            ),
        }
    }
}

fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    PluginWithHooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    files::replace_in_linker(&mut linker)?;
    Ok(linker)
}
