//! Work on a stranger's file, which may have been made to exhaust whoever reads it.
//!
//! Cranelift cannot be interrupted, so the work is done by a second run of this program, under the
//! kernel's limits. A fork would be cheaper, but could inherit a lock that another thread holds.

mod go;
mod module;
mod preview1;

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use wasmtime::Engine;

use crate::backtrace::lines;
use crate::engine;

/// The first argument of the child. The second is its [`Order`].
const CHILD_FLAG: &str = "--compile-for-mortise";

const SECONDS_VARIABLE: &str = "MORTISE_COMPILE_SECONDS";
const MIB_VARIABLE: &str = "MORTISE_COMPILE_MIB";

/// Unoptimised, the compiler is several times slower.
const DEFAULT_SECONDS: u64 = if cfg!(debug_assertions) { 900 } else { 180 };
const DEFAULT_MIB: u64 = 4096;

/// The child's status when the file is at fault, and its standard error says how.
const REFUSED: i32 = 3;

/// How Rust, wasmtime and the system each say that an allocation failed.
const OUT_OF_MEMORY: [&str; 4] =
    ["memory allocation of", "out of memory", "Cannot allocate memory", "ThreadPoolBuildError"];

/// Whether this program answers [`CHILD_FLAG`].
static CAN_BE_CHILD: AtomicBool = AtomicBool::new(false);

/// Lets Mortise bound the time and memory of compiling a plugin. Call it first thing in `main`.
///
/// Mortise then compiles by running this program again, and in that run this function does the work
/// and exits. In a program that never calls it, plugins are compiled in the process, with no bound.
pub fn compile_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != CHILD_FLAG) {
        return CAN_BE_CHILD.store(true, Relaxed);
    }
    if let Err(error) = serve(arguments.next().unwrap_or_default().as_encoded_bytes()) {
        _ = write!(io::stderr(), "{:.2000}", format!("{error:#}"));
        std::process::exit(REFUSED);
    }
    std::process::exit(0);
}

/// What one file may take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CompileLimits {
    /// Of processor time on all cores together, so that a busy machine refuses no more than an idle one.
    pub seconds: u64,
    pub mib: u64,
}

impl CompileLimits {
    pub fn from_environment() -> Result<Self> {
        let read = |name: &str, default: u64| {
            let Some(text) = std::env::var_os(name) else { return Ok(default) };
            let number = text.to_str().and_then(|text| text.parse::<u32>().ok());
            (number.filter(|&number| number > 0).map(u64::from))
                .with_context(|| format!("{name} must be a whole number above 0"))
        };
        Ok(Self {
            seconds: read(SECONDS_VARIABLE, DEFAULT_SECONDS)?,
            mib: read(MIB_VARIABLE, DEFAULT_MIB)?,
        })
    }

    /// Holds this process to them, or to lower ones that it has already.
    fn impose(self) -> io::Result<()> {
        let lower = |resource: Resource, wanted: u64| {
            let old = getrlimit(resource);
            let current = Some(old.current.map_or(wanted, |current| current.min(wanted)));
            setrlimit(resource, Rlimit { current, ..old })
        };
        lower(Resource::Core, 0)?;
        lower(Resource::Cpu, self.seconds)?;
        Ok(lower(Resource::Data, self.mib << 20)?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "compiling it took over {0} s of processor time; get a smaller or optimised build, or if you \
     trust it, raise {SECONDS_VARIABLE}"
)]
pub struct CompileTimeout(pub u64);

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// Gives machine code.
    Compile,
    /// Gives the JSON of [`lines::locate`] for these offsets.
    Locate(Vec<usize>),
}

#[derive(Serialize, Deserialize)]
struct Order {
    job: Job,
    limits: CompileLimits,
}

impl Job {
    /// Blocks until it is done, or past a limit.
    pub(crate) fn run(self, wasm: &[u8], limits: CompileLimits) -> Result<Vec<u8>> {
        if !CAN_BE_CHILD.load(Relaxed) {
            return self.perform(wasm);
        }
        let order = serde_json::to_string(&Order { job: self, limits })?;
        let Output { status, stdout, stderr } =
            run_child(&order, wasm).context("cannot start a process to compile it")?;
        let said = String::from_utf8_lossy(&stderr);
        match status.code() {
            Some(0) => Ok(stdout),
            _ if status.signal() == Some(Signal::XCPU.as_raw()) => {
                Err(CompileTimeout(limits.seconds).into())
            }
            _ if OUT_OF_MEMORY.iter().any(|words| said.contains(words)) => bail!(
                "compiling it took over {} MiB of memory, or all that `ulimit` allows; get a smaller \
                 or optimised build, or if you trust it, raise {MIB_VARIABLE}",
                limits.mib
            ),
            Some(REFUSED) => bail!("{said}"),
            _ => bail!(
                "the compiler ended with {status}; try again, or get another build. {:.500}",
                said.trim()
            ),
        }
    }

    fn perform(&self, wasm: &[u8]) -> Result<Vec<u8>> {
        let component = as_component(wasm)?;
        match self {
            Self::Compile => {
                // The map leads from a crash to the file. An engine runs code with or without one.
                let engine = Engine::new(engine::config()?.generate_address_map(true))?;
                precompile(&engine, &component)
            }
            Self::Locate(offsets) => Ok(serde_json::to_vec(&lines::locate(&component, offsets)?)?),
        }
    }
}

pub(crate) fn precompile(engine: &Engine, component: &[u8]) -> Result<Vec<u8>> {
    engine.precompile_component(component).map_err(|error| {
        anyhow!("it is not a valid WebAssembly component; build or download it again: {error:#}")
    })
}

fn as_component(wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(wasm.into()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Ok(preview1::adapt(wasm)?.into()),
        _ => bail!("it is not a WebAssembly component"),
    }
}

fn run_child(order: &str, wasm: &[u8]) -> io::Result<Output> {
    let mut command = Command::new(own_program()?);
    command.arg0("mortise").args([CHILD_FLAG, order]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // The child reads everything before it writes. If it ends early, its status says why.
    _ = child.stdin.take().map(|mut input| input.write_all(wasm));
    child.wait_with_output()
}

/// Linux's link still leads to the running program after an upgrade has replaced its file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

fn serve(order: &[u8]) -> Result<()> {
    let Order { job, limits } = serde_json::from_slice(order)?;
    limits.impose()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    let mut output = io::stdout().lock();
    output.write_all(&job.perform(&wasm)?)?;
    Ok(output.flush()?)
}
