//! `/model` and `/thinking`.

use anyhow::{Error, Result};
use mortise::{KnownModel, ThinkingLevel};

use crate::app::App;
use crate::menu::Item;
use crate::status::count;

/// The level that leaves it to the provider.
const DEFAULT: &str = "default";

impl App {
    pub(super) async fn choose_model(&mut self, name: &str) -> Result<()> {
        let mut name = name.to_owned();
        if name.is_empty() {
            let (current, mut models) =
                (self.handle.state().model, self.conversation.models().list());
            models.sort_by_key(|model| model.missing_key.is_some());
            let first = models.iter().position(|model| model.info == current).unwrap_or(0);
            let items = models.iter().map(item).collect();
            let Some(place) = self.ui.pick("Model:", items, first).await else { return Ok(()) };
            name = models[place].info.to_string();
        }
        self.conversation.set_model(&name)?;
        self.ui.note(&format!("The model is now {}.", self.handle.state().model));
        Ok(())
    }

    pub(super) async fn choose_thinking(&mut self, name: &str) -> Result<()> {
        let level = match name {
            "" => {
                let items = levels().map(|level| Item::new(label(level), "")).collect();
                let first = self.thinking_place();
                let Some(place) = self.ui.pick("Thinking:", items, first).await else {
                    return Ok(());
                };
                levels().nth(place).flatten()
            }
            DEFAULT => None,
            name => Some(name.parse().map_err(Error::msg)?),
        };
        self.conversation.set_thinking(level);
        self.ui.note(&format!("Thinking is now {}.", label(level)));
        Ok(())
    }

    pub fn cycle_thinking(&mut self) {
        self.conversation.set_thinking(levels().nth(self.thinking_place() + 1).flatten());
    }

    fn thinking_place(&self) -> usize {
        let current = self.handle.state().thinking_level;
        levels().position(|level| level == current).unwrap_or(0)
    }
}

fn levels() -> impl Iterator<Item = Option<ThinkingLevel>> {
    [None].into_iter().chain(ThinkingLevel::ALL.map(Some))
}

fn label(level: Option<ThinkingLevel>) -> &'static str {
    level.map_or(DEFAULT, ThinkingLevel::name)
}

fn item(KnownModel { info, price, missing_key, .. }: &KnownModel) -> Item {
    let facts = [
        missing_key.as_ref().map(|key| format!("needs {key}")),
        info.context_window.map(count),
        price.map(|price| format!("${} in, ${} out", price.input, price.output)),
    ];
    Item::new(info.to_string(), facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}
