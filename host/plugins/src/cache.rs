//! Compiled code and registrations, kept so that a later start neither compiles nor runs `init`.
//!
//! Both are filed under the SHA-256 of the bytes that they were made from, so the code that runs
//! is always the code that a stored grant was given to. Any entry can be lost and made again.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use mortise_log::OrLog;
use mortise_sandbox::{Code, CompileLimits, CompileTimeout, Linked, Original, Sandbox};
use mortise_store::{create_private_directory, write_whole};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::discovery::Stamp;
use crate::{Offer, Origin, Source};

/// Past this, the oldest entries go. Each rebuild of a plugin leaves one behind.
const MAX_CACHE_BYTES: u64 = 2 << 30;

/// File times are coarse, so a file that changed this recently could change again unnoticed.
const SETTLING_TIME: Duration = Duration::from_secs(2);

pub struct Cache {
    sandbox: Sandbox,
    directory: PathBuf,
    /// Marks the entries that this build of Mortise can use on this processor.
    edition: String,
}

impl Cache {
    pub fn open(directory: PathBuf) -> Result<Self> {
        create_private_directory(&directory)?;
        let found = fs::metadata(&directory)?;
        ensure!(
            found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0,
            "{} holds code that Mortise runs, but another user can write there; remove it",
            directory.display()
        );
        let sandbox = Sandbox::new()?;
        let edition = format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), sandbox.compatibility());
        Ok(Self { sandbox, directory, edition })
    }

    /// The source's SHA-256. A file is hashed again only when it has changed.
    pub(crate) fn digest(&self, source: &Source) -> Result<String> {
        let path = match &source.origin {
            Origin::Bundled { sha256, .. } => return Ok((*sha256).to_owned()),
            Origin::Server(server) => return Ok(server.digest()),
            Origin::File(path) => path,
        };
        let Stamp { device, inode, size, seconds, nanoseconds } = Stamp::of(&fs::metadata(path)?);
        let memo = self
            .directory
            .join(format!("{device:x}-{inode:x}-{seconds}.{nanoseconds}-{size}.sha256"));
        if let Ok(digest) = fs::read_to_string(&memo)
            && hex::decode(&digest).is_ok_and(|bytes| bytes.len() == Sha256::output_size())
        {
            return Ok(digest);
        }
        let settled = SystemTime::UNIX_EPOCH
            + Duration::from_secs(seconds.max(0).unsigned_abs())
            + SETTLING_TIME;
        let is_settled = SystemTime::now() > settled;
        let digest = sha256(&source.read()?);
        if is_settled {
            fs::write(memo, &digest).or_warn("keep a plugin's hash");
        }
        Ok(digest)
    }

    pub(crate) fn offer(&self, digest: &str) -> Option<Offer> {
        serde_json::from_slice(&fs::read(self.entry(digest, "json")).ok()?).ok()
    }

    pub(crate) fn keep_offer(&self, digest: &str, offer: &Offer) -> Result<()> {
        // It is not synced, since one that a crash has cut short does not parse, and is made again.
        let mut draft = NamedTempFile::new_in(&self.directory)?;
        draft.write_all(&serde_json::to_vec(offer)?)?;
        draft.persist(self.entry(digest, "json"))?;
        Ok(())
    }

    pub(crate) fn has_code(&self, digest: &str) -> bool {
        self.entry(digest, "cwasm").exists()
    }

    /// For a file that differs from the `original` only in a custom section at its end.
    pub(crate) fn share_code(&self, original: &str, digest: &str) {
        if !self.has_code(digest) {
            fs::hard_link(self.entry(original, "cwasm"), self.entry(digest, "cwasm"))
                .or_warn("keep a plugin's code for its finished file");
        }
    }

    /// Maps and links the plugin. If its code is missing or damaged this compiles it, for seconds.
    pub(crate) fn link(&self, source: &Source, digest: &str) -> Result<Linked> {
        let path = self.entry(digest, "cwasm");
        #[expect(unsafe_code)]
        // SAFETY: only a compiler's output is written there, by rename, in a directory that no other
        // user can write to and that is hidden from tools.
        let load = || unsafe { self.sandbox.load(&path) };
        let code = match load() {
            Ok(code) => code,
            Err(error) => {
                tracing::debug!("{} is not in the cache: {error:#}", source.label());
                // Mapped from the cache, only the pages that run take memory.
                let keep = |compiled: Vec<u8>| {
                    prune(&self.directory).or_warn("trim the compile cache");
                    write_whole(&path, &compiled)?;
                    load()
                };
                let shipped = source.machine_code().and_then(keep).ok();
                match shipped.or_else(|| self.shipped(source)) {
                    Some(code) => code,
                    None => keep(self.compile(source, digest)?)?,
                }
            }
        };
        let original = (!source.is_bundled()).then(|| {
            let source = source.clone();
            let digest = digest.to_owned();
            Arc::new(move || read_unchanged(&source, &digest)) as Original
        });
        self.sandbox.link(&code, original)
    }

    /// Links a bundled plugin in memory, which is enough to ask what it offers. `None` for one that
    /// has to be compiled.
    pub(crate) fn link_shipped(&self, source: &Source) -> Result<Option<Linked>> {
        self.shipped(source).map(|code| self.sandbox.link(&code, None)).transpose()
    }

    /// The machine code that came with Mortise, if this processor and address space can run it.
    fn shipped(&self, source: &Source) -> Option<Code> {
        let compiled = source.machine_code().ok()?;
        #[expect(unsafe_code)]
        // SAFETY: the build compiled it, and it is part of this program's own file.
        let code = unsafe { self.sandbox.load_bytes(&compiled) };
        let unfit =
            |error: &_| tracing::debug!("{} was built for others: {error:#}", source.label());
        code.inspect_err(unfit).ok()
    }

    fn compile(&self, source: &Source, digest: &str) -> Result<Vec<u8>> {
        tracing::debug!("compiling {}", source.label());
        let wasm = read_unchanged(source, digest)?;
        if source.is_bundled() {
            return self.sandbox.compile_bundled(&wasm);
        }
        let limits = CompileLimits::from_environment()?;
        // Without this mark, every start would wait for the limit again.
        let too_slow = self.entry(digest, &format!("over-{}s", limits.seconds));
        ensure!(!too_slow.exists(), CompileTimeout(limits.seconds));
        self.sandbox.compile(&wasm, limits).inspect_err(|error| {
            if error.is::<CompileTimeout>() {
                write_whole(&too_slow, &[]).or_warn("note that a plugin is too slow to compile");
            }
        })
    }

    fn entry(&self, digest: &str, extension: &str) -> PathBuf {
        self.directory.join(format!("{digest}-{}.{extension}", self.edition))
    }
}

pub(crate) fn read_unchanged(source: &Source, digest: &str) -> Result<Vec<u8>> {
    let wasm = source.read()?;
    ensure!(sha256(&wasm) == digest, "it changed while Mortise was running; start again");
    Ok(wasm)
}

/// In lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn prune(directory: &Path) -> Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)?.flatten() {
        let found = entry.metadata()?;
        entries.push((found.accessed()?, found.len(), entry.path()));
    }
    entries.sort();
    let mut kept = 0;
    for (_, size, path) in entries.into_iter().rev() {
        kept += size;
        if kept > MAX_CACHE_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
