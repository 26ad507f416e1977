//! Finds the keys that a description holds in the open.

use std::collections::BTreeMap;

use mortise_policy::{Capability, Name};
use url::Url;

use crate::fill::is_plain;
use crate::{McpServer, McpTransport};

/// Going by its name, and by what a key never is: a path, a number or a switch.
pub(crate) fn is_credential(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let has_word = upper.split(['_', '-']).any(|word| ["PAT", "COOKIE", "DSN"].contains(&word));
    let is_named = has_word
        || upper.contains("AUTHORIZATION")
        || Capability::Env(Name::Exact(upper)).may_show_credential();
    let is_setting = value.is_empty()
        || value.starts_with(['/', '~', '-'])
        || value.parse::<u32>().is_ok()
        || value.parse::<bool>().is_ok();
    is_named && !is_setting
}

/// Puts `{{secret:NAME}}` in place of each key, and gives the keys by those names.
pub fn take_keys(server: &mut McpServer) -> BTreeMap<String, String> {
    let mut taker = Taker { server: server.name().to_owned(), taken: BTreeMap::new() };
    match &mut server.transport {
        McpTransport::Stdio(program) => {
            program.env.iter_mut().for_each(|(name, value)| taker.value(name, value));
            let mut flag = String::new();
            for argument in &mut program.args {
                let next_flag = argument.strip_prefix('-').filter(|rest| !rest.contains('='));
                let next_flag = next_flag.unwrap_or_default().to_owned();
                taker.argument(&flag, argument);
                flag = next_flag;
            }
        }
        McpTransport::Http(endpoint) => {
            taker.url(&mut endpoint.url);
            endpoint.headers.iter_mut().for_each(|(name, value)| taker.value(name, value));
            endpoint.oauth.client_secret.iter_mut().for_each(|it| taker.value("client_secret", it));
        }
    }
    taker.taken
}

struct Taker {
    server: String,
    taken: BTreeMap<String, String>,
}

impl Taker {
    fn value(&mut self, name: &str, value: &mut String) {
        let key = value.trim_start_matches("Bearer ").trim().to_owned();
        if is_credential(name, &key) {
            self.take(name, &key, value);
        } else {
            self.url(value);
        }
    }

    /// `--token KEY`, `--token=KEY`, `TOKEN=KEY` or `Authorization: KEY`.
    fn argument(&mut self, flag: &str, argument: &mut String) {
        match argument.clone().split_once(['=', ':']) {
            Some((name, value)) if is_credential(name, value.trim()) => {
                self.take(name, value.trim().trim_start_matches("Bearer "), argument);
            }
            _ => self.value(flag, argument),
        }
    }

    fn url(&mut self, text: &mut String) {
        let Ok(url) = Url::parse(text) else { return };
        url.password().into_iter().for_each(|password| self.take("password", password, text));
        let pairs = url.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        for (name, value) in pairs.filter(|(name, value)| is_credential(name, value)) {
            self.take(name, value, text);
        }
    }

    /// A secret is one line, so a key of several stays where it is.
    fn take(&mut self, name: &str, key: &str, within: &mut String) {
        let start = within.rfind(&format!("{key}@")).or(within.rfind(key));
        let Some(start) = start.filter(|_| is_plain(key) && !key.contains(char::is_control)) else {
            return;
        };
        let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let name: String = name.trim_start_matches('-').chars().map(legal).collect();
        let mut name = format!("{}.{name}", self.server);
        while self.taken.get(&name).is_some_and(|other| other != key) {
            name.push('_');
        }
        within.replace_range(start..start + key.len(), &format!("{{{{secret:{name}}}}}"));
        self.taken.insert(name, key.to_owned());
    }
}
