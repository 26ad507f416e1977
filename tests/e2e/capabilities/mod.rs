//! Each rule of the sandbox, tried by a plugin that means to break it.

mod asking;
mod batches;
mod crew;
mod drafts;
mod files;
mod folders;
mod grants;
mod home;
mod limits;
mod links;
mod network;
mod postgres;
mod postgres_login;
mod secret_places;
mod secrets;
mod sqlite;
mod state;

use serde_json::json;

use crate::support::{Called, Has, User};

impl User {
    /// Has the probe run file operations, each written as words with spaces between.
    fn steps(&self, steps: &[&str]) -> Called {
        let steps: Vec<Vec<_>> = steps.iter().map(|step| step.split(' ').collect()).collect();
        self.call("files", json!({ "steps": steps }))
    }

    /// Asserts that the sandbox, and nothing else, refuses each of `steps`.
    #[track_caller]
    fn is_denied(&self, steps: &[&str]) {
        for step in steps {
            let called = self.steps(&[step]);
            assert_eq!(called.0["isError"], true, "`{step}` went through: {called:?}");
            called.error().has("Denied ");
        }
    }

    fn query(&self, statements: &[&str]) -> Called {
        self.call("query", json!({ "database": "db", "statements": statements }))
    }
}
