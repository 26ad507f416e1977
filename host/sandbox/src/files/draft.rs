//! `mortise:plugin/drafts`: a replacement that lands only on the file that it started from.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;

use mortise_core::Evidence;
use mortise_undo::Reach;
use rustix::io::Errno;
use wasmtime::component::Resource;

use super::attributes::{SET_ID, take_after};
use super::locate::{Access, Entry, Place};
use super::replace::{NewFile, require_writable};
use super::version::{Existing, Stamp, hash, version_of};
use super::{Files, describe, rivals};
use crate::bindings::drafts::{self, Target};
use crate::guest::Guest;

pub struct Draft {
    path: String,
    target: Target,
    base: State,
    new: NewFile,
    /// A write failed, so the contents have a gap.
    is_broken: bool,
}

impl Draft {
    /// Its file, for the host to fill. Until [`Self::take_back`], the draft cannot be committed.
    pub(crate) fn lend(&mut self) -> io::Result<File> {
        if self.is_broken || self.new.file.metadata()?.len() > 0 {
            return Err(io::Error::other("the draft is not empty"));
        }
        self.is_broken = true;
        self.new.file.try_clone()
    }

    pub(crate) fn take_back(&mut self) {
        self.is_broken = self.new.file.seek(SeekFrom::End(0)).is_err();
    }
}

/// All that must stay the same from a draft's start to its commit.
#[derive(PartialEq)]
struct State {
    /// The entry to replace. Unless it is a link, it is the file.
    name: PathBuf,
    entry: Option<Stamp>,
    file: Option<Stamp>,
    version: String,
}

/// Where a draft's path leads at one moment.
struct Site {
    place: Place,
    entry: Entry,
    is_link: bool,
    old: Option<Existing>,
}

impl Site {
    fn state(&self) -> io::Result<State> {
        Ok(State {
            name: self.place.host.clone(),
            file: self.old.as_ref().map(Existing::stamp),
            version: version_of(self.old.as_ref())?,
            // Last, so that it shows a save that came while the file was being read.
            entry: Stamp::at(&self.entry)?,
        })
    }
}

impl Files {
    fn site(&mut self, path: &str, target: Target) -> io::Result<Site> {
        let source = self.locate(path)?;
        let place = match target {
            Target::Contents => source.clone(),
            Target::Name => self.locate_name(path)?,
        };
        let entry = self.reach(&place, Access::Write)?;
        place.require_file_name(&entry)?;
        let old = self.existing(&source)?;
        if let Some(old) = &old {
            self.check_hard_links(&source, &old.stat, Access::Read)?;
        }
        if target == Target::Contents {
            require_writable(&entry)?;
        }
        Ok(Site { is_link: place.host != source.host, place, entry, old })
    }

    fn start_draft(&mut self, path: String, target: Target) -> io::Result<Draft> {
        let site = self.site(&path, target)?;
        let new = NewFile::beside(&site.entry, site.old.is_some())?;
        Ok(Draft { path, target, base: site.state()?, new, is_broken: false })
    }

    fn commit(&mut self, draft: Draft, backup: Option<&str>) -> io::Result<bool> {
        let Draft { path, target, base, new, is_broken } = draft;
        if is_broken {
            return Err(io::Error::other("a write to the draft failed"));
        }
        self.forget_lookups();
        let mut site = self.site(&path, target)?;
        let backup = backup.map(|name| self.reach_backup(name, &site)).transpose()?;
        if let Some(old) = &mut site.old {
            if site.is_link {
                // The new file is not the one that had these bits.
                old.stat.st_mode &= !SET_ID.as_raw_mode();
            }
            take_after(&new.file, old)?;
        }
        self.sync(&new)?;
        let made = Stamp::of(&rustix::fs::fstat(&new.file)?);
        let version = hash(&new.file, made.size)?;

        let old = site.old.as_ref().and_then(|old| old.file.as_ref());
        // The new file is locked too, since it stands at the name before it is sure to stay.
        old.into_iter().chain([&new.file]).for_each(rivals::lock);
        let quiet = old.filter(|old| rivals::wait_for_writers(old));
        if self.gate.clock.is_stopped() {
            return Err(Errno::INTR.into());
        }
        if site.state()? != base {
            return Ok(false);
        }
        for place in backup.iter().map(|(place, _)| place).chain([&site.place]) {
            self.gate.keep_for_undo(&place.host, Reach::Replacement)?;
        }
        let has_landed = match base.entry {
            None => new.create(&site.entry)?,
            Some(_) => new.swap(&site.entry, backup.as_ref().map(|(_, entry)| entry), |out| {
                Ok(!quiet.is_some_and(rivals::has_writer) && Stamp::at(out)? == base.entry)
            })?,
        };
        if has_landed {
            self.gate.record_write(&site.place.host);
            if let Some((place, _)) = backup.as_ref().filter(|_| base.entry.is_some()) {
                self.gate.record_write(&place.host);
            }
            let evidence = if base.file.is_some() {
                Evidence::Changed { from: base.version }
            } else {
                Evidence::Made
            };
            self.note_commit(&site.place, version, evidence);
        }
        Ok(has_landed)
    }

    fn reach_backup(&mut self, name: &str, site: &Site) -> io::Result<(Place, Entry)> {
        let place = self.locate_name(name)?;
        let entry = self.reach(&place, Access::Write)?;
        place.require_file_name(&entry)?;
        if place.host == site.place.host {
            return Err(Errno::INVAL.into());
        }
        if site.is_link {
            self.require_unanchored(&place)?;
        }
        Ok((place, entry))
    }
}

impl drafts::Host for Guest {}

impl drafts::HostDraft for Guest {
    fn start(&mut self, path: String, target: Target) -> Result<Resource<Draft>, String> {
        let draft = self.files.start_draft(path, target).map_err(describe)?;
        self.table.push(draft).map_err(|_| describe(Errno::MFILE.into()))
    }

    fn write(
        &mut self,
        draft: Resource<Draft>,
        data: Vec<u8>,
    ) -> wasmtime::Result<Result<(), String>> {
        let draft = self.table.get_mut(&draft)?;
        let written = draft.new.file.write_all(&data);
        draft.is_broken |= written.is_err();
        Ok(written.map_err(describe))
    }

    fn commit(
        &mut self,
        draft: Resource<Draft>,
        backup: Option<String>,
    ) -> wasmtime::Result<Result<bool, String>> {
        let draft = self.table.delete(draft)?;
        Ok(self.files.commit(draft, backup.as_deref()).map_err(describe))
    }

    fn drop(&mut self, draft: Resource<Draft>) -> wasmtime::Result<()> {
        Ok(self.table.delete(draft).map(drop)?)
    }
}
