//! `precompile TARGET DIRECTORY FILE…` compiles components for the machines of a target triple.
//!
//! For each file it prints `SHA256-EDITION`. In the directory, that name with `.wasm` is the
//! component, and with `.cwasm` its machine code. What is already there is not made again.
//!
//! Both are packed with zstd. They hold the same data, so the component has the code as its prefix.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs, process};

use sha2::{Digest, Sha256};
use wasmtime::{Engine, Result, bail};

/// The quickest of the levels that search as thoroughly as the highest do.
const LEVEL: i32 = 17;

/// As a power of two. It reaches back through the whole prefix.
const WINDOW_LOG: u32 = 24;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [target, directory, files @ ..] = &arguments[..] else {
        bail!("usage: precompile TARGET DIRECTORY FILE…")
    };
    let engine = engine(target)?;
    // Another build of this program may have other settings, or another compiler.
    let compiler = hex::encode(Sha256::digest(fs::read(env::current_exe()?)?));
    let edition = format!("{compiler:.16}-{target}");
    fs::create_dir_all(directory)?;
    for file in files {
        let wasm = fs::read(file)?;
        let name = format!("{}-{edition}", hex::encode(Sha256::digest(&wasm)));
        let code = Path::new(directory).join(&name).with_extension("cwasm");
        if !code.exists() {
            let compiled = engine.precompile_component(&wasm)?;
            write_packed(&code.with_extension("wasm"), &wasm, &compiled)?;
            write_packed(&code, &compiled, &[])?;
        }
        println!("{name}");
    }
    Ok(())
}

fn engine(target: &str) -> Result<Engine> {
    let mut config = mortise_precompile::config();
    config.target(target)?;
    if target.starts_with("x86_64") {
        // Searching needs the vectors that processors have had since 2013.
        #[expect(unsafe_code)]
        // SAFETY: the code records what it needs, and an engine on an older processor refuses it.
        unsafe {
            config.cranelift_flag_enable("x86-64-v3");
            config.cranelift_flag_enable("has_avx");
        }
    }
    Engine::new(&config)
}

/// By rename, since a debug build and a release build can run at once.
fn write_packed(path: &Path, bytes: &[u8], prefix: &[u8]) -> io::Result<()> {
    let mut packer = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, prefix)?;
    packer.set_pledged_src_size(Some(bytes.len() as u64))?;
    packer.window_log(WINDOW_LOG)?;
    packer.write_all(bytes)?;
    let draft = path.with_extension(process::id().to_string());
    fs::write(&draft, packer.finish()?)?;
    fs::rename(draft, path)
}
