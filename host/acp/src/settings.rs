//! What the editor lets the user choose for a session: the mode, the model and the thinking.

use agent_client_protocol_schema::v1::{
    Error, ErrorCode, SessionConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigOptionValue, SessionConfigSelectOption, SessionMode, SessionModeState,
};
use mortise::{Handle, ThinkingLevel};

use crate::wire::error;

const MODE: &str = "mode";
const MODEL: &str = "model";
const THINKING: &str = "thinking";
/// The level that leaves it to the provider.
const DEFAULT_LEVEL: &str = "default";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Work,
    Plan,
}

pub enum Setting {
    Mode(Mode),
    Model(String),
    Thinking(Option<ThinkingLevel>),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Settings {
    pub mode: Mode,
    pub model: String,
    thinking: Option<ThinkingLevel>,
}

impl Mode {
    const ALL: [Self; 2] = [Self::Work, Self::Plan];

    pub fn id(self) -> &'static str {
        self.wording().0
    }

    /// Its id, name and description.
    fn wording(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Work => {
                ("default", "Default", "Tools work in the workspace, and ask for anything more")
            }
            Self::Plan => ("plan", "Plan", "Tools change nothing until you agree to a plan"),
        }
    }
}

impl Settings {
    pub fn of(handle: &Handle) -> Self {
        let state = handle.state();
        Self {
            mode: if handle.is_planning() { Mode::Plan } else { Mode::Work },
            model: state.model.to_string(),
            thinking: state.thinking_level,
        }
    }

    /// For editors that do not know options.
    pub fn modes(&self) -> SessionModeState {
        let modes = Mode::ALL.map(Mode::wording);
        let modes = modes.map(|(id, name, about)| SessionMode::new(id, name).description(about));
        SessionModeState::new(self.mode.id(), modes.into())
    }

    pub fn options(&self, models: &[String]) -> Vec<SessionConfigOption> {
        let plain = |name: &str| SessionConfigSelectOption::new(name.to_owned(), name);
        let modes = Mode::ALL
            .map(Mode::wording)
            .map(|(id, name, about)| SessionConfigSelectOption::new(id, name).description(about));
        let models: Vec<_> = models.iter().map(|name| plain(name)).collect();
        let levels = [DEFAULT_LEVEL].into_iter().chain(ThinkingLevel::ALL.map(ThinkingLevel::name));
        let levels: Vec<_> = levels.map(plain).collect();
        let level = self.thinking.map_or(DEFAULT_LEVEL, ThinkingLevel::name);
        vec![
            SessionConfigOption::select(MODE, "Mode", self.mode.id(), Vec::from(modes))
                .category(Category::Mode),
            SessionConfigOption::select(MODEL, "Model", self.model.clone(), models)
                .category(Category::Model),
            SessionConfigOption::select(THINKING, "Thinking", level, levels)
                .category(Category::ThoughtLevel),
        ]
    }
}

pub fn parse(option: &str, value: &SessionConfigOptionValue) -> Result<Setting, Error> {
    let refuse = |cause: String| error(ErrorCode::InvalidParams, cause);
    let SessionConfigOptionValue::ValueId { value } = value else {
        return Err(refuse("the value must be one of those that the option lists".into()));
    };
    match (option, &*value.0) {
        (MODE, id) => parse_mode(id).map(Setting::Mode),
        (MODEL, name) => Ok(Setting::Model(name.into())),
        (THINKING, DEFAULT_LEVEL) => Ok(Setting::Thinking(None)),
        (THINKING, name) => Ok(Setting::Thinking(Some(name.parse().map_err(refuse)?))),
        _ => Err(refuse(format!("the options are {MODE}, {MODEL} and {THINKING}"))),
    }
}

pub fn parse_mode(id: &str) -> Result<Mode, Error> {
    Mode::ALL.into_iter().find(|mode| mode.id() == id).ok_or_else(|| {
        let ids = Mode::ALL.map(Mode::id).join(" and ");
        error(ErrorCode::InvalidParams, format!("the modes are {ids}"))
    })
}
