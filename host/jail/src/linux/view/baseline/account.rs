//! A name for a user whom only a directory service knows, since no such service answers inside.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use rustix::process::{getegid, geteuid};

use super::Finder;
use crate::environment::usual_home;

impl Finder<'_> {
    pub(super) fn add_account(&mut self) {
        let user = geteuid().as_raw();
        let group = getegid().as_raw();
        let settings = self.settings;
        let user_name = || {
            let known = uzers::get_user_by_uid(user).map(|user| user.name().to_owned());
            known.or_else(|| settings.variables.get("USER").map(OsString::from))
        };
        let home = usual_home(settings).to_str().filter(|home| is_field(home)).unwrap_or("/");
        self.add_entry("/etc/passwd", user, user_name, &format!("{group}::{home}:/bin/sh"));
        let group_name = || {
            uzers::get_group_by_gid(group).map(|group| group.name().to_owned()).or_else(user_name)
        };
        self.add_entry("/etc/group", group, group_name, "");
    }

    /// Adds `NAME:x:ID:REST` to a list that lacks the id.
    fn add_entry(&mut self, list: &str, id: u32, name: impl Fn() -> Option<OsString>, rest: &str) {
        let Ok(text) = fs::read(list) else { return };
        let text = String::from_utf8_lossy(&text);
        let id = id.to_string();
        if text.lines().any(|line| line.split(':').nth(2) == Some(&id)) {
            return;
        }
        let name = name().and_then(|name| name.into_string().ok()).filter(|name| is_field(name));
        if let Some((name, real)) = name.zip(self.resolve(Path::new(list))) {
            self.found.amended.push((real, format!("{name}:x:{id}:{rest}\n{text}").into()));
        }
    }
}

fn is_field(text: &str) -> bool {
    !text.is_empty() && !text.contains([':', '\n'])
}
