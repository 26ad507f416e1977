//! Runs a command for the host itself, from bytes to bytes, with no rights at all.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};

use super::CommandComponent;
use crate::gate::Gate;
use crate::guest::Guest;
use crate::stdio::Printed;
use crate::supervisor::{Ended, supervise};
use crate::{Fault, Limits};

impl CommandComponent {
    /// What the command prints for `input`. It is stopped once it has printed `max_bytes`, so output
    /// of that length may be cut. If it fails, the error is what it said.
    pub async fn filter(
        &self,
        name: &str,
        input: Vec<u8>,
        max_bytes: usize,
        limits: Limits,
        time_limit: Duration,
    ) -> Result<Vec<u8>> {
        let gate = Gate::without_rights(name, limits, time_limit);
        let output = MemoryOutputPipe::new(max_bytes);
        let printed = Printed::default();
        let mut wasi = Guest::wasi();
        wasi.arg(name).stdin(MemoryInputPipe::new(input));
        wasi.stdout(output.clone()).stderr(printed.clone());
        let linked = self.linked.clone();
        let stop = gate.clock.child_stop();
        let store = Guest::store(linked.engine(), &gate, wasi, stop, Arc::new(|_| {}));
        let ended = supervise(store, &gate.clock, async move |store| {
            linked.instantiate_async(&mut *store).await?.wasi_cli_run().call_run(store).await
        });

        let ended = ended.await;
        let output = output.contents();
        let has_succeeded = match ended {
            _ if output.len() == max_bytes => true,
            Ok(Ok(status)) => status.is_ok(),
            Ok(Err(error)) => match error.downcast_ref() {
                Some(&I32Exit(code)) => code == 0,
                None => bail!("{name} {}", Fault::of(&error, &limits, &printed.text())),
            },
            Err(Ended::TimedOut) => bail!("{name} {}", Fault::Time(time_limit)),
            Err(Ended::HostPanicked) => bail!("the host panicked, which is a bug in Mortise"),
        };
        if has_succeeded { Ok(output.into()) } else { bail!("{}", printed.text()) }
    }
}
