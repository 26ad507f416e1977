//! `wasi:filesystem`, as calls on [`Files`](super::Files).
//!
//! This reuses wasmtime's bindings. Its handle types serve only as names: the table entries behind
//! them are [`Node`] and [`EntryStream`].

mod convert;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{AtFlags, Stat};
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::listing::{Listed, Listing};
use super::locate::{Access, Place};
use super::operations::{Opened, kind};
use super::streams::{FileStream, read_at};
use crate::guest::Guest;

pub(crate) fn replace_in_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

type Handle = Resource<Descriptor>;

enum Node {
    File {
        file: Arc<File>,
        flags: DescriptorFlags,
    },
    /// The path is empty for the preopen `.`, whose [base](super::start) depends on what is looked up.
    Directory(PathBuf),
}

struct EntryStream {
    listing: Listing,
    /// The handle of the directory being listed, and its device.
    parent: u32,
    device: u64,
}

fn wasi<T>(result: Result<T, impl Into<io::Error>>) -> FsResult<T> {
    result.map_err(|error| convert::error_code(&error.into()).into())
}

impl Guest {
    fn node(&self, handle: &Handle) -> FsResult<&Node> {
        Ok(self.table.get(&Resource::new_borrow(handle.rep()))?)
    }

    /// The open file, if it was opened for `access`.
    fn file(&self, handle: &Handle, access: DescriptorFlags) -> FsResult<Arc<File>> {
        match self.node(handle)? {
            Node::File { file, flags } if flags.contains(access) => Ok(Arc::clone(file)),
            Node::File { .. } => Err(ErrorCode::BadDescriptor.into()),
            Node::Directory(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    fn place(&mut self, handle: &Handle, path: &str, flags: PathFlags) -> FsResult<Place> {
        let Node::Directory(base) = self.table.get(&Resource::new_borrow(handle.rep()))? else {
            return Err(ErrorCode::NotDirectory.into());
        };
        let follow = flags.contains(PathFlags::SYMLINK_FOLLOW);
        if base.as_os_str().is_empty() {
            let base = wasi(self.files.base_of(path))?;
            return wasi(self.files.locate_from(&base, path, follow));
        }
        wasi(self.files.locate_from(base, path, follow))
    }

    /// A name to make, move or remove. `.` and `..` are not names, and a link is never looked
    /// through, or `rm -r dir/..` would take the parent.
    fn name(&mut self, handle: &Handle, path: &str) -> FsResult<Place> {
        let name = path.trim_end_matches('/');
        if matches!(name.rsplit('/').next(), Some("." | "..")) {
            return Err(ErrorCode::Invalid.into());
        }
        let place = self.place(handle, name, PathFlags::empty())?;
        if name != path && self.files.stat(&place).is_ok_and(|stat| !kind(&stat).is_dir()) {
            return Err(ErrorCode::NotDirectory.into());
        }
        Ok(place)
    }

    /// A name for a new link, which cannot be spelt as a directory's.
    fn link_name(&mut self, handle: &Handle, path: &str) -> FsResult<Place> {
        let place = self.name(handle, path)?;
        if path.ends_with('/') {
            wasi(self.files.stat(&place))?;
            return Err(ErrorCode::Exist.into());
        }
        Ok(place)
    }

    fn stat_path(&mut self, handle: &Handle, path: &str, flags: PathFlags) -> FsResult<Stat> {
        let place = self.place(handle, path, flags)?;
        wasi(self.files.stat(&place))
    }

    fn stat_handle(&mut self, handle: &Handle) -> FsResult<Stat> {
        match self.node(handle)? {
            Node::File { file, .. } => wasi(rustix::fs::fstat(&**file)),
            Node::Directory(_) => self.stat_path(handle, ".", PathFlags::empty()),
        }
    }

    fn sync_with(&self, handle: &Handle, sync: fn(&File) -> io::Result<()>) -> FsResult<()> {
        match self.node(handle)? {
            Node::File { file, .. } => wasi(sync(file)),
            Node::Directory(_) => Ok(()),
        }
    }

    fn writer(
        &mut self,
        handle: &Handle,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(handle, DescriptorFlags::WRITE)?;
        Ok(self.table.push::<DynOutputStream>(Box::new(FileStream { file, offset }))?)
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        let root = self.table.push(Node::Directory("/".into()))?;
        let mut directories = vec![(Resource::new_own(root.rep()), "/".into())];
        if self.files.start.is_some() {
            let start = self.table.push(Node::Directory(PathBuf::new()))?;
            directories.push((Resource::new_own(start.rep()), ".".into()));
        }
        Ok(directories)
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().map(convert::error_code))
    }
}

impl types::HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        handle: Handle,
        follow: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        let exclusive = open.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE);
        let place =
            self.place(&handle, &path, if exclusive { PathFlags::empty() } else { follow })?;
        let writes = flags.contains(DescriptorFlags::WRITE)
            || open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        self.files.ask(&place, if writes { Access::Write } else { Access::Read }).await;
        let node = match wasi(self.files.open(&place, convert::open_flags(open, flags)))? {
            Opened::File(file) => Node::File { file: Arc::new(file), flags },
            Opened::Directory => Node::Directory(place.guest),
        };
        Ok(Resource::new_own(self.table.push(node)?.rep()))
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.files.just_listed = None;
        self.table.delete(Resource::<Node>::new_own(handle.rep()))?;
        Ok(())
    }

    fn read_via_stream(
        &mut self,
        handle: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynInputStream>> {
        let file = self.file(&handle, DescriptorFlags::READ)?;
        Ok(self
            .table
            .push::<DynInputStream>(Box::new(FileStream { file, offset: Some(offset) }))?)
    }

    fn write_via_stream(
        &mut self,
        handle: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, Some(offset))
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, None)
    }

    async fn read(
        &mut self,
        handle: Handle,
        length: u64,
        offset: u64,
    ) -> FsResult<(Vec<u8>, bool)> {
        let file = self.file(&handle, DescriptorFlags::READ)?;
        let bytes = wasi(read_at(&file, length.try_into().unwrap_or(usize::MAX), offset))?;
        let at_end = bytes.is_empty() && length > 0;
        Ok((bytes, at_end))
    }

    async fn write(&mut self, handle: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        Ok(wasi(self.file(&handle, DescriptorFlags::WRITE)?.write_at(&bytes, offset))? as u64)
    }

    async fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        wasi(self.file(&handle, DescriptorFlags::WRITE)?.set_len(size))
    }

    async fn advise(&mut self, handle: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.node(&handle).map(drop)
    }

    async fn sync(&mut self, handle: Handle) -> FsResult<()> {
        self.sync_with(&handle, File::sync_all)
    }

    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.sync_with(&handle, File::sync_data)
    }

    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        Ok(match self.node(&handle)? {
            Node::File { flags, .. } => *flags,
            Node::Directory(_) => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        })
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(match self.node(&handle)? {
            Node::File { .. } => DescriptorType::RegularFile,
            Node::Directory(_) => DescriptorType::Directory,
        })
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        self.stat_handle(&handle).map(convert::descriptor_stat)
    }

    async fn stat_at(
        &mut self,
        handle: Handle,
        follow: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        let place = self.place(&handle, &path, follow)?;
        self.files.ask(&place, Access::Look).await;
        wasi(self.files.stat(&place)).map(convert::descriptor_stat)
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        self.stat_handle(&handle).map(convert::identity)
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Handle,
        follow: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        match self.files.just_listed.take() {
            Some((parent, name, identity))
                if parent == handle.rep() && name == path && follow == PathFlags::empty() =>
            {
                Ok(identity)
            }
            _ => self.stat_path(&handle, &path, follow).map(convert::identity),
        }
    }

    async fn is_same_object(&mut self, a: Handle, b: Handle) -> wasmtime::Result<bool> {
        let mut identity =
            |handle| self.stat_handle(handle).ok().map(|stat| (stat.st_dev, stat.st_ino));
        Ok(identity(&a).is_some_and(|a| Some(a) == identity(&b)))
    }

    async fn set_times(
        &mut self,
        handle: Handle,
        access: NewTimestamp,
        modification: NewTimestamp,
    ) -> FsResult<()> {
        if let Node::Directory(_) = self.node(&handle)? {
            return self
                .set_times_at(handle, PathFlags::empty(), ".".into(), access, modification)
                .await;
        }
        let file = self.file(&handle, DescriptorFlags::WRITE)?;
        wasi(rustix::fs::futimens(&*file, &convert::timestamps(access, modification)))
    }

    async fn set_times_at(
        &mut self,
        handle: Handle,
        follow: PathFlags,
        path: String,
        access: NewTimestamp,
        modification: NewTimestamp,
    ) -> FsResult<()> {
        let place = self.place(&handle, &path, follow)?;
        self.files.ask(&place, Access::Write).await;
        wasi(self.files.set_times(&place, &convert::timestamps(access, modification)))
    }

    async fn read_directory(&mut self, handle: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let place = self.place(&handle, ".", PathFlags::empty())?;
        let listing = wasi(self.files.list(&place))?;
        let device = wasi(listing.0.stat())?.st_dev as _;
        let stream = EntryStream { listing, parent: handle.rep(), device };
        Ok(Resource::new_own(self.table.push(stream)?.rep()))
    }

    async fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        let place = self.place(&handle, &path, PathFlags::empty())?;
        wasi(self.files.link_target(&place))
    }

    async fn create_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let place = self.place(&handle, &path, PathFlags::empty())?;
        if !place.host.exists() {
            self.files.ask(&place, Access::Write).await;
        }
        wasi(self.files.create_directory(&place))
    }

    async fn remove_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let place = self.name(&handle, &path)?;
        self.files.ask(&place, Access::Write).await;
        wasi(self.files.remove(&place, AtFlags::REMOVEDIR))
    }

    async fn unlink_file_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let place = self.name(&handle, &path)?;
        self.files.ask(&place, Access::Write).await;
        wasi(self.files.remove(&place, AtFlags::empty()))
    }

    async fn rename_at(
        &mut self,
        from_handle: Handle,
        from: String,
        to_handle: Handle,
        to: String,
    ) -> FsResult<()> {
        let wants_directory = to.ends_with('/');
        let (from, to) = (self.name(&from_handle, &from)?, self.name(&to_handle, &to)?);
        self.files.ask(&from, Access::Write).await;
        self.files.ask(&to, Access::Write).await;
        if wants_directory && !kind(&wasi(self.files.stat(&from))?).is_dir() {
            return Err(ErrorCode::NotDirectory.into());
        }
        wasi(self.files.rename(&from, &to))
    }

    async fn link_at(
        &mut self,
        from_handle: Handle,
        follow: PathFlags,
        from: String,
        to_handle: Handle,
        to: String,
    ) -> FsResult<()> {
        let from = self.place(&from_handle, &from, follow)?;
        let to = self.link_name(&to_handle, &to)?;
        self.files.ask(&from, Access::Write).await;
        self.files.ask(&to, Access::Write).await;
        wasi(self.files.hard_link(&from, &to))
    }

    async fn symlink_at(&mut self, handle: Handle, target: String, path: String) -> FsResult<()> {
        let place = self.link_name(&handle, &path)?;
        self.files.ask(&place, Access::Write).await;
        wasi(self.files.symlink(&target, &place))
    }
}

impl types::HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        handle: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let EntryStream { listing, parent, device } =
            self.table.get_mut(&Resource::new_borrow(handle.rep()))?;
        let Some(Listed { name, kind, inode }) = wasi(listing.read())? else { return Ok(None) };
        self.files.just_listed =
            Some((*parent, name.clone(), convert::inode_identity(*device, inode)));
        Ok(Some(DirectoryEntry { type_: convert::descriptor_type(kind), name }))
    }

    fn drop(&mut self, handle: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete(Resource::<EntryStream>::new_own(handle.rep()))?;
        Ok(())
    }
}
