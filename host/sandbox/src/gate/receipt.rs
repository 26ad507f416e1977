//! Writes down what a call touches.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mortise_core::{Denial, MAX_RECEIPT_ENTRIES, Receipt};
use mortise_policy::{Capability, Protection, Refusal, is_env_file};
use parking_lot::MutexGuard;

use super::{Explained, Gate};

const MAX_ENTRY_BYTES: usize = 4096;

/// Of the denials with one reason in one directory. The rest would say nothing new.
const MAX_ALIKE: usize = 3;

#[derive(Default)]
pub(super) struct Log {
    receipt: Receipt,
    /// The latest refused look at a path. Libraries look for files that they can do without, so
    /// this is reported only where it is the one clue to a failure.
    refused_look: Option<PathBuf>,
    announced: Vec<Denial>,
    /// The denials of the tool's own that it has not taken, and so will not explain.
    untaken: Vec<Explained>,
    taken: Vec<Denial>,
}

/// What is left of a call that is over.
pub struct Closed {
    pub receipt: Receipt,
    /// The denials that the tool did not take on itself to explain.
    pub unexplained: Vec<Denial>,
}

impl Gate {
    /// Like [`Self::forbid`], for something that the tool itself never learns of.
    pub(crate) fn announce(&self, wanted: &Capability, reason: &str) {
        let denial = self.forbid(wanted, reason);
        self.log().announced.push(denial);
    }

    /// Tells of each `.env` file that the call wrote, and has thereby closed to itself.
    pub(crate) fn announce_hidden_writes(&self) {
        let written = self
            .log()
            .receipt
            .written
            .iter()
            .filter(|it| is_env_file(it.as_ref()))
            .cloned()
            .collect::<Vec<_>>();
        for file in written {
            let wanted = Capability::read(self.run.workspace.join(file));
            if self.policy().decide(&wanted) == Err(Refusal::Protected(Protection::Hidden)) {
                let reason = "the change was made. The file now differs from what git tracks, so from \
                              here on it is hidden like any `.env` file";
                let denial = self.explain(&wanted, &Refusal::Protected(Protection::Hidden));
                self.log().announced.push(Denial { reason: reason.into(), ..denial });
            }
        }
    }

    pub(crate) fn take_announced(&self) -> Vec<Denial> {
        std::mem::take(&mut self.log().announced)
    }

    pub(crate) fn take_denials(&self) -> Vec<Explained> {
        let Log { untaken, taken, announced, .. } = &mut *self.log();
        untaken.retain(|it| !announced.contains(&it.denial));
        taken.extend(untaken.iter().map(|it| it.denial.clone()));
        std::mem::take(untaken)
    }

    pub(crate) fn record_refused_look(&self, path: &Path) {
        tracing::debug!(
            asker = self.asker.name,
            ?path,
            "may not look at it, having no right to read there"
        );
        self.log().refused_look = Some(path.to_owned());
    }

    pub(crate) fn record_read(&self, path: &Path) {
        self.record(|receipt| &mut receipt.read, &self.rights.shorten(path).to_string_lossy());
    }

    /// Once the list is full, these are counted without a look at whether it has them.
    pub(crate) fn record_reads<'a>(&self, mut paths: impl Iterator<Item = &'a Path>) {
        while self.log().receipt.read.len() < MAX_RECEIPT_ENTRIES
            && let Some(path) = paths.next()
        {
            self.record_read(path);
        }
        self.log().receipt.omitted += paths.count() as u64;
    }

    pub(crate) fn record_write(&self, path: &Path) {
        self.record(|receipt| &mut receipt.written, &self.rights.shorten(path).to_string_lossy());
    }

    pub(crate) fn record(&self, list: fn(&mut Receipt) -> &mut BTreeSet<String>, entry: &str) {
        let entry = &entry[..entry.floor_char_boundary(MAX_ENTRY_BYTES)];
        add(&mut self.log().receipt, list, entry.to_owned());
    }

    /// Takes in the receipt of a call of `tool` that this call made.
    pub(crate) fn record_nested(&self, tool: &str, nested: Receipt) {
        let Receipt { read, written, hosts, queries, programs, calls, denials, omitted, .. } =
            nested;
        let receipt = &mut self.log().receipt;
        read.into_iter().for_each(|entry| add(receipt, |it| &mut it.read, entry));
        written.into_iter().for_each(|entry| add(receipt, |it| &mut it.written, entry));
        hosts.into_iter().for_each(|entry| add(receipt, |it| &mut it.hosts, entry));
        queries.into_iter().for_each(|entry| add(receipt, |it| &mut it.queries, entry));
        programs.into_iter().for_each(|entry| add(receipt, |it| &mut it.programs, entry));
        denials.into_iter().for_each(|entry| add(receipt, |it| &mut it.denials, entry));
        for (tool, count) in calls.into_iter().chain([(tool.to_owned(), 1)]) {
            *receipt.calls.entry(tool).or_default() += count;
        }
        receipt.omitted += omitted;
    }

    /// Ends the call, and waits until those beneath it have ended too.
    pub async fn close(&self, failed: bool) -> Closed {
        self.clock.stop.cancel();
        self.nested.ended().await;

        let look = self.log().refused_look.take();
        // A runtime also looks for its own files, which the tool will not have declared.
        if let Some(wanted) = look.map(Capability::read)
            && failed
            && self.log().receipt.denials.is_empty()
            && let Err(refusal) = { self.policy().decide(&wanted) }
            && refusal != Refusal::Undeclared
        {
            self.refuse(&wanted, &refusal);
        }
        let Log { receipt, taken, .. } = std::mem::take(&mut *self.log());
        let unexplained =
            receipt.denials.iter().filter(|it| !taken.contains(it)).cloned().collect();
        Closed { receipt, unexplained }
    }

    pub(crate) fn record_denial(&self, explained: Explained) -> Denial {
        let denial = explained.denial.clone();
        let Denial { capability, reason, .. } = &denial;
        tracing::info!(asker = self.asker.name, capability, reason, "denied");
        let Log { receipt, untaken, .. } = &mut *self.log();
        if receipt.denials.contains(&denial) {
            return denial;
        }
        let alike = receipt.denials.iter().filter(|known| is_alike(known, &denial));
        if alike.count() < MAX_ALIKE && receipt.denials.len() < MAX_RECEIPT_ENTRIES {
            receipt.denials.insert(denial.clone());
            untaken.push(explained);
        } else {
            receipt.omitted += 1;
        }
        denial
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock()
    }
}

fn is_alike(one: &Denial, other: &Denial) -> bool {
    let [directory, others] =
        [one, other].map(|it| it.capability.rsplit_once('/').map(|(directory, _)| directory));
    one.reason == other.reason && directory.is_some() && directory == others
}

fn add<T: Ord>(receipt: &mut Receipt, list: fn(&mut Receipt) -> &mut BTreeSet<T>, entry: T) {
    if list(receipt).len() < MAX_RECEIPT_ENTRIES {
        list(receipt).insert(entry);
    } else if !list(receipt).contains(&entry) {
        receipt.omitted += 1;
    }
}
