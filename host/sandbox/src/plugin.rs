//! A linked plugin, and its two entry points.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;
use mortise_core::{Progress, Receipt};
use mortise_policy::{Capability, Policy, Refusal};
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};

use crate::bindings::PluginPre;
use crate::gate::Gate;
use crate::guest::Guest;
use crate::limits::{MAX_HANDLES, OutOfMemory};
use crate::registry::{Check, Registry};
use crate::stdio::Printed;
use crate::supervisor::{Clock, Ended, supervise};
use crate::{Authority, Failure, Output, Registration, Scratch, Tenant, World};

/// `init` only describes tools, and start-up waits for it.
const INIT_TIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Plugin {
    linked: PluginPre<Guest>,
}

pub struct Call {
    pub id: String,
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    pub policy: Policy,
    /// Put all of the tool's needs to the user before it starts.
    pub ask_first: bool,
    pub authority: Arc<dyn Authority>,
    pub tenant: Arc<Tenant>,
    pub progress: Progress,
}

pub struct Finished {
    pub outcome: Result<Result<Output, Failure>, Fault>,
    pub receipt: Receipt,
    /// Where `/tmp` really is, if the call wrote there.
    pub scratch: Option<PathBuf>,
}

/// Why a guest gave no answer. Each reads as the end of a sentence about it.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("was stopped at its time limit of {} s", .0.as_secs_f64())]
    Time(Duration),
    #[error("was stopped at its memory limit of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("was stopped at its limit of {MAX_HANDLES} open handles")]
    Handles,
    #[error("crashed: {0}")]
    Crashed(String),
}

impl Plugin {
    pub(crate) fn new(linked: PluginPre<Guest>) -> Self {
        Self { linked }
    }

    /// Runs `init` with no capabilities. `check` judges each tool as it is registered.
    pub async fn init(&self, check: Check) -> Result<Vec<Registration>> {
        let world = Arc::new(World::new("/".into(), Box::new(|_| Ok(None))));
        let tenant = Arc::new(Tenant::new(Arc::new(Scratch::none()), PathBuf::new()));
        let clock = Clock::start(INIT_TIME);
        let gate = Arc::new(Gate::new(world, tenant, Policy::none(), Arc::new(Nobody), clock));

        let linked = self.linked.clone();
        let run = self.run(&gate, INIT_TIME, Arc::new(|_| {}), async move |store| {
            store.data_mut().registry = Some(Registry::new(check));
            let instance = linked.instantiate_async(&mut *store).await?;
            let said = instance.mortise_plugin_tools().call_init(&mut *store).await;
            let tools = store.data_mut().registry.take().map_or(Ok(Vec::new()), |done| done.tools);
            // A refusal explains more than whatever the plugin did about it.
            Ok(match tools {
                Ok(tools) => {
                    said?.map(|()| tools).map_err(|said| format!("its init failed: {said:.1000}"))
                }
                refused => refused,
            })
        });
        let tools =
            run.await.map_err(|fault| anyhow!("its init {fault}"))?.map_err(|e| anyhow!(e))?;
        ensure!(!tools.is_empty(), "it registers no tools");
        Ok(tools)
    }

    /// Runs one call in a fresh instance. Dropping the future stops it.
    pub async fn execute(&self, world: &Arc<World>, call: Call) -> Finished {
        let Call { id, tool, arguments, policy, ask_first, authority, tenant, progress } = call;
        let limit = world.limits.time;
        let gate =
            Arc::new(Gate::new(Arc::clone(world), tenant, policy, authority, Clock::start(limit)));
        if ask_first {
            let needs = gate.policy().needs.clone();
            gate.ask_for(&needs).await;
        }

        let linked = self.linked.clone();
        let run = self.run(&gate, limit, progress, async move |store| {
            let instance = linked.instantiate_async(&mut *store).await?;
            instance.mortise_plugin_tools().call_execute(store, &id, &tool, &arguments).await
        });
        let outcome = run.await;
        let (receipt, scratch) = gate.close(!matches!(outcome, Ok(Ok(_))));
        Finished { outcome, receipt, scratch }
    }

    async fn run<T: Send + 'static>(
        &self,
        gate: &Arc<Gate>,
        limit: Duration,
        progress: Progress,
        work: impl AsyncFnOnce(&mut Store<Guest>) -> wasmtime::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let printed = Printed::default();
        let store = Guest::store(self.linked.engine(), gate, &printed, progress);
        match supervise(store, &gate.clock, work).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) if error.is::<OutOfMemory>() => {
                Err(Fault::Memory(gate.world.limits.memory_bytes))
            }
            Ok(Err(error)) if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                Err(Fault::Handles)
            }
            Ok(Err(error)) => Err(crash(&error, &printed.text())),
            Err(Ended::TimedOut) => Err(Fault::Time(limit)),
            Err(Ended::HostPanicked) => {
                Err(Fault::Crashed("the host panicked, which is a bug in Mortise".into()))
            }
        }
    }
}

fn crash(error: &wasmtime::Error, printed: &str) -> Fault {
    let cause = error
        .downcast_ref::<Trap>()
        .map_or_else(|| error.root_cause().to_string(), Trap::to_string);
    Fault::Crashed(if printed.is_empty() {
        cause
    } else {
        format!("{cause}. It last printed:\n{printed}")
    })
}

struct Nobody;

#[async_trait]
impl Authority for Nobody {
    async fn ask(&self, _: &[(Capability, Refusal)]) -> bool {
        false
    }

    fn flag(&self, _: Capability) -> String {
        String::new()
    }
}
