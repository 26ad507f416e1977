//! The system prompt.

use std::fmt::Write;

use jiff::ZonedDateTime;
use mortise_sandbox::World;

const ROLE: &str = "You are Mortise, an assistant for code and data. Get facts from your tools and never \
    make up a figure. Tools run in a sandbox: when one is denied something, tell the user, with the flag \
    that allows it. Be brief.";

pub(crate) fn system(world: &World, now: &ZonedDateTime) -> String {
    let mut prompt = format!(
        "{ROLE}\n\nToday: {}\nWorking directory: {}",
        now.strftime("%A %F"),
        world.workspace.display()
    );
    for (name, database) in &world.databases {
        _ = write!(prompt, "\nDatabase: {name} ({})", database.dialect());
    }
    prompt
}
