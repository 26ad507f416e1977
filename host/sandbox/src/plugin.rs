//! A linked plugin, and its entry points.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use mortise_core::Sighting;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use crate::backtrace::Original;
use crate::bindings::{hooks, tools};
use crate::crew::{Member, StartHelper};
use crate::fault::InHelper;
use crate::files::names;
use crate::gate::Gate;
use crate::guest::Guest;
use crate::registry::{Check, Registry};
use crate::stdio::Printed;
use crate::supervisor::{Ended, Stopper, launch, supervise};
use crate::{Block, Failure, Fault, Limits, Output, Registration, env};

/// `init` only describes tools, and start-up waits for it.
const INIT_TIME: Duration = Duration::from_secs(5);

/// To the model. The user sees the whole receipt.
const MAX_ANNOUNCED: usize = 5;

#[derive(Clone)]
pub struct Plugin {
    runner: Runner,
    tools: tools::GuestIndices,
    hooks: Option<hooks::GuestIndices>,
}

/// Runs a linked component's exports, each time in a fresh instance.
#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) linked: InstancePre<Guest>,
    pub(crate) original: Option<Original>,
}

pub struct Finished<T> {
    pub outcome: Result<T, Fault>,
    /// The end of what the guest printed.
    pub printed: String,
    /// What a tool's result lets the model know of files.
    pub seen: Vec<Sighting>,
}

impl Plugin {
    pub(crate) fn new(runner: Runner) -> wasmtime::Result<Self> {
        let tools = tools::GuestIndices::new(&runner.linked)?;
        let hooks = hooks::GuestIndices::new(&runner.linked).ok();
        Ok(Self { runner, tools, hooks })
    }

    /// Runs `init` with no capabilities. `check` judges each tool and hook as it is registered.
    pub async fn init(&self, check: Check) -> Result<Vec<Registration>> {
        let gate = Gate::without_rights("init", Limits::default(), INIT_TIME);
        let tools = self.tools.clone();
        let run = self.runner.run(
            &gate,
            |_| {},
            async move |store, instance| {
                store.data_mut().registry = Some(Registry::new(check));
                let said = tools.load(&mut *store, &instance)?.call_init(&mut *store).await;
                // A refusal explains more than whatever the plugin did about it.
                Ok(
                    match store
                        .data_mut()
                        .registry
                        .take()
                        .map_or(Ok(Vec::new()), |done| done.accepted)
                    {
                        Ok(accepted) => said?
                            .map(|()| accepted)
                            .map_err(|said| format!("its init failed: {said:.1000}")),
                        refused => refused,
                    },
                )
            },
        );
        let accepted = run
            .await
            .outcome
            .map_err(|fault| anyhow!("its init {fault}"))?
            .map_err(|cause| anyhow!(cause))?;
        ensure!(!accepted.is_empty(), "it registers no tools");
        let has_hook = accepted
            .iter()
            .any(|one| matches!(one, Registration::Hook(_) | Registration::Command(_)));
        ensure!(
            !has_hook || self.hooks.is_some(),
            "it registers a hook or a command, but does not export `hooks`"
        );
        Ok(accepted)
    }

    /// Runs one call in a fresh instance. `arguments` is a JSON object. Dropping the future stops it.
    pub async fn execute(
        &self,
        gate: &Arc<Gate>,
        id: String,
        tool: String,
        arguments: String,
    ) -> Finished<Result<Output, Failure>> {
        let call = Arc::new(Call { plugin: self.clone(), id, tool, arguments });
        let (sender, seen) = std::sync::mpsc::channel();
        let run = self.runner.run(
            gate,
            |_| {},
            async move |store, instance| {
                let start_helper = call.helper_starter(Arc::clone(&store.data().gate));
                store.data_mut().crew = Some(Member::first(start_helper));
                let result = call.execute(store, instance).await;
                if let Some(first) = store.data_mut().crew.take() {
                    first.dismiss_helpers().await;
                }
                let mut result = result?;
                // This reads files, and so belongs on the guest's thread.
                sender.send(store.data_mut().files.sightings(&texts(&result), &call.arguments))?;
                // The tool saw its program succeed, and so cannot say this itself.
                if let Ok(output) = &mut result {
                    store.data().gate.announce_hidden_writes();
                    let announced =
                        store.data().gate.take_announced().into_iter().take(MAX_ANNOUNCED);
                    output.content.extend(announced.map(|denial| Block::Text(denial.to_string())));
                }
                Ok(result)
            },
        );
        let mut finished = run.await;
        finished.seen = seen.try_recv().unwrap_or_default();
        finished
    }

    /// Like [`Self::execute`], for a hook or a slash command. It takes and gives JSON.
    pub async fn run_hook(
        &self,
        gate: &Arc<Gate>,
        name: String,
        input: String,
    ) -> Finished<Result<String, String>> {
        let hooks = self.hooks.clone();
        let work = async move |store: &mut Store<Guest>, instance| {
            let hooks = hooks.ok_or_else(|| wasmtime::format_err!("it does not export `hooks`"))?;
            hooks.load(&mut *store, &instance)?.call_run(store, &name, &input).await
        };
        self.runner.run(gate, |_| {}, work).await
    }
}

/// What each instance of one call runs.
struct Call {
    plugin: Plugin,
    id: String,
    tool: String,
    arguments: String,
}

impl Call {
    async fn execute(
        &self,
        store: &mut Store<Guest>,
        instance: Instance,
    ) -> wasmtime::Result<Result<Output, Failure>> {
        let tools = self.plugin.tools.load(&mut *store, &instance)?;
        tools.call_execute(store, &self.id, &self.tool, &self.arguments).await
    }

    fn helper_starter(self: &Arc<Self>, gate: Arc<Gate>) -> StartHelper {
        let call = Arc::clone(self);
        Box::new(move |member| Arc::clone(&call).start_helper(&gate, member))
    }

    fn start_helper(self: Arc<Self>, gate: &Arc<Gate>, member: Member) -> Stopper {
        let printed = Printed::default();
        let mut store = self.plugin.runner.store(gate, &printed);
        store.data_mut().crew = Some(member);
        let stop = store.data().stop.clone();
        let work = async move |store: &mut Store<Guest>| {
            let ended = async {
                let instance = self.plugin.runner.linked.instantiate_async(&mut *store).await?;
                self.execute(store, instance).await.map(drop)
            };
            let ended = ended.await.map_err(|error| error.context(InHelper(printed.text())));
            if let Some(member) = store.data_mut().crew.take() {
                member.leave(ended);
            }
        };
        launch(store, stop, work, drop)
    }
}

impl Runner {
    fn store(&self, gate: &Arc<Gate>, printed: &Printed) -> Store<Guest> {
        let mut wasi = Guest::wasi();
        wasi.stdout(printed.clone()).stderr(printed.clone()).envs(&env::granted(gate));
        wasi.initial_cwd(names::to_guest(gate.run.workspace.as_os_str()));
        let progress = Arc::clone(&gate.progress);
        Guest::store(self.linked.engine(), gate, wasi, gate.clock.child_stop(), progress)
    }

    /// `prepare` comes before any of the guest's code.
    pub(crate) async fn run<T: Send + 'static, E: Send + 'static>(
        &self,
        gate: &Arc<Gate>,
        prepare: impl FnOnce(&mut Guest),
        work: impl AsyncFnOnce(&mut Store<Guest>, Instance) -> wasmtime::Result<Result<T, E>>
        + Send
        + 'static,
    ) -> Finished<Result<T, E>> {
        let printed = Printed::default();
        let mut store = self.store(gate, &printed);
        prepare(store.data_mut());
        let linked = self.linked.clone();
        let ended = supervise(store, &gate.clock, async move |store| {
            let instance = linked.instantiate_async(&mut *store).await?;
            work(store, instance).await
        });

        let ended = ended.await;
        let printed = printed.text();
        let outcome = match ended {
            Ok(Ok(returned)) => Ok(returned),
            Ok(Err(error)) => {
                let fault = Fault::of(&error, &gate.run.limits, &printed);
                let original = self.original.clone();
                let trace = move || fault.traced(&error, original.as_ref());
                Err(tokio::task::spawn_blocking(trace).await.unwrap_or_else(|_| host_panicked()))
            }
            Err(Ended::TimedOut) => Err(Fault::Time(gate.clock.limit)),
            Err(Ended::HostPanicked) => Err(host_panicked()),
        };
        Finished { outcome, printed, seen: Vec::new() }
    }
}

fn host_panicked() -> Fault {
    Fault::Crashed("the host panicked, which is a bug in Mortise".into())
}

fn texts(result: &Result<Output, Failure>) -> Vec<&str> {
    match result {
        Ok(output) => (output.content.iter())
            .filter_map(|block| if let Block::Text(text) = block { Some(&**text) } else { None })
            .collect(),
        Err(failure) => vec![&failure.message],
    }
}
