//! Runs each language's compiler. These are the author's own programs, so they run with no jail.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::{Language, kit};

const TARGET: &str = "wasm32-wasip2";

const GET_RUST: &str = "install Rust from https://rustup.rs";
const GET_TARGET: &str = "rustup target add wasm32-wasip2";
const GET_PYTHON: &str = "pip install componentize-py==0.25.1";
const GET_NODE: &str =
    "install Node.js 20 or later, as with `apt install npm` or `brew install node`";
const GET_C: &str = "unpack wasi-sdk from https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH to it; \
                     or set WASI_SYSROOT to a wasm32-wasip2 sysroot, and WASI_CLANG to clang 18 or later";

/// Each language with its compiler's version, or else what is missing and how to get it.
pub fn toolchains() -> [(Language, Result<String>); 4] {
    let version = |mut command: Command, remedy| {
        Ok(ask(command.arg("--version"), remedy)?.lines().next().unwrap_or_default().to_owned())
    };
    [
        (
            Language::Rust,
            check_rust_target(Path::new("."))
                .and_then(|()| version(Command::new("rustc"), GET_RUST)),
        ),
        (Language::Python, version(Command::new("componentize-py"), GET_PYTHON)),
        (
            Language::JavaScript,
            version(Command::new("node"), GET_NODE).map(|version| format!("node {version}")),
        ),
        (Language::C, clang().and_then(|clang| version(clang, GET_C))),
    ]
}

pub(crate) fn compile(language: Language, project: &Path, output: &Path) -> Result<()> {
    match language {
        Language::Rust => rust(project, output),
        Language::Python => python(project, output),
        Language::JavaScript => javascript(project, output),
        Language::C => c(project, output),
    }
}

fn check_rust_target(project: &Path) -> Result<()> {
    let libraries = ask(
        Command::new("rustc").current_dir(project).args([
            "--print=target-libdir",
            "--target",
            TARGET,
        ]),
        GET_RUST,
    )?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust's {TARGET} target is missing. To get it: {GET_TARGET}"
    );
    Ok(())
}

fn rust(project: &Path, output: &Path) -> Result<()> {
    check_rust_target(project)?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(project).args([
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    let messages = ask(&mut cargo, GET_RUST)?;
    let messages =
        messages.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut files =
        messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let wasm = files
        .find_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(String::from));
    fs::copy(
        wasm.context(
            r#"cargo built no .wasm file; Cargo.toml needs crate-type = ["cdylib"] under [lib]"#,
        )?,
        output,
    )?;
    Ok(())
}

fn python(project: &Path, output: &Path) -> Result<()> {
    let (kit, environment) = (project.join(kit::DIRECTORY), project.join(".venv"));
    let mut command = Command::new(local_or_global(&environment.join("bin"), "componentize-py"));
    if environment.is_dir() {
        command.env("VIRTUAL_ENV", environment);
    }
    command.current_dir(project).arg("--quiet").arg("--wit-path").arg(kit.join("world")).args([
        "--world",
        "guest",
        "componentize",
    ]);
    command
        .args(["mortise_entry", "--python-path", ".", "--python-path"])
        .arg(kit.join("sdk/python"))
        .arg("--output")
        .arg(output);

    // The SDK writes these, since componentize-py hides a good build's prints and buries a bad one's.
    let [warnings, failure] = ["warnings.txt", "failure.txt"].map(|name| kit.join(name));
    _ = fs::remove_file(&warnings);
    _ = fs::remove_file(&failure);
    let built = finish(command.stdout(io::stderr()), GET_PYTHON)?;
    _ = io::stderr().write_all(&fs::read(warnings).unwrap_or_default());
    _ = io::stderr().write_all(&fs::read(failure).unwrap_or(built.stderr));
    ensure!(built.status.success(), "componentize-py failed; its messages are above");
    Ok(())
}

fn javascript(project: &Path, output: &Path) -> Result<()> {
    let (kit, programs) = (project.join(kit::DIRECTORY), project.join("node_modules/.bin"));
    if !programs.join("jco").exists() && on_path("jco").is_none() {
        run(
            Command::new("npm").current_dir(project).args(["install", "--no-audit", "--no-fund"]),
            GET_NODE,
        )?;
    }
    let main = if project.join("plugin.ts").exists() { "plugin.ts" } else { "plugin.js" };
    let entry = kit.join("entry.js");
    let source = format!(
        "import \"./sdk/js/time-zones.js\";\nimport \"../{main}\";\n\
         export {{ hooks, tools }} from \"./sdk/js/exports.js\";\n"
    );
    kit::write(&entry, source.as_bytes())?;

    let jco = || {
        let mut jco = Command::new(local_or_global(&programs, "jco"));
        jco.current_dir(project);
        jco
    };
    // For editors and `tsc`; the build itself needs no types.
    run(
        jco()
            .args(["guest-types", "--quiet", "--world-name", "guest", "--out-dir"])
            .args([kit.join("sdk/js/types"), kit.join("world")]),
        GET_NODE,
    )?;

    let mut jco = jco();
    jco.arg("componentize").arg(entry).args([
        "--bundle",
        "--disable",
        "fetch-event",
        "--world-name",
        "guest",
    ]);
    jco.arg("--bundle-config").arg(kit.join("sdk/js/build/config.js"));
    run(jco.arg("--wit").arg(kit.join("world")).arg("--out").arg(output), GET_NODE)
}

fn clang() -> Result<Command> {
    Ok(match (env::var_os("WASI_SDK_PATH"), env::var_os("WASI_SYSROOT")) {
        (Some(sdk), _) => Command::new(Path::new(&sdk).join("bin/clang")),
        (None, Some(sysroot)) => {
            let mut clang = Command::new(env::var_os("WASI_CLANG").unwrap_or("clang".into()));
            clang
                .arg("--sysroot")
                .arg(sysroot)
                .arg(format!("-fuse-ld={}", component_linker()?.display()));
            clang
        }
        (None, None) => bail!("a C toolchain for WASI is missing. To get it: {GET_C}"),
    })
}

fn c(project: &Path, output: &Path) -> Result<()> {
    let mut clang = clang()?;
    let sdk = project.join(kit::DIRECTORY).join("sdk/c");
    clang
        .current_dir(project)
        .args([
            "--target=wasm32-wasip2",
            "-mexec-model=reactor",
            "-O2",
            "-gline-tables-only",
            "-Wall",
            "-Wl,-z,stack-size=1048576",
            "-I",
        ])
        .arg(&sdk);
    for directory in [project, &sdk] {
        let mut sources: Vec<_> =
            fs::read_dir(directory)?.flatten().map(|entry| entry.path()).collect();
        sources.retain(|path| {
            path.extension().is_some_and(|extension| extension == "c" || extension == "o")
        });
        sources.sort();
        clang.args(sources);
    }
    run(clang.arg("-o").arg(output), GET_C)
}

/// Every Rust toolchain has one, off the `PATH`.
fn component_linker() -> Result<PathBuf> {
    const NAME: &str = "wasm-component-ld";
    let from_rust = || {
        let libraries = ask(Command::new("rustc").arg("--print=target-libdir"), GET_RUST).ok()?;
        Some(Path::new(libraries.trim()).with_file_name("bin").join(NAME))
            .filter(|linker| linker.exists())
    };
    on_path(NAME)
        .or_else(from_rust)
        .with_context(|| format!("{NAME} is missing. To get it: cargo install {NAME}"))
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

fn local_or_global(directory: &Path, program: &str) -> PathBuf {
    Some(directory.join(program)).filter(|local| local.exists()).unwrap_or_else(|| program.into())
}

fn run(command: &mut Command, remedy: &str) -> Result<()> {
    ask(command.stdout(io::stderr()), remedy).map(drop)
}

/// Returns standard output, and lets standard error through.
fn ask(command: &mut Command, remedy: &str) -> Result<String> {
    let output = finish(command.stderr(Stdio::inherit()), remedy)?;
    ensure!(output.status.success(), "{} failed; its messages are above", name_of(command));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn finish(command: &mut Command, remedy: &str) -> Result<Output> {
    let program = name_of(command);
    match command.output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("{program} is missing. To get it: {remedy}")
        }
        output => output.with_context(|| format!("cannot run {program}")),
    }
}

fn name_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string()
}
