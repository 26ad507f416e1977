//! The common utilities, run inside the shell.
//!
//! Each first reads its arguments and touches nothing. If it does not know them all, or they are
//! in error, it declines, and the native program runs in its place.

mod cat;
mod chmod;
mod compare;
mod context;
mod copy;
mod create;
mod cut;
mod date;
mod destinations;
mod digest;
mod ends;
mod find;
mod generate;
mod grep;
mod launch;
mod ls;
mod names;
mod native;
mod options;
mod remove;
mod sed;
mod sort;
mod stat;
mod tr;
mod transfer;
mod uniq;
mod wc;

use bstr::ByteSlice;

use self::context::Context;
use self::options::Options;
use crate::Bytes;
use crate::runtime::Task;
use crate::shell::{Flow, Shell, Stop};

/// A utility with its arguments read.
pub type Job = Box<dyn for<'a> FnOnce(&'a mut Context) -> Task<'a, Flow<()>>>;

type Prepare = fn(&[Bytes]) -> Option<Job>;

const UTILITIES: &[(&str, Prepare)] = &[
    ("base64", digest::base64),
    ("basename", names::basename),
    ("cat", cat::cat),
    ("chmod", chmod::chmod),
    ("cmp", compare::cmp),
    ("cp", transfer::cp),
    ("cut", cut::cut),
    ("date", date::date),
    ("diff", compare::diff),
    ("dirname", names::dirname),
    ("env", launch::env),
    ("find", find::find),
    ("grep", grep::grep),
    ("head", ends::head),
    ("ln", create::ln),
    ("ls", ls::ls),
    ("md5sum", digest::sum::<md5::Md5>),
    ("mkdir", create::mkdir),
    ("mktemp", create::mktemp),
    ("mv", transfer::mv),
    ("nl", cat::nl),
    ("paste", cut::paste),
    ("printenv", launch::printenv),
    ("readlink", names::readlink),
    ("realpath", names::realpath),
    ("rm", remove::rm),
    ("rmdir", remove::rmdir),
    ("sed", sed::sed),
    ("seq", generate::seq),
    ("sha256sum", digest::sum::<sha2::Sha256>),
    ("sleep", generate::sleep),
    ("sort", sort::sort),
    ("stat", stat::stat),
    ("tac", cat::tac),
    ("tail", ends::tail),
    ("tee", cat::tee),
    ("touch", create::touch),
    ("tr", tr::tr),
    ("uniq", uniq::uniq),
    ("wc", wc::wc),
    ("xargs", launch::xargs),
    ("yes", generate::yes),
    // For `xargs`, `env` and `find -exec`, which do not see builtins.
    ("echo", generate::echo),
    ("false", |_| job(async |_| Err(Stop::Exit(1)))),
    ("printf", generate::printf),
    ("true", |_| job(async |_| Ok(()))),
];

/// Those that read characters, and so differ in the C locale.
const READ_CHARACTERS: &[&str] = &["find", "grep", "sed", "wc"];

fn job(body: impl AsyncFnOnce(&mut Context) -> Flow<()> + 'static) -> Option<Job> {
    Some(Box::new(|context| Box::pin(body(context))))
}

fn find(name: &[u8]) -> Option<Prepare> {
    UTILITIES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, prepare)| prepare)
}

pub fn exists(name: &[u8]) -> bool {
    find(name).is_some()
}

pub fn prepare(name: &[u8], arguments: &[Bytes]) -> Option<Job> {
    find(name)?(arguments)
}

/// Whether no variable asks GNU's utility for what the built-in one lacks.
pub fn suits_environment(shell: &Shell, name: &[u8]) -> bool {
    let is_set = |variable| shell.variables.text(variable).is_some();
    suits_locale(shell, name)
        && !is_set("POSIXLY_CORRECT")
        && !(name == b"ls" && is_set("QUOTING_STYLE"))
}

fn suits_locale(shell: &Shell, name: &[u8]) -> bool {
    let variables = ["LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LANG"];
    let suits_c = !READ_CHARACTERS.iter().any(|it| it.as_bytes() == name);
    let is_plain =
        |locale: &[u8]| locale == b"C.UTF-8" || (suits_c && matches!(locale, b"C" | b"POSIX"));
    let has_locale = suits_c || shell.variables.text("LANG").is_some();
    has_locale
        && variables.iter().filter_map(|variable| shell.variables.text(variable)).all(is_plain)
}

/// Why `name` cannot run, given why its native program cannot.
pub fn needs_native(name: &[u8], why: &str) -> String {
    let name = name.as_bstr();
    match exists(name) {
        true => format!(
            "the built-in {name} does not take these arguments, so they need the native {name}. {why}"
        ),
        false => format!("{name} is a native program. {why}"),
    }
}

pub async fn run(job: Job, words: &[Bytes], shell: Shell) -> Flow {
    let mut context = Context::new(words, shell);
    let ended = job(&mut context).await;
    match context.flush().await.and(ended) {
        Ok(()) => Ok(context.status),
        Err(Stop::Exit(status)) => Ok(status),
        Err(stop) => Err(stop),
    }
}
