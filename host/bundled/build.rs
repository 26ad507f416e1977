mod guests;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

/// In the order that their tools are offered. Each is the package `NAME-plugin`.
const PLUGINS: &[&str] = &["files", "bash", "fetch", "sql", "sales", "chart", "time", "agent"];
/// Users may have had these names before Mortise did, as they may any command's.
const GIVE_WAY: &[&str] = &["chart", "agent"];
/// Commands of the shell. Each is the package `NAME-command`.
const COMMANDS: &[&str] = &["jq", "document-text"];

const INPUTS: &[&str] =
    &["host/precompile", "host/text", "plugins", "sdk/rust", "wit", "Cargo.toml", "Cargo.lock"];

/// Cargo writes the first only into a directory that it has made itself.
const TARGET_MARKS: [&str; 2] = ["CACHEDIR.TAG", ".rustc_info.json"];

fn main() -> Result<(), Box<dyn Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Cargo marks its target directory. Building there lets debug and release share the guests.
    let is_target = |directory: &&Path| TARGET_MARKS.iter().any(|it| directory.join(it).exists());
    let target = out.ancestors().find(is_target).unwrap_or(&out);

    let mut components = Vec::new();
    // Built apart, so that the features that a command asks of a library do not grow the plugins.
    for (names, kind, suffix) in [(PLUGINS, "plugin", "_plugin"), (COMMANDS, "command", "")] {
        let packages: Vec<_> = names.iter().map(|name| format!("{name}-{kind}")).collect();
        let packages: Vec<_> = packages.iter().map(String::as_str).collect();
        let built = guests::build(&workspace, target, &packages);
        components.extend(names.iter().map(|name| built.join(format!("{name}{suffix}.wasm"))));
    }

    let packed = target.join("guests/packed");
    let stems = precompile(&workspace, target, &packed, &components)?;
    let mut list = String::new();
    for (name, stem) in PLUGINS.iter().chain(COMMANDS).zip(stems.lines()) {
        let (sha256, _) = stem.split_once('-').ok_or("a packed plugin has no hash")?;
        let [wasm, code] = ["wasm", "cwasm"].map(|it| packed.join(stem).with_extension(it));
        let is_command = COMMANDS.contains(name);
        let gives_way = is_command || GIVE_WAY.contains(name);
        writeln!(
            list,
            "Bundled {{ name: {name:?}, packed: include_bytes!({wasm:?}), packed_code: include_bytes!({code:?}), sha256: {sha256:?}, is_command: {is_command}, gives_way: {gives_way} }},"
        )?;
    }
    Ok(fs::write(out.join("plugins.rs"), format!("[{list}]"))?)
}

/// Runs the program in `host/precompile`, and gives what it printed. As a dependency of this script,
/// its compiler would be built anew for each profile, and fully optimised for a release.
fn precompile(
    workspace: &Path,
    target: &Path,
    packed: &Path,
    components: &[PathBuf],
) -> Result<String, Box<dyn Error>> {
    let is_cross = env::var("CARGO_CFG_TARGET_ARCH")? != env::consts::ARCH;
    let mut cargo = guests::cargo(workspace, target, "run");
    cargo.args(["--profile", "precompile", "--package", "mortise-precompile", "--features"]);
    cargo.arg(if is_cross { "program,cross" } else { "program" });
    cargo.env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.arg(env::var("TARGET")?).arg(packed).args(components);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    assert!(output.status.success(), "the plugins did not compile to machine code");
    Ok(String::from_utf8(output.stdout)?)
}
