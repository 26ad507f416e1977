//! Starts the keeper ahead of the first program, and has it read the granted trees.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use mortise_log::OrLog;
use mortise_policy::Policy;
use parking_lot::Mutex;

use super::link::Link;
use super::view::{Baseline, View};
use crate::Settings;

/// Dropping it waits for nothing: a keeper that has run no program has nothing to report.
#[derive(Default)]
pub(super) struct EarlyStart(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    NotBegun,
    Begun(JoinHandle<Option<Link>>),
    Over,
}

impl EarlyStart {
    /// A baseline that is found here is not kept, since the user may yet install a toolchain.
    pub(super) fn begin(
        &self,
        settings: &Arc<Settings>,
        baseline: Option<Arc<Baseline>>,
        policy: &Policy,
    ) {
        let Some(mut stage) = self.0.try_lock().filter(|it| matches!(**it, Stage::NotBegun)) else {
            return;
        };
        let settings = Arc::clone(settings);
        let policy = policy.clone();
        let start = move || {
            // The first program tries again, and says why there is no jail.
            let link = Link::try_start().ok()?.ok()?;
            let baseline = baseline.unwrap_or_else(|| Baseline::find(&settings).into());
            let view = View::new(&settings, &baseline, &policy);
            link.begin_survey(view.places_to_survey(&view.points()))
                .or_debug("begin the survey")?;
            Some(link)
        };
        let thread = thread::Builder::new().name("jail-early".into()).spawn(start);
        *stage = thread.or_debug("start the keeper early").map_or(Stage::Over, Stage::Begun);
    }

    /// Waits for the keeper to have started, if one was begun.
    pub(super) fn take(&self) -> Option<Link> {
        let Stage::Begun(thread) = std::mem::replace(&mut *self.0.lock(), Stage::Over) else {
            return None;
        };
        thread.join().ok()?.filter(Link::is_alive)
    }
}
