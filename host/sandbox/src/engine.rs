//! Compiling, loading and linking components.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Resource, getrlimit};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::backtrace::{CAPTURED_FRAMES, Original};
use crate::bindings::PluginWithHooks;
use crate::compiler::{CompileLimits, Job, precompile};
use crate::guest::Guest;
use crate::plugin::Runner;
use crate::{CommandComponent, PlainComponent, Plugin, config_store, files};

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
    Plain(PlainComponent),
}

pub struct Sandbox {
    engine: Engine,
    /// A start with a warm cache needs no linker before the first tool call.
    linker: LazyLinker,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let engine = Engine::new(&config()?)?;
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

    /// Turns a component, or a program for WASI preview 1, into the machine code that
    /// [`Self::load`] maps. The limits hold if the program called [`crate::compile_if_asked`].
    pub fn compile(&self, wasm: &[u8], limits: CompileLimits) -> Result<Vec<u8>> {
        Job::Compile.run(wasm, limits)
    }

    /// Like [`Self::compile`] for a component that is part of Mortise, and so needs no limits.
    pub fn compile_bundled(&self, wasm: &[u8]) -> Result<Vec<u8>> {
        precompile(&self.engine, wasm)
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

    /// Like [`Self::load`], from memory.
    ///
    /// # Safety
    ///
    /// `compiled` must be what wasmtime's compiler gave, since it is run as it is.
    #[expect(unsafe_code)]
    pub unsafe fn load_bytes(&self, compiled: &[u8]) -> Result<Code> {
        // SAFETY: the caller's promise is the one that this function asks for.
        Ok(Code(unsafe { Component::deserialize(&self.engine, compiled) }?))
    }

    /// Resolves imports and exports, which leaves only instantiation for each call. With the
    /// `original`, a crash has a backtrace.
    pub fn link(&self, Code(component): &Code, original: Option<Original>) -> Result<Linked> {
        let linked = self.linker.instantiate_pre(component).map_err(|error| {
            anyhow!("it imports something that this version of Mortise lacks; upgrade Mortise, or get another build of the plugin: {error:#}")
        })?;
        let runner = Runner { linked, original };
        let error = match Plugin::new(runner.clone()) {
            Ok(plugin) => return Ok(Linked::Plugin(plugin)),
            Err(error) => error,
        };
        if let Ok(linked) = CommandPre::new(runner.linked.clone()) {
            return Ok(Linked::Command(CommandComponent { linked, original: runner.original }));
        }
        let world = component.component_type();
        if world.exports(&self.engine).any(|(name, _)| name.starts_with("mortise:")) {
            bail!(
                "it is not a plugin for this version of Mortise; build it with the SDK: {error:#}"
            );
        }
        PlainComponent::new(runner).map(Linked::Plain).context(
            "it is not a plugin or a command, and exports no functions; build it with the SDK",
        )
    }
}

pub(crate) fn config() -> Result<Config> {
    let mut config = mortise_precompile::config();
    config.async_stack_size(STACK_BYTES).max_wasm_stack(GUEST_STACK_BYTES);
    config.wasm_backtrace_max_frames(NonZeroUsize::new(CAPTURED_FRAMES));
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
    Ok(config)
}

fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    PluginWithHooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    config_store::add_to_linker(&mut linker)?;
    files::replace_in_linker(&mut linker)?;
    Ok(linker)
}
