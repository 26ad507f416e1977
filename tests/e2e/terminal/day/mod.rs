//! Two days' ordinary work, by a model that knows nothing of the sandbox but what results tell it.

mod project;

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use self::project::Project;
use super::support::{CAN_ANSWER, READY, Tmux};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, Ran, wait_until};

/// A call, and something that its result holds once it has worked.
type Step = ((&'static str, Value), &'static str);

#[derive(Default)]
struct Model {
    steps: VecDeque<Step>,
    /// The calls that were made again, as their results said to.
    retries: Vec<Value>,
    /// A result that neither was right nor said what to do.
    misled: Option<String>,
    prompts: usize,
}

impl Model {
    fn reply(&mut self, last: &Value) -> String {
        if let (Some(result), Some(((_, arguments), expected))) =
            (last["content"].as_str().filter(|_| last["role"] == "tool"), self.steps.front_mut())
        {
            if let Some((_, needs)) = result.split_once("\"needs\":") {
                arguments["needs"] = needs.split_inclusive(']').next().unwrap().parse().unwrap();
                self.retries.push(arguments.clone());
            } else if result.contains("\"outside\":true") {
                arguments["outside"] = true.into();
                self.retries.push(arguments.clone());
            } else if result.contains(*expected) {
                self.steps.pop_front();
            } else {
                self.misled = Some(format!("{arguments}\n{result}"));
            }
            if self.misled.is_some() || self.retries.len() > 9 {
                self.misled.get_or_insert(format!("round and round: {result}"));
                self.steps.clear();
            }
        }
        match self.steps.front() {
            Some((call, _)) => calls(std::slice::from_ref(call)),
            None => says(&format!("Job {} is done.", self.prompts)),
        }
    }
}

struct Day<'a> {
    tmux: Tmux<'a>,
    model: Arc<Mutex<Model>>,
    /// The first thing that each question asked for.
    asked: Vec<String>,
}

impl<'a> Day<'a> {
    fn start(project: &'a Project) -> Self {
        let model = Arc::<Mutex<Model>>::default();
        let replier = Arc::clone(&model);
        let server = ModelServer(Server::start(move |request, socket| {
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let reply =
                replier.lock().unwrap().reply(body["messages"].as_array().unwrap().last().unwrap());
            respond(socket, 200, &["content-type: text/event-stream"], reply);
        }));
        let path = format!("PATH={}", project.path);
        let flags = server.flags();
        let command = ["env", "-C", "packages/web", &path, BINARY].into_iter();
        let command: Vec<_> = command.chain(flags.iter().map(String::as_str)).collect();
        let tmux = Tmux::run(&project.user, &command);
        tmux.wait(READY);
        Self { tmux, model, asked: Vec::new() }
    }

    #[track_caller]
    fn work(&mut self, steps: impl IntoIterator<Item = Step>) {
        let done = {
            let mut model = self.model.lock().unwrap();
            model.steps.extend(steps);
            model.prompts += 1;
            format!("Job {} is done.", model.prompts)
        };
        self.tmux.send("go on");
        self.answer_until(|screen| screen.contains(&done) && !screen.contains("Esc stops"));
        if let Some(result) = &self.model.lock().unwrap().misled {
            panic!("{result}");
        }
    }

    /// Allows always whatever can be.
    #[track_caller]
    fn answer_until(&mut self, is_done: impl Fn(&str) -> bool) {
        loop {
            let screen = self.tmux.wait_for(|it| it.contains(CAN_ANSWER) || is_done(it));
            if !screen.contains(CAN_ANSWER) {
                return;
            }
            let (_, question) = screen.rsplit_once("asks for:\n┃   ").unwrap();
            self.asked.push(question.lines().next().unwrap().to_owned());
            let downs = if question.contains("Allow always") { 3 } else { 1 };
            self.tmux.press(&[&vec!["Down"; downs][..], &["Enter"]].concat());
            self.tmux.wait_for(|screen| screen.matches("┃ Allowed").count() == self.asked.len());
        }
    }
}

fn bash(command: &str, expected: &'static str) -> Step {
    (("bash", json!({ "command": command })), expected)
}

/// Gives what was asked, and how many calls were made again.
fn work_a_day(project: &Project, port: u16, day: &str, edit: [&str; 2]) -> (Vec<String>, usize) {
    let mut work = Day::start(project);
    let edits = json!([{ "oldText": edit[0], "newText": edit[1] }]);
    work.work([
        (("read", json!({ "path": "../money/index.js" })), "a + b"),
        (("read", json!({ "path": "total.js" })), "reduce"),
        (("edit", json!({ "path": "total.js", "edits": edits })), "total.js"),
        bash("npm test 2>&1 | tail -20", "pass 1"),
    ]);
    work.work([bash(&format!("npm install {day} 2>&1 | tail -20"), "added 1 package")]);
    work.work([bash("npm run test:db", "SKU-7")]);

    work.work([bash("npm run dev & wait --for listening", "listening")]);
    let open =
        || Ran::of(project.user.program("curl").args(["-s", &format!("localhost:{port}/cart")]));
    work.answer_until(|_| open().stdout == "the shop");
    work.work([bash("jobs %1", "served /cart")]);

    work.work([
        bash(&format!("git switch -c {day} && git commit -am 'Fix the total'"), "Passed"),
        bash(&format!("git push -u origin {day}"), "new branch"),
    ]);
    let pushed =
        Ran::of(project.user.program("git").arg("-C").arg(&project.remote).args(["show", day]));
    pushed.succeeded().has("Sam <sam@localhost>").has(edit[1]).has(&format!("node_modules/{day}"));

    work.tmux.press(&["C-d"]).wait("exit 0");
    wait_until(|| TcpListener::bind(("127.0.0.1", port)).is_ok());
    let retries = work.model.lock().unwrap().retries.len();
    (work.asked, retries)
}

#[test]
fn a_day_takes_seven_questions_and_the_next_asks_only_about_the_push() {
    let port = (21300..).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
    let project = Project::new(port);

    let (asked, retries) = work_a_day(&project, port, "monday", ["add, 1", "add, 0"]);
    let kinds: Vec<_> = asked.iter().map(|it| it.split([':', ' ']).next().unwrap()).collect();
    assert_eq!(kinds, ["net", "write", "read", "net", "publish", "write", "running"], "{asked:#?}");
    assert_eq!(retries, 4);

    let (asked, retries) =
        work_a_day(&project, port, "tuesday", ["(prices) =>", "(prices = []) =>"]);
    assert_eq!((asked, retries), (vec!["running this outside the jail".to_owned()], 1));
}
