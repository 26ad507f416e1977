//! What one test has told the fakes, and what the plugin has done to them.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::{Answer, Conversation, Steering, Task};
#[cfg(feature = "http")]
use super::{Request, Response};
use crate::bindings::scoped_state::Scope;
use crate::process::Finished;
use crate::sql::{self, Rows};

#[cfg(feature = "http")]
type Server = dyn Fn(&Request) -> Response;
type Database = dyn Fn(&str, &[sql::Value]) -> Result<Rows>;
type Model = dyn Fn(&Task) -> Result<String>;
type Tool = dyn Fn(&Value) -> Result<String>;
type Program = dyn Fn(&[&str]) -> Finished;

#[derive(Default)]
pub(super) struct Scene {
    #[cfg(feature = "http")]
    pub http: Option<Rc<Server>>,
    pub databases: BTreeMap<String, Rc<Database>>,
    pub model: Option<Rc<Model>>,
    pub tools: BTreeMap<String, Rc<Tool>>,
    pub programs: BTreeMap<String, Rc<Program>>,
    pub answers: VecDeque<Answer>,
    pub conversation: Conversation,
    pub denied: Vec<String>,

    /// Under `None` is the state that has no scope.
    pub state: BTreeMap<Option<Scope>, BTreeMap<String, Vec<u8>>>,
    #[cfg(feature = "http")]
    pub requests: Vec<Request>,
    pub questions: Vec<String>,
    pub notices: Vec<String>,
    pub status: Option<String>,
    pub progress: String,
    pub steering: Vec<Steering>,
}

thread_local!(static SCENE: RefCell<Scene> = RefCell::default());

/// A test's closure may use the SDK itself, so take it out here and call it afterwards.
pub(super) fn scene<T>(work: impl FnOnce(&mut Scene) -> T) -> T {
    SCENE.with_borrow_mut(work)
}
