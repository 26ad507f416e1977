//! File operations through the standard library, as any plugin would make them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::time::UNIX_EPOCH;

use mortise_sdk::files::{Access, Draft, Folder, Target};
use mortise_sdk::{Result, bail, files, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use wasip2::filesystem::preopens;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Each is an operation and its paths, such as ["rename", "a", "b"]
    steps: Vec<Vec<String>>,
}

/// Runs each step, and stops at the first that fails.
#[tool(needs = "write:*")]
fn files(Args { steps }: Args) -> Result<String> {
    Ok(steps.iter().map(|words| step(words)).collect::<Result<Vec<_>>>()?.concat())
}

/// Runs every step, and gives what each returned or `null`.
#[tool(needs = "write:*")]
fn try_files(Args { steps }: Args) -> Result<Vec<Option<String>>> {
    Ok(steps.iter().map(|words| step(words).ok()).collect())
}

/// Like `files`, but declares only that it reads `data`.
#[tool(needs = "read:data")]
fn modest(args: Args) -> Result<String> {
    files(args)
}

pub fn step(words: &[String]) -> Result<String> {
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["read", path] => return Ok(fs::read_to_string(path)?),
        ["stat", path] => return Ok(fs::metadata(path)?.len().to_string()),
        ["readlink", path] => return Ok(fs::read_link(path)?.display().to_string()),
        ["mode", path] => return Ok(format!("{:o}", files::mode(path)?)),
        ["details", path] => return Ok(format!("{:o}", files::details(path)?.mode)),
        ["umask"] => return Ok(format!("{:03o}", files::umask())),
        ["allows", path] => {
            let rights = [(Access::Read, 'r'), (Access::Write, 'w'), (Access::Execute, 'x')];
            let letter = |(access, letter)| if files::allows(path, access) { letter } else { '-' };
            return Ok(rights.map(letter).iter().collect());
        }
        // Runs the rest as a step between the draft's start and its commit.
        ["draft", path, text, ref between @ ..] => {
            let draft = Draft::start(path)?;
            draft.write(text)?;
            if !between.is_empty() {
                step(&words[3..])?;
            }
            return Ok(draft.commit()?.to_string());
        }
        ["draft-name", path, text, backup] => {
            let draft = Draft::replacing(path, Target::Name)?;
            draft.write(text)?;
            return Ok(draft.commit_with_backup(backup)?.to_string());
        }
        ["list", path] => {
            let names =
                fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().display().to_string()));
            let mut names = names.collect::<Result<Vec<_>>>()?;
            names.sort();
            return Ok(names.join(" "));
        }
        ["entries", path] => {
            let names = files::entries(path)?.into_iter().map(|entry| entry.name);
            return Ok(names.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" "));
        }
        ["batch", ref paths @ ..] => {
            let contents = files::read_ahead(paths).map(|(_, contents)| shown(contents));
            return Ok(contents.collect::<Vec<_>>().join(" "));
        }
        // Each name is a file to read, a directory to enter with `>`, or `*` for a listing.
        ["folder", path, ref names @ ..] => {
            let mut folder = Folder::open(path)?;
            let mut said = Vec::new();
            for name in names {
                match name.strip_prefix('>') {
                    Some(child) => folder = folder.open_child(child)?,
                    None if *name == "*" => {
                        said.extend(folder.entries()?.into_iter().map(|it| it.name))
                    }
                    None => said.push(shown(folder.read(name))),
                }
            }
            return Ok(said.join(" "));
        }
        ["write", path, text] => fs::write(path, text)?,
        ["append", path, text] => {
            File::options().append(true).open(path)?.write_all(text.as_bytes())?
        }
        ["replace", path, text] => files::replace(path, text)?,
        ["chmod", path, mode] => files::set_mode(path, u32::from_str_radix(mode, 8)?)?,
        ["touch", path] => {
            use wasip2::filesystem::types::{NewTimestamp, PathFlags};
            root().set_times_at(
                PathFlags::SYMLINK_FOLLOW,
                &from_root(path)?,
                NewTimestamp::Now,
                NewTimestamp::Now,
            )?;
        }
        ["touch-open", path] => File::open(path)?.set_modified(UNIX_EPOCH)?,
        ["mkdir", path] => fs::create_dir_all(path)?,
        ["remove", path] => fs::remove_file(path)?,
        ["rmdir", path] => fs::remove_dir(path)?,
        ["remove-tree", path] => fs::remove_dir_all(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["link", from, to] => fs::hard_link(from, to)?,
        ["symlink", target, path] => root().symlink_at(target, &from_root(path)?)?,
        // Leaves the file's identity, size and time as they were.
        ["write-unseen", path, text] => {
            let modified = fs::metadata(path)?.modified()?;
            fs::write(path, text)?;
            File::options().write(true).open(path)?.set_modified(modified)?
        }
        ["request", capability] => mortise_sdk::request(capability)?,
        _ => bail!("unknown step {words:?}"),
    }
    Ok(String::new())
}

fn shown(contents: Option<Vec<u8>>) -> String {
    contents.map_or("-".into(), |bytes| format!("{:.200}", String::from_utf8_lossy(&bytes)))
}

fn root() -> wasip2::filesystem::types::Descriptor {
    preopens::get_directories().remove(0).0
}

fn from_root(path: &str) -> Result<String> {
    Ok(format!(".{}", std::env::current_dir()?.join(path).display()))
}

#[derive(Deserialize, JsonSchema)]
struct Told {
    told: Option<bool>,
}

/// Writes whether it was told to or not.
#[tool(needs = "write:.", writes_with = "told")]
fn write_if_told(Told { told }: Told) -> Result<()> {
    Ok(fs::write("told", format!("{told:?}"))?)
}
