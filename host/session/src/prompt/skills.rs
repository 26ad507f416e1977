//! Skills: the prompt names them, and the model reads one when a task calls for it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mortise_log::OrLog;

use super::{Library, files, front_matter};

/// These two are the Agent Skills specification's.
const MAX_NAME_LENGTH: usize = 64;
const MAX_DESCRIPTION_LENGTH: usize = 1024;
/// Bounds start-up in a workspace that has something huge where its skills should be.
const MAX_DIRECTORIES: usize = 2000;

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// Otherwise only `/skill:NAME` loads it.
    is_offered: bool,
}

impl Library {
    pub fn skills(&self) -> Vec<Skill> {
        let mut skills = Vec::new();
        let mut descriptions = HashMap::new();
        // Two of the places can be one and the same.
        let mut places = HashSet::new();
        let tops = self.skill_directories.iter().filter(|&top| places.insert(top));
        for path in tops.flat_map(|top| self.skill_files(top)) {
            let skill = self.skill(&path);
            // Installers copy or link one skill into the place of each agent.
            if skill.as_ref().is_ok_and(|it| descriptions.get(&it.name) == Some(&it.description)) {
                continue;
            }
            let skill = skill.and_then(|skill| {
                let Skill { name, description, .. } = &skill;
                ensure!(!descriptions.contains_key(name), "another skill is named `{name}`");
                descriptions.insert(name.clone(), description.clone());
                Ok(skill)
            });
            let skill = skill
                .inspect(|it| tracing::debug!(?path, offered = it.is_offered, "found a skill"));
            skills.extend(self.files.or_warn(&path, skill));
        }
        skills
    }

    fn skill_files(&self, top: &Path) -> Vec<PathBuf> {
        let (mut found, mut seen, mut queue) = (Vec::new(), HashSet::new(), VecDeque::new());
        if !top.is_dir() {
            tracing::debug!(directory = ?top, "no skills here: it is not a directory");
        } else if self
            .files
            .granted(top)
            .or_debug(format_args!("use the skills in {top:?}"))
            .is_some()
        {
            queue.push_back(top.to_owned());
        }
        while let Some(directory) = queue.pop_front() {
            if seen.len() == MAX_DIRECTORIES {
                let cause = anyhow::anyhow!(
                    "{} has over {MAX_DIRECTORIES} directories; keep only skills there",
                    top.display()
                );
                self.files.or_warn::<()>(&directory, Err(cause));
                break;
            }
            let real = self.files.or_warn(&directory, self.files.granted(&directory));
            if !real.is_some_and(|real| seen.insert(real)) {
                continue;
            }
            let entries = files::entries(&directory);
            let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_ascii_lowercase();
            match entries.iter().find(|path| name(path) == "skill.md") {
                Some(file) => found.push(file.clone()),
                None => queue.extend(entries.into_iter().filter(|path| {
                    let name = name(path);
                    let is_searched = path.is_dir()
                        && name != "node_modules"
                        && !name.as_encoded_bytes().starts_with(b".");
                    if !is_searched {
                        tracing::debug!(
                            ?path,
                            "skipped: a skill is a plain directory with a SKILL.md"
                        );
                    }
                    is_searched
                })),
            }
        }
        found
    }

    fn skill(&self, path: &Path) -> Result<Skill> {
        let text = self.files.text(path)?;
        let mut fields = front_matter::parse(&text).fields;
        let directory = path.parent().and_then(Path::file_name).unwrap_or_default();
        let name =
            fields.remove("name").unwrap_or_else(|| directory.to_string_lossy().into_owned());
        let description = fields.remove("description").filter(|text| !text.is_empty());
        let description = description.context("its front matter has no `description`")?;
        let words = |text: &str, gap| text.split_whitespace().collect::<Vec<_>>().join(gap);
        let opt_out = fields.get("disable-model-invocation");
        Ok(Skill {
            name: format!("{:.MAX_NAME_LENGTH$}", words(&name, "-")),
            description: format!("{:.MAX_DESCRIPTION_LENGTH$}", words(&description, " ")),
            path: path.to_owned(),
            is_offered: !opt_out.is_some_and(|value| value.eq_ignore_ascii_case("true")),
        })
    }

    /// What `/skill:NAME REQUEST` stands for.
    pub(super) fn invoke(&self, skill: &Skill, request: &str) -> Result<String> {
        let (Skill { name, path, .. }, text) = (skill, self.files.text(&skill.path)?);
        let body = front_matter::parse(&text).body;
        Ok(format!("<skill name={name:?} path={path:?}>\n{body}\n</skill>\n\n{request}"))
    }
}

impl Skill {
    /// The instructions that tell the model of `skills`; empty if it is to know of none.
    pub fn offer(skills: &[Self]) -> String {
        let mut text = String::new();
        for Self { name, description, path, .. } in skills.iter().filter(|skill| skill.is_offered) {
            _ = write!(text, "\n- {name} ({}): {description}", path.display());
        }
        if text.is_empty() {
            return text;
        }
        format!(
            "Skills. When a task fits one, first read its file; paths in it start from its directory.{text}"
        )
    }
}
