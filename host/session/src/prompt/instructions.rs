//! `AGENTS.md` files, and the files that they import with `@PATH`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::mentions::MAX_PATH_BYTES;
use super::{Accept, Library, MAX_TEXT_BYTES, files, read_text};
use crate::Section;

/// The names of a directory's instructions. The first that exists is used.
const FILE_NAMES: [&str; 4] = ["AGENTS.md", "agents.md", "AGENTS.MD", "CLAUDE.md"];

const MAX_IMPORT_DEPTH: usize = 5;
/// For one `AGENTS.md` with all that it imports. Each costs a look at the disk.
const MAX_MENTIONS: usize = 1000;

/// The files that cannot be used, of which the user has been told.
pub type Warned = BTreeSet<PathBuf>;

impl Library {
    /// The text of each `AGENTS.md` that holds for the whole workspace, labelled with its path.
    pub fn instructions(&self, warned: &mut Warned) -> Vec<Section> {
        let mut reader = Reader::new(self, warned);
        let sections = self.instruction_files().filter_map(|path| {
            let text = reader.read(&path)?;
            Some(Section { name: format!("the instructions from {path:?}"), text })
        });
        sections.collect()
    }

    /// From the most general to the most particular.
    pub(super) fn instruction_files(&self) -> impl Iterator<Item = PathBuf> {
        let mut directories: Vec<_> = self.within_root(&self.files.workspace).collect();
        directories.push(&self.own_directory);
        directories.into_iter().rev().filter_map(file_in)
    }

    /// `directory` and those above it, up to the root.
    pub(super) fn within_root<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a Path> {
        directory.ancestors().take_while(|it| it.starts_with(&self.root))
    }
}

pub(super) fn file_in(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|path| path.is_file())
}

pub(super) fn opening(path: &Path) -> String {
    format!("<instructions path={path:?}>\n")
}

pub(super) struct Reader<'a> {
    library: &'a Library,
    warned: &'a mut Warned,
    /// The real paths of the files that the model gets already, which are not imported again.
    pub(super) known: HashSet<PathBuf>,
    /// What the current `AGENTS.md` has come to.
    parts: Vec<String>,
    mentions: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(library: &'a Library, warned: &'a mut Warned) -> Self {
        Self { library, warned, known: HashSet::new(), parts: Vec::new(), mentions: 0 }
    }

    /// An `AGENTS.md` and then its imports. What cannot be used is left out, with one warning.
    pub(super) fn read(&mut self, path: &Path) -> Option<String> {
        let text = self.library.files.text(path);
        let text = self.or_warn(path, text)?;
        let is_own = path.parent() == Some(&self.library.own_directory);
        self.mentions = 0;
        self.add(path, &text, is_own, 0);
        Some(std::mem::take(&mut self.parts).join("\n\n"))
    }

    /// `is_own` says that the user's own `AGENTS.md` leads here, by way of no file of a workspace.
    fn add(&mut self, path: &Path, text: &str, is_own: bool, depth: usize) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.parts.push(format!("{}{}\n</instructions>", opening(path), text.trim()));
        self.known.insert(real.clone());
        // What tools can read, they or a repository may have written.
        let is_own =
            is_own && (self.is_in_own(&real) || self.library.files.granted(&real).is_err());
        for name in mentions(text) {
            self.mentions += 1;
            if self.mentions == MAX_MENTIONS + 1 {
                let cause = anyhow!("only {MAX_MENTIONS} names after @ are tried; import fewer");
                self.or_warn::<()>(&path.with_file_name(&name), Err(cause));
            }
            if self.mentions > MAX_MENTIONS {
                return;
            }
            match self.locate(&name, [path, &real]) {
                Some((_, found)) if self.known.contains(&found) => {}
                Some((named, found)) => {
                    let is_own = is_own && !self.library.files.is_redirected(&named);
                    let text = self.import(&found, is_own, depth);
                    if let Some(text) = self.or_warn(&found, text) {
                        self.add(&found, &text, is_own, depth + 1);
                    }
                }
                // Any other is more likely a person or a package.
                None if name.ends_with(".md") => {
                    let cause = anyhow!("{} imports it, but there is no such file", path.display());
                    self.or_warn::<()>(Path::new(&name), Err(cause));
                }
                None => {}
            }
        }
    }

    /// The file that `name` stands for beside one of `importers`, and its real path.
    fn locate(&self, name: &str, importers: [&Path; 2]) -> Option<(PathBuf, PathBuf)> {
        let in_home = name.strip_prefix("~/").map(|rest| self.library.home.join(rest));
        let name = in_home.as_deref().unwrap_or(Path::new(name));
        let mut paths = importers.into_iter().filter_map(|it| Some(it.parent()?.join(name)));
        let path = paths.find(|path| path.is_file())?;
        path.canonicalize().ok().map(|real| (path, real))
    }

    fn import(&self, real: &Path, is_own: bool, depth: usize) -> Result<String> {
        ensure!(depth < MAX_IMPORT_DEPTH, "imports go {MAX_IMPORT_DEPTH} deep; import it sooner");
        let files = &self.library.files;
        let is_markdown = real.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"));
        let real = if self.is_in_own(real) {
            ensure!(is_own && is_markdown, "tools may not read Mortise's own files");
            real.to_owned()
        } else if is_own {
            files.named(real)?
        } else {
            files.granted(real)?
        };
        let text = read_text(&real, MAX_TEXT_BYTES, Accept::Regular)?;
        ensure!(
            self.parts.iter().map(String::len).sum::<usize>() + text.len() <= MAX_TEXT_BYTES,
            "with it, an AGENTS.md and its imports are over {}; shorten them",
            files::size(MAX_TEXT_BYTES)
        );
        Ok(text)
    }

    fn is_in_own(&self, real: &Path) -> bool {
        self.library.own_directory.canonicalize().is_ok_and(|own| real.starts_with(own))
    }

    fn or_warn<T>(&mut self, path: &Path, result: Result<T>) -> Option<T> {
        if result.is_err() && !self.warned.insert(path.to_owned()) {
            return None;
        }
        self.library.files.or_warn(path, result)
    }
}

/// Each `@name` that starts a word outside code, without the punctuation after it.
fn mentions(text: &str) -> impl Iterator<Item = String> {
    let mut fence = None;
    let prose = text.lines().filter(move |line| {
        let line = line.trim_start();
        let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'));
        let marks = &line[..line.len() - line.trim_start_matches(|c| Some(c) == mark).len()];
        match fence {
            Some(opening) => fence = Some(opening).filter(|opening| !marks.starts_with(opening)),
            None if marks.len() >= 3 && !line[marks.len()..].contains('`') => fence = Some(marks),
            None => return true,
        }
        false
    });
    let spans = prose.flat_map(|line| line.split('`').step_by(2));
    spans.flat_map(|span| span.match_indices('@').filter_map(|(at, _)| name_at(span, at)))
}

fn name_at(text: &str, at: usize) -> Option<String> {
    let before = text[..at].trim_end_matches(['(', '*', '_']).chars().next_back();
    if before.is_some_and(|c| !c.is_whitespace()) {
        return None;
    }
    let rest = &text[at + 1..text.floor_char_boundary(at + MAX_PATH_BYTES)];
    let mut ends = rest.match_indices(char::is_whitespace).map(|(end, _)| end);
    let end = ends.find(|&end| !rest[..end].ends_with('\\'));
    let name = rest[..end.unwrap_or(rest.len())].trim_end_matches(|c: char| !c.is_alphanumeric());
    Some(name.replace("\\ ", " "))
}
