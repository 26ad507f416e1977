//! The library's driver, under a front end that the test plays.

use std::future::pending;
use std::sync::{Arc, Mutex, OnceLock};

use mortise::driver::{
    Action, Controller, Driver, FrontEnd, Kind, Output, Queue, Response, Update,
};
use mortise::{Answer, Config, Conversation, Event, Home, Message, ModelOptions, Options, Setup};

use crate::support::model::{ModelServer, says};
use crate::support::{Has, User};

/// Types `line` at a keyboard, and runs until the driver has nothing left to do.
async fn drive(
    user: &User,
    model: &ModelServer,
    line: &str,
    react: impl Fn(Update<'_>, &Controller) + Send + Sync + 'static,
) -> Conversation {
    let slot = Arc::new(OnceLock::new());
    let shared = Arc::clone(&slot);
    let (driver, controller) = Driver::new(FrontEnd {
        kind: Kind::Keyboard,
        can_answer: true,
        help: Vec::new(),
        listener: Arc::new(move |update| react(update, shared.get().unwrap())),
    });
    controller.send(1, Action::Submit { input: line.into(), when_busy: Some(Queue::Steering) });
    controller.finish();
    slot.get_or_init(|| controller);
    let setup = Setup {
        tools: Options { workspace: Some(user.workspace.clone()), ..Options::default() },
        model: ModelOptions {
            model: Some("test".into()),
            base_url: Some(model.0.url("/v1")),
            ..ModelOptions::default()
        },
        ..Setup::default()
    };
    let home = Home::at(&user.mortise_home).unwrap();
    // Spawning shows that a server can hold each conversation in a task.
    let run = async move {
        driver.run(&home, &Config::load(&home).unwrap(), setup, pending::<()>()).await.unwrap()
    };
    tokio::spawn(run).await.unwrap().conversation.unwrap()
}

#[tokio::test]
async fn a_controller_that_outlives_the_driver_keeps_no_plugin_loaded() {
    let user = User::new();
    let conversation = drive(&user, &ModelServer::replaying(Vec::new()), "/tools", |_, _| {}).await;
    let catalog = Arc::downgrade(&conversation.mortise().catalog());
    drop(conversation);
    assert!(catalog.upgrade().is_none());
}

#[tokio::test]
async fn a_message_queued_as_the_run_settles_is_run_too() {
    let user = User::new();
    let model = ModelServer::replaying(vec![says("one"), says("two")]);
    let handle = Mutex::new(None);
    drive(&user, &model, "early", move |update, _| match update {
        Update::Opened(conversation) => *handle.lock().unwrap() = Some(conversation.handle()),
        Update::Agent(Event::AgentEnd(_)) => {
            let handle = handle.lock().unwrap().take();
            handle.inspect(|handle| handle.steer(Message::user("late")));
        }
        _ => {}
    })
    .await;
    model.bodies()[1]["messages"].to_string().has("late");
}

#[tokio::test]
async fn a_dialog_takes_only_a_response_that_it_offers() {
    let user = User::new();
    let notes = Arc::new(Mutex::new(Vec::new()));
    let shown = Arc::clone(&notes);
    drive(&user, &ModelServer::replaying(Vec::new()), "/thinking", move |update, controller| {
        match update {
            Update::DialogOpened(dialog) => {
                let text = Response::Text("high".into());
                for wrong in [Response::Item(99), text, Response::Permission(Answer::Always)] {
                    controller
                        .respond(dialog.id, wrong)
                        .unwrap_err()
                        .to_string()
                        .has("does not offer");
                }
                let stale = controller.respond(dialog.id + 1, Response::Item(0));
                stale.unwrap_err().to_string().has("no question");
                controller.respond(dialog.id, Response::Item(1)).unwrap();
            }
            Update::Output(output) => shown.lock().unwrap().push(output),
            _ => {}
        }
    })
    .await;
    assert_eq!(*notes.lock().unwrap(), [Output::Note("Thinking is now off.".into())]);
}
