//! A git config as a list of settings.

use std::path::Path;

use bstr::BString;
use gix_config::File;
use gix_config::file::Metadata;

use crate::file::read_regular;

/// Room for the settings of thousands of branches.
pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// As in `branch.main.remote`. The section and the name are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) section: String,
    pub(crate) subsection: Option<BString>,
    pub(crate) name: String,
}

pub(crate) type Setting = (Key, BString);

impl Key {
    /// `text` has no subsection.
    pub(crate) fn plain(text: &str) -> Self {
        let (section, name) = text.split_once('.').unwrap_or_default();
        Self { section: section.into(), subsection: None, name: name.into() }
    }

    /// With `*` for its subsection, as in `branch.*.remote`.
    pub(crate) fn pattern(&self) -> String {
        let middle = if self.subsection.is_some() { ".*." } else { "." };
        [&*self.section, middle, &self.name].concat()
    }

    /// A section that sets this key alone.
    pub(crate) fn set_to(&self, value: &[u8]) -> Vec<u8> {
        let mut text = format!("[{}", self.section).into_bytes();
        if let Some(subsection) = &self.subsection {
            text.push(b' ');
            text.extend(quoted(subsection));
        }
        text.extend(format!("]\n{} = ", self.name).bytes());
        text.extend(quoted(value));
        text.push(b'\n');
        text
    }
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'\n' => quoted.extend(b"\\n"),
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}

/// The error is dropped because it quotes the text, which may hold a token.
pub(crate) fn parse(text: &[u8]) -> Option<File> {
    File::from_bytes_no_includes(text, Metadata::api(), Default::default()).ok()
}

/// In the file's order. Includes are not followed.
pub(crate) fn settings_of(config: &File) -> Vec<Setting> {
    let mut settings = Vec::new();
    for section in config.sections() {
        let header = section.header();
        for (name, value) in section.body() {
            let is_bare = value.is_empty() && section.body().value_implicit(&name) == Some(None);
            let key = Key {
                section: header.name().to_string().to_ascii_lowercase(),
                subsection: header.subsection_name().map(ToOwned::to_owned),
                name: name.to_ascii_lowercase(),
            };
            settings.push((key, if is_bare { "true".into() } else { value }));
        }
    }
    settings
}

pub(crate) fn read(file: &Path) -> Option<Vec<Setting>> {
    Some(settings_of(&parse(&read_regular(file, MAX_CONFIG_BYTES)?)?))
}

/// The value that `file` gives `key`, which is in lower case and has no subsection.
pub(crate) fn look_up(file: &Path, key: &str) -> Option<BString> {
    let key = Key::plain(key);
    read(file)?.into_iter().rfind(|(found, _)| *found == key).map(|(_, value)| value)
}
