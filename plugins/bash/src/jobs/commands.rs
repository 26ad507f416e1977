//! What `jobs`, `wait` and `kill` do, for the built-in shell and for real bash.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bstr::ByteSlice;
use mortise_sdk::jobs::{self, Job, Output, Phase};
use mortise_text::terminal::{Screen, size};

use super::Request;
use crate::regex::{Flags, Regex, Syntax};
use crate::shell::PIPE_CLOSED;
use crate::stream::{BROKEN_PIPE, CHUNK_BYTES, Stream};
use crate::{Bytes, runtime};

pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(20);

const MISUSED: u8 = 2;
/// What bash's `wait` gives for a job that it does not have.
const UNKNOWN_JOB: u8 = 127;

pub(super) const UNSEEN_OUTPUT: &str = "its output is redirected, so there is nothing to look at. \
    Use: until grep -q PATTERN FILE; do sleep 0.1; done";

thread_local! {
    /// The job that a `wait` has yet to return from.
    pub(super) static AWAITED: Cell<Option<u32>> = const { Cell::new(None) };
    static HAS_READ: Cell<bool> = const { Cell::new(false) };
}

/// Opens a standard stream by its number.
pub(super) type Open<'a> = &'a dyn Fn(usize) -> Result<Rc<Stream>, String>;

/// A status, and the reason for it unless that is empty.
struct Failure(u8, String);

/// Runs the command, and gives its status.
pub async fn run(name: &[u8], arguments: &[Bytes], open: Open<'_>) -> u8 {
    let ended = match Request::parse(name, arguments) {
        Some(request) => carry_out(request, open).await,
        None => Err(Failure(MISUSED, "for an earlier call's job, use jobs [%N], wait %N [--for PATTERN] or kill %N. Any other signal takes a process id, which pgrep finds.".into())),
    };
    let Err(Failure(status, reason)) = ended else { return ended.unwrap_or_default() };
    if let Some(errors) = open(2).ok().filter(|_| !reason.is_empty()) {
        // There is nowhere left to report a failure of this.
        _ = errors.write(format!("bash: {}: {reason}\n", name.as_bstr()).as_bytes()).await;
    }
    status
}

async fn carry_out(request: Request<'_>, open: Open<'_>) -> Result<u8, Failure> {
    let running = || jobs::all().into_iter().filter(is_running);
    let mut status = 0;
    match request {
        Request::List { is_running_only } => {
            let has_news = |job: &Job| !is_running_only && (job.unread > 0 || !job.is_acknowledged);
            for job in jobs::all().iter().filter(|job| is_running(job) || has_news(job)) {
                let news = match job.unread {
                    0 => String::new(),
                    unread => {
                        format!("  (`jobs %{}` prints {} of new output)", job.number, size(unread))
                    }
                };
                print(open, format!("{}{news}\n", heading(job)).as_bytes()).await?;
            }
        }
        Request::Names => {
            let names: String = running().map(|job| format!("%{}\n", job.number)).collect();
            print(open, names.as_bytes()).await?;
        }
        Request::Show(names) => {
            for job in find_all(names, 1)? {
                print(open, format!("{}\n", heading(&job)).as_bytes()).await?;
                print_news(job.number, open).await?;
            }
        }
        Request::Wait { jobs, pattern } => {
            let mut awaited = find_all(jobs, UNKNOWN_JOB)?;
            match pattern {
                _ if !awaited.is_empty() => {}
                Some(_) => awaited.push(find(b"%%", UNKNOWN_JOB)?),
                None => awaited.extend(running()),
            }
            let pattern = pattern.map(compile).transpose().map_err(|why| Failure(MISUSED, why))?;
            for job in awaited {
                AWAITED.set(Some(job.number));
                let ended = wait(job.number, pattern.as_ref(), open).await;
                AWAITED.set(None);
                status = ended?;
            }
        }
        Request::Kill(names) => {
            let doomed = find_all(names, 1)?;
            doomed.iter().for_each(|job| jobs::kill(job.number));
            // What comes next is often a new server on the same port.
            while running().any(|job| doomed.iter().any(|it| it.number == job.number)) {
                runtime::sleep(LOOK_INTERVAL).await;
            }
        }
        Request::Probe(names) => status = u8::from(!find_all(names, 1)?.iter().all(is_running)),
    }
    Ok(status)
}

/// Prints the job's output until it ends, or until a line matches.
async fn wait(number: u32, pattern: Option<&Regex>, open: Open<'_>) -> Result<u8, Failure> {
    let mut screen = Screen::default();
    loop {
        let job = find(format!("%{number}").as_bytes(), UNKNOWN_JOB)?;
        let news = print_news(number, open).await?;
        if pattern.is_some_and(|pattern| shows(&mut screen, &news, pattern)) {
            return Ok(0);
        }
        match (job.phase, pattern) {
            (Phase::Ended(status), None) => return Ok(status.unwrap_or(0)),
            (Phase::Ended(_), Some(_)) => {
                return Err(Failure(1, format!("%{number} has ended, and no new line matched")));
            }
            // A job's pipe also closes a moment before its end is known.
            (Phase::Running, Some(_)) if !job.can_print && outlasts_its_pipe(number).await => {
                return Err(Failure(1, format!("%{number}: {UNSEEN_OUTPUT}")));
            }
            (Phase::Running, _) => runtime::sleep(LOOK_INTERVAL).await,
        }
    }
}

async fn outlasts_its_pipe(number: u32) -> bool {
    runtime::sleep(25 * LOOK_INTERVAL).await;
    jobs::all().iter().any(|job| job.number == number && is_running(job))
}

/// Like `grep -Ei`, or as plain text if it is no such pattern.
pub(super) fn compile(pattern: &[u8]) -> Result<Regex, String> {
    let flags = Flags { ignores_case: true, multiline: true, within_lines: true };
    let regex = Regex::new(pattern, Syntax::Extended, flags);
    let regex = regex.or_else(|| Regex::new(pattern, Syntax::Fixed, flags));
    regex.ok_or_else(|| "this pattern cannot be used. Give a short, plain one.".into())
}

/// Whether `pattern` is on the screen once `output` has been added, with no colour codes in its way.
pub(super) fn shows(screen: &mut Screen, output: &[u8], pattern: &Regex) -> bool {
    output.chunks(CHUNK_BYTES).any(|chunk| {
        screen.take_settled();
        screen.feed(chunk);
        pattern.is_match(screen.shown())
    })
}

pub(super) fn read(number: u32) -> Output {
    let output = jobs::read(number);
    HAS_READ.set(HAS_READ.get() || !output.data.is_empty());
    output
}

/// Whether this call's output may hold a job's.
pub fn has_read() -> bool {
    HAS_READ.get()
}

async fn print_news(number: u32, open: Open<'_>) -> Result<Bytes, Failure> {
    let Output { lost, data } = read(number);
    if lost > 0 {
        print(open, format!("[{} of earlier output was not kept]\n", size(lost)).as_bytes())
            .await?;
    }
    print(open, &data).await?;
    Ok(data)
}

async fn print(open: Open<'_>, bytes: &[u8]) -> Result<(), Failure> {
    if bytes.is_empty() {
        return Ok(());
    }
    let written = async { open(1)?.write(bytes).await }.await;
    written.map_err(|error| match error.as_str() {
        BROKEN_PIPE => Failure(PIPE_CLOSED, String::new()),
        _ => Failure(1, format!("write error: {error}")),
    })
}

pub(super) fn is_running(job: &Job) -> bool {
    matches!(job.phase, Phase::Running)
}

/// As bash lists a job.
fn heading(Job { number, label, phase, .. }: &Job) -> String {
    match phase {
        Phase::Running => format!("[{number}] Running  {label}"),
        Phase::Ended(Some(0) | None) => format!("[{number}] Done  {label}"),
        Phase::Ended(Some(status)) => format!("[{number}] Exit {status}  {label}"),
    }
}

fn find_all<'a>(
    names: impl IntoIterator<Item = &'a Bytes>,
    status: u8,
) -> Result<Vec<Job>, Failure> {
    names.into_iter().map(|name| find(name, status)).collect()
}

/// `%1`, `%%` for the latest, `%npm` by how its command starts, or `%?dev` by a part of that.
fn find(name: &[u8], status: u8) -> Result<Job, Failure> {
    let is_named = |job: &Job| match &name[1..] {
        b"" | b"%" | b"+" => true,
        [b'?', part @ ..] => job.label.as_bytes().contains_str(part),
        number @ [b'0'..=b'9', ..] => number == job.number.to_string().as_bytes(),
        start => job.label.as_bytes().starts_with(start),
    };
    let found = jobs::all().into_iter().filter(is_named).max_by_key(is_running);
    found.ok_or_else(|| {
        Failure(status, format!("{}: no such job. `jobs` lists them.", name.as_bstr()))
    })
}
