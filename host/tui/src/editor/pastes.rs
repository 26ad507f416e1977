//! A long paste stands in the editor as a short label, which keeps the draft readable and quick.

const MAX_LINES: usize = 10;
const MAX_BYTES: usize = 2000;
/// Each key lays out all of the draft.
const MAX_WRITTEN_BYTES: usize = 32 << 10;
const OPENING: &str = "[paste #";

/// Each label, with its text.
#[derive(Default)]
pub struct Pastes(Vec<(String, String)>);

impl Pastes {
    pub fn fold(&mut self, text: &str) -> String {
        let size = match text.lines().count() {
            lines if lines > MAX_LINES => format!("{lines} lines"),
            _ if text.len() > MAX_BYTES => format!("{} characters", text.chars().count()),
            _ => return text.into(),
        };
        if let Some((label, _)) = self.0.iter().find(|(_, known)| known == text) {
            return label.clone();
        }
        let label = format!("{OPENING}{}, {size}]", self.0.len() + 1);
        self.0.push((label.clone(), text.into()));
        label
    }

    /// For text that the user wrote, and may want to see and change.
    pub fn fold_if_huge(&mut self, text: &str) -> String {
        if text.len() > MAX_WRITTEN_BYTES { self.fold(text) } else { text.into() }
    }

    /// In one pass, so that a label within a paste stays as it is.
    pub fn unfold(&self, mut draft: &str) -> String {
        let mut text = String::new();
        while let Some(at) = draft.find(OPENING) {
            let paste = self.0.iter().find(|(label, _)| draft[at..].starts_with(label));
            let (label, paste) = paste.map_or((OPENING, OPENING), |(label, paste)| (label, paste));
            text.extend([&draft[..at], paste]);
            draft = &draft[at + label.len()..];
        }
        text + draft
    }

    pub fn label_starting(&self, text: &str) -> Option<&str> {
        self.labels().find(|label| text.starts_with(label))
    }

    pub fn label_ending(&self, text: &str) -> Option<&str> {
        self.labels().find(|label| text.ends_with(label))
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(label, _)| label.as_str())
    }
}
