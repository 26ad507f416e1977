//! `--mode rpc`: commands in and events out, as JSON Lines under pi's names.

mod commands;
mod dialogs;
mod responses;
mod session;
mod wire;

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use mortise::driver::{ActionId, Controller, Driver, FrontEnd, Kind, Update};
use mortise::{Config, Event, Home, Setup};
use mortise_tui::outlet::stdout;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;

use self::dialogs::OpenDialog;
use self::responses::View;
use self::wire::{Envelope, Request};
use crate::events::JsonOutput;
use crate::remarks::Remarks;
use crate::{INTERRUPTED, signals};

pub async fn run(home: &Home, setup: Setup) -> Result<ExitCode> {
    let mut stop = signals::stop()?;
    let server = Arc::new(Server::default());
    let listener = Arc::clone(&server);
    let (driver, controller) = Driver::new(FrontEnd {
        kind: Kind::Program,
        can_answer: true,
        help: Vec::new(),
        listener: Arc::new(move |update| listener.show(update)),
    });
    let requests = wire::read(Arc::clone(&server.dialog), controller.clone());
    let serve = async {
        tokio::select! {
            biased;
            _ = &mut stop => INTERRUPTED.into(),
            () = stdout().failed() => ExitCode::SUCCESS,
            code = server.forward(requests, &controller) => code,
        }
    };
    let ended = driver.run(home, &Config::load(home)?, setup, serve).await?;
    if let Some(code) = ended.stopped_by {
        return Ok(code);
    }
    tokio::select! {
        _ = stop => Ok(INTERRUPTED.into()),
        () = stdout().backlog_within(0) => Ok(ExitCode::SUCCESS),
    }
}

#[derive(Default)]
struct Server {
    json: JsonOutput,
    remarks: Remarks,
    dialog: Arc<OpenDialog>,
    unanswered: Mutex<HashMap<ActionId, (Envelope, View)>>,
}

impl Server {
    /// Hands the driver one command at a time. The end of input lets it finish, so this never returns.
    async fn forward(&self, mut requests: Receiver<Request>, controller: &Controller) -> ExitCode {
        for id in 0.. {
            controller.ready().await;
            stdout().room_to_respond().await;
            let Some(Request { envelope, command }) = requests.recv().await else { break };
            match command {
                Ok((action, view)) => {
                    self.unanswered().insert(id, (envelope, view));
                    controller.send(id, action);
                }
                Err(error) => envelope.respond(Err(error)),
            }
        }
        controller.finish();
        std::future::pending().await
    }

    fn show(&self, update: Update<'_>) {
        match update {
            Update::Compiling(source) => super::on_compile(source),
            Update::Opened(it) => it.handle().set_pace(|| stdout().caught_up()),
            Update::Agent(event) => {
                self.remarks.observe(event);
                self.json.send(event);
            }
            Update::Replied { id, result } => {
                let command = self.unanswered().remove(&id);
                if let Some((envelope, view)) = command {
                    envelope.respond(responses::data(result, view));
                }
            }
            Update::Shell(event) => {
                self.remarks.observe(event);
                if let Event::ToolExecutionUpdate { text, parent_id: None, .. } = event {
                    self.json.send_bash_output(self.running_bash().as_ref(), text);
                }
            }
            Update::Output(output) => self.json.notify(&output),
            Update::Draft(text) => {
                self.json.tell(json!({ "method": "set_editor_text", "text": text }))
            }
            Update::DialogOpened(dialog) => self.dialog.ask(dialog),
            _ => {}
        }
    }

    /// The id of the command, if it has one. Any later `bash` is about to be refused.
    fn running_bash(&self) -> Option<Value> {
        let unanswered = self.unanswered();
        let commands = unanswered.iter().filter(|(_, (_, view))| matches!(view, View::Bash));
        let (_, (envelope, _)) = commands.min_by_key(|(id, _)| **id)?;
        envelope.id.clone()
    }

    fn unanswered(&self) -> MutexGuard<'_, HashMap<ActionId, (Envelope, View)>> {
        self.unanswered.lock()
    }
}
