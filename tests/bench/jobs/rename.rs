//! Half of 60 files use a function, and all use another whose name starts the same.

use super::{Job, Step};
use crate::agents::Agent;
use crate::support::User;

const FILES: usize = 60;

pub fn job(user: &User, agent: Agent) -> Job {
    for (path, text) in files("fetch_user") {
        user.write(path, text);
    }
    let command = r"git grep -lw fetch_user | xargs sed -i 's/\bfetch_user\b/load_user/g'; git diff --shortstat";
    let steps = vec![Step::new(agent.shell(command), ["30 files changed"])];
    Job { check, ..Job::new("Rename fetch_user to load_user everywhere.", steps) }
}

fn files(name: &str) -> impl Iterator<Item = (String, String)> {
    (0..FILES).map(move |number| {
        let mut text =
            String::from("import db\n\n\ndef everyone():\n    return db.fetch_users()\n");
        if number % 2 == 0 {
            text += &format!("\n\ndef owner():\n    return db.{name}({number})\n");
        }
        (format!("app/part{}/view{number}.py", number % 7), text)
    })
}

fn check(user: &User) {
    for (path, text) in files("load_user") {
        assert_eq!(user.read(path), text);
    }
}
