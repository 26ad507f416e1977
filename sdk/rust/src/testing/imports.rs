//! The contract's interfaces, with the signatures of their generated bindings, over the [`scene`].

use super::scene::scene;
use crate::bindings::mortise::plugin as real;

/// An error as it crosses the contract.
fn in_words(error: anyhow::Error) -> String {
    format!("{error:#}")
}

pub mod progress {
    pub fn report(text: &str) {
        super::scene(|scene| scene.progress += text);
    }
}

pub mod grants {
    pub use self::check as request;

    pub fn check(capability: &str) -> Result<(), String> {
        match super::scene(|scene| scene.denied.iter().any(|denied| denied == capability)) {
            true => Err(format!("Denied: {capability}")),
            false => Ok(()),
        }
    }
}

/// A test has one instance.
pub mod crew {
    pub use crate::bindings::mortise::plugin::crew::*;

    pub fn is_helper() -> bool {
        false
    }

    pub fn advise() -> Advice {
        Advice::GoOn
    }
}

pub mod files {
    pub use crate::bindings::mortise::plugin::files::*;

    pub fn replace(path: &str, contents: &[u8]) -> Result<(), String> {
        std::fs::write(path, contents).map_err(|error| error.to_string())
    }
}

pub mod user {
    use super::scene;
    pub use crate::bindings::mortise::plugin::user::NoAnswer;
    use crate::testing::Answer;

    pub fn confirm(question: &str, _seconds: Option<u32>) -> Result<bool, NoAnswer> {
        match ask(question)? {
            Answer::Confirm(is_yes) => Ok(is_yes),
            other => panic!("`{question}` takes Answer::Confirm, and the test gave {other:?}"),
        }
    }

    pub fn choose(
        question: &str,
        options: &[String],
        _seconds: Option<u32>,
    ) -> Result<u32, NoAnswer> {
        if !(1..=256).contains(&options.len()) {
            return Err(NoAnswer::Invalid("a choice has 1 to 256 options".into()));
        }
        match ask(question)? {
            Answer::Choose(place) if place < options.len() => Ok(place as u32),
            other => {
                panic!("`{question}` takes a place in {options:?}, and the test gave {other:?}")
            }
        }
    }

    pub fn input(question: &str, _seconds: Option<u32>) -> Result<String, NoAnswer> {
        match ask(question)? {
            Answer::Input(text) => Ok(text),
            other => panic!("`{question}` takes Answer::Input, and the test gave {other:?}"),
        }
    }

    pub fn notify(text: &str) {
        scene(|scene| scene.notices.push(text.into()));
    }

    pub fn set_status(text: Option<&str>) {
        scene(|scene| scene.status = text.map(String::from));
    }

    fn ask(question: &str) -> Result<Answer, NoAnswer> {
        scene(|scene| scene.questions.push(question.into()));
        match scene(|scene| scene.answers.pop_front()) {
            None => Err(NoAnswer::NobodyThere),
            Some(Answer::Cancel) => Err(NoAnswer::Cancelled),
            Some(Answer::TimeOut) => Err(NoAnswer::TimedOut),
            Some(answer) => Ok(answer),
        }
    }
}

pub mod conversation {
    use super::scene;

    pub fn describe() -> Result<String, String> {
        scene(|scene| json(&scene.conversation.description))
    }

    pub fn messages(last: Option<u32>) -> Result<String, String> {
        scene(|scene| {
            let all = &scene.conversation.messages;
            json(&all[last.map_or(0, |last| all.len().saturating_sub(last as usize))..])
        })
    }

    pub fn system_prompt() -> Result<String, String> {
        Ok(scene(|scene| scene.conversation.system_prompt.clone()))
    }

    pub fn tools() -> Result<String, String> {
        scene(|scene| json(&scene.conversation.tools))
    }

    pub fn commands() -> Result<String, String> {
        scene(|scene| json(&scene.conversation.commands))
    }

    fn json(part: impl serde::Serialize) -> Result<String, String> {
        serde_json::to_string(&part).map_err(|error| error.to_string())
    }
}

pub mod steering {
    pub use crate::bindings::mortise::plugin::steering::Queue;
    use crate::testing::Steering;

    pub fn send(text: &str, queue: Queue) -> Result<(), String> {
        note(match queue {
            Queue::Steering => Steering::Send(text.into()),
            Queue::FollowUp => Steering::FollowUp(text.into()),
        })
    }

    pub fn choose_tools(names: Option<&[String]>) -> Result<(), String> {
        note(names.map_or(Steering::ChooseAllTools, |names| Steering::ChooseTools(names.into())))
    }

    pub fn run_command(line: &str) -> Result<(), String> {
        note(Steering::RunCommand(line.into()))
    }

    pub fn draft(text: &str) -> Result<(), String> {
        note(Steering::Draft(text.into()))
    }

    fn note(steering: Steering) -> Result<(), String> {
        super::scene(|scene| scene.steering.push(steering));
        Ok(())
    }
}

pub mod model {
    use crate::testing::Task;

    pub fn ask(prompt: &str, instructions: &str) -> Result<String, String> {
        answer(&Task::Ask { prompt: prompt.into(), instructions: instructions.into() })
    }

    pub struct Agent(Task);

    impl Agent {
        pub fn start(task: &str, options: &str) -> Result<Self, String> {
            let options = serde_json::from_str(options).map_err(|error| error.to_string())?;
            Ok(Self(Task::Agent { prompt: task.into(), options }))
        }

        pub fn finish(self) -> Result<String, String> {
            answer(&self.0)
        }
    }

    fn answer(task: &Task) -> Result<String, String> {
        let model = super::scene(|scene| scene.model.clone());
        model.ok_or("the test has no model; use Host::on_model")?(task).map_err(super::in_words)
    }
}

pub mod calls {
    use super::{in_words, real, scene};
    pub use crate::bindings::mortise::plugin::calls::{Offer, Picture, Reply};

    pub fn offers() -> Vec<Offer> {
        let offer = |name: &String| Offer {
            name: name.clone(),
            description: String::new(),
            parameters: r#"{"type":"object"}"#.into(),
        };
        scene(|scene| scene.tools.keys().map(offer).collect())
    }

    pub fn is_nested() -> bool {
        false
    }

    /// It has already run.
    pub struct Call(Result<String, String>);

    impl Call {
        pub fn start(name: &str, arguments: &str) -> Result<Self, String> {
            let tool = scene(|scene| scene.tools.get(name).cloned());
            let tool =
                tool.ok_or_else(|| format!("the test has no tool `{name}`; use Host::on_tool"))?;
            let arguments = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
            Ok(Self(tool(&arguments).map_err(in_words)))
        }

        pub fn ended(&self) -> Result<real::process::Channel, String> {
            Err("a test has no pipes".into())
        }

        pub fn finish(self) -> Reply {
            let is_error = self.0.is_err();
            let (Ok(text) | Err(text)) = self.0;
            Reply { text, images: Vec::new(), details: None, is_error }
        }
    }
}

pub mod sql {
    use super::{in_words, scene};
    pub use crate::bindings::mortise::plugin::sql::{Database, Table, Value};
    use crate::sql::Rows;

    pub fn databases() -> Vec<Database> {
        let bound = |name: &String| Database { name: name.clone(), dialect: "sqlite".into() };
        scene(|scene| scene.databases.keys().map(bound).collect())
    }

    pub fn query(
        database: &str,
        statement: &str,
        params: &[Value],
        max_rows: Option<u32>,
    ) -> Result<Table, String> {
        let answer = scene(|scene| scene.databases.get(database).cloned());
        let answer = answer
            .ok_or_else(|| format!("the test has no database `{database}`; use Host::on_sql"))?;
        let params: Vec<_> = params.iter().cloned().map(Into::into).collect();
        let Rows { columns, rows, truncated } = answer(statement, &params).map_err(in_words)?;
        let max_rows = max_rows.map_or(usize::MAX, |max| max as usize);
        let truncated = truncated || rows.len() > max_rows;
        let rows = rows.into_iter().take(max_rows);
        let rows = rows.map(|row| row.into_iter().map(Into::into).collect()).collect();
        Ok(Table { columns, rows, truncated })
    }
}

pub mod queries {
    use std::path::Path;

    pub use crate::bindings::mortise::plugin::queries::*;

    pub fn run(request: &Request, max_rows: Option<u32>) -> Result<Answer, String> {
        let name = match &request.source {
            Source::Bound(name) => name.into(),
            // The SDK has made the path absolute, and the test knows it as the plugin wrote it.
            Source::File(path) => {
                let here = std::env::current_dir().unwrap_or_default();
                Path::new(path).strip_prefix(here).unwrap_or(Path::new(path)).to_string_lossy()
            }
        };
        let table = super::sql::query(&name, &request.statement, &request.params, max_rows)?;
        Ok(Answer { table, warnings: Vec::new() })
    }
}

pub mod state {
    use super::store;

    pub fn get(key: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(store::get(None, key))
    }

    pub fn set(key: &str, value: Option<&[u8]>) -> Result<(), String> {
        store::set(None, key, value);
        Ok(())
    }

    pub fn swap(key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool, String> {
        Ok(store::swap(None, key, expected, value))
    }

    pub fn keys(prefix: &str) -> Result<Vec<String>, String> {
        Ok(store::keys(None, prefix))
    }
}

pub mod scoped_state {
    use super::store;
    pub use crate::bindings::mortise::plugin::scoped_state::Scope;

    pub fn get(scope: Scope, key: &str) -> Result<Option<String>, String> {
        Ok(store::get(Some(scope), key).map(|value| String::from_utf8_lossy(&value).into()))
    }

    pub fn set(scope: Scope, key: &str, value: Option<&str>) -> Result<(), String> {
        store::set(Some(scope), key, value.map(str::as_bytes));
        Ok(())
    }

    pub fn swap(
        scope: Scope,
        key: &str,
        expected: Option<&str>,
        value: Option<&str>,
    ) -> Result<bool, String> {
        Ok(store::swap(Some(scope), key, expected.map(str::as_bytes), value.map(str::as_bytes)))
    }

    pub fn keys(scope: Scope, prefix: &str) -> Result<Vec<String>, String> {
        Ok(store::keys(Some(scope), prefix))
    }
}

/// What `state` and `scoped_state` share.
mod store {
    use std::collections::BTreeMap;

    use super::scoped_state::Scope;

    pub fn get(scope: Option<Scope>, key: &str) -> Option<Vec<u8>> {
        values(scope, |values| values.get(key).cloned())
    }

    pub fn set(scope: Option<Scope>, key: &str, value: Option<&[u8]>) {
        values(scope, |values| match value {
            Some(value) => values.insert(key.into(), value.into()),
            None => values.remove(key),
        });
    }

    pub fn swap(
        scope: Option<Scope>,
        key: &str,
        expected: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> bool {
        let is_unchanged = get(scope, key).as_deref() == expected;
        if is_unchanged {
            set(scope, key, value);
        }
        is_unchanged
    }

    pub fn keys(scope: Option<Scope>, prefix: &str) -> Vec<String> {
        values(scope, |values| {
            values.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
        })
    }

    fn values<T>(
        scope: Option<Scope>,
        work: impl FnOnce(&mut BTreeMap<String, Vec<u8>>) -> T,
    ) -> T {
        super::scene(|scene| work(scene.state.entry(scope).or_default()))
    }
}
