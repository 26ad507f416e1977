//! Starting a native program or an installed WASI command on the shell's streams.

use std::rc::Rc;

use bstr::ByteSlice;
use mortise_sdk::process::{self, Child, Command, Program};

use super::execute::pipe;
use super::{Flow, Shell, Stop};
use crate::paths::base_name;
use crate::stream::Stream;
use crate::{Bytes, runtime};

impl Shell {
    pub(super) async fn spawn(&self, program: Program, words: &[Bytes]) -> Flow {
        let status = self.run_program(program, words).await?;
        self.clues.has_failed.update(|has_failed| has_failed || status != 0);
        Ok(status)
    }

    pub(super) async fn run_outside(&self, script: &str) -> Flow {
        let output = self.stream(1).map_err(Stop::Refused)?;
        let channel = output.channel().expect("a script's output starts as a pipe");
        let child = process::run_outside(script, channel)
            .map_err(|why| Stop::Refused(format!("Nothing was run. {why}")))?;
        Ok(runtime::exit_of(child).await)
    }

    async fn run_program(&self, program: Program, words: &[Bytes]) -> Flow {
        if self.directory.is_gone {
            return Err(Stop::Refused(format!(
                "The script was stopped here: cannot start {} in a directory that was moved or removed. Use cd first.",
                words[0].as_bstr()
            )));
        }
        let input = self.stream(0).map_err(Stop::Refused)?;
        let relay = if input.channel().is_none() { Some(pipe()?) } else { None };
        let stdin = relay.as_ref().map_or(&input, |(reader, _)| reader);
        let mut started = self.launch(program.clone(), words, stdin);
        // Bash takes a file that the kernel cannot run for a script.
        if let (Err(error), Program::Native(script)) = (&started, program)
            && error.contains("Exec format error")
            && let Some(bash) = self.which(b"bash")
        {
            started = self.launch(
                Program::Native(bash),
                &[&[b"bash".into(), script], &words[1..]].concat(),
                stdin,
            );
        }
        let child = match started {
            Ok(child) => child,
            Err(error) => return self.fail_to_start(&words[0], &error).await,
        };
        let Some((reader, writer)) = relay else { return Ok(runtime::exit_of(child).await) };

        // Only this shell holds some of the input. What the program leaves of it is put back.
        let mut unsent = Bytes::new();
        let status =
            runtime::alongside(runtime::exit_of(child), feed(&input, writer, &mut unsent)).await;
        input.put_back(unsent);
        input.put_back(reader.read_all().await.unwrap_or_default());
        Ok(status)
    }

    async fn fail_to_start(&self, name: &[u8], error: &str) -> Flow {
        let name = name.as_bstr();
        let is_directory = self.holds_right("read", name) && self.directory.is_directory(name);
        match error {
            "No such file or directory" => self.fail(127, format!("{name}: {error}")).await,
            "Permission denied" if is_directory => {
                self.fail(126, format!("{name}: Is a directory")).await
            }
            "Permission denied"
            | "Not a directory"
            | "Argument list too long"
            | "Exec format error" => self.fail(126, format!("{name}: {error}")).await,
            _ => Err(Stop::Refused(format!(
                "The script was stopped here: cannot start {name}: {error}"
            ))),
        }
    }

    fn launch(&self, program: Program, words: &[Bytes], stdin: &Stream) -> Result<Child, String> {
        let (stdout, stderr) = (self.stream(1)?, self.stream(2)?);
        let channels = (stdin.channel(), stdout.channel(), stderr.channel());
        let (Some(stdin), Some(stdout), Some(stderr)) = channels else {
            return Err("its output is not a file or pipe".into());
        };
        let is_native = matches!(program, Program::Native(_));
        let (environment, directory) = (self.variables.exported(), self.directory.path.to_vec());
        let child = process::spawn(&Command {
            program,
            arguments: words.into(),
            environment,
            directory,
            stdin,
            stdout,
            stderr,
        })?;
        let (name, mut programs) =
            (base_name(&words[0]).to_str_lossy().into_owned(), self.programs.borrow_mut());
        if is_native && !programs.contains(&name) {
            programs.push(name);
        }
        Ok(child)
    }
}

async fn feed(from: &Stream, to: Rc<Stream>, unsent: &mut Bytes) {
    loop {
        *unsent = from.read().await.unwrap_or_default();
        if unsent.is_empty() {
            return;
        }
        while !unsent.is_empty() {
            let Ok(sent) = to.write_some(unsent).await else { return };
            unsent.drain(..sent);
        }
    }
}
