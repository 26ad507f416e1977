//! Stands for the plugins that were built for Mortise 0.1.0. It binds to a frozen copy of that
//! contract, with no SDK, and calls every function in it.

#![allow(unsafe_code)]

wit_bindgen::generate!({ path: "../../released/0.1.0/wit", world: "plugin-with-hooks" });

use exports::mortise::plugin::hooks;
use exports::mortise::plugin::tools::{self, Block, Failure, Image, Output};
use mortise::plugin::process::{self, Channel, Command, OpenMode, Program};
use mortise::plugin::{files, grants, progress, registry, sql, state};

/// One line for each thing that a tool saw.
type Report = Result<Vec<String>, String>;
type Tool = (&'static str, &'static [&'static str], fn() -> Report);

const TOOLS: [Tool; 7] = [
    ("remember", &["state"], remember),
    ("recall", &["state"], recall),
    ("use_state", &["state"], use_state),
    ("use_files", &["write:."], use_files),
    ("use_sql", &["sql:shop"], use_sql),
    ("use_process", &["write:.", "exec:tr"], use_process),
    ("use_grants", &["net:example.com", "net:example.org"], use_grants),
];

struct Veteran;

impl tools::Guest for Veteran {
    fn init() -> Result<(), String> {
        let texts = |needs: &[&str]| needs.iter().map(ToString::to_string).collect();
        let tools = TOOLS.iter().map(|&(name, needs, _)| (name, needs));
        for (name, needs) in tools.chain([("draw", &[][..])]) {
            registry::register_tool(&registry::Tool {
                name: name.into(),
                description: format!("The veteran's {name}."),
                parameters: r#"{"type":"object"}"#.into(),
                needs: texts(needs),
                options: r#"{"sequential":true,"timeLimit":120}"#.into(),
            })?;
        }
        for event in ["before-call", "after-call", "context"] {
            registry::register_hook(&registry::Hook {
                name: event.into(),
                event: event.into(),
                needs: Vec::new(),
                options: if event == "context" { "{}" } else { r#"{"tools":["ls"]}"# }.into(),
            })?;
        }
        Ok(())
    }

    fn execute(id: String, name: String, arguments: String) -> Result<Output, Failure> {
        progress::report(&format!("{id} runs {name} with {arguments}"));
        _ = wasip2::cli::environment::initial_cwd().map(std::env::set_current_dir);
        let Some((.., run)) = TOOLS.iter().find(|tool| tool.0 == name) else {
            let data = include_bytes!("dot.png").to_vec();
            let image = Image { media_type: "image/png".into(), data };
            let details = Some(r#"{"drawn":1}"#.into());
            return Ok(Output { content: vec![Block::Image(image)], details, terminate: true });
        };
        let lines = run().map_err(|message| Failure { message, details: Some("[1]".into()) })?;
        Ok(Output { content: vec![Block::Text(lines.join("\n"))], details: None, terminate: false })
    }
}

impl hooks::Guest for Veteran {
    fn run(name: String, input: String) -> Result<String, String> {
        Ok(match &*name {
            "before-call" if input.contains("forbidden") => r#"{"block":"the veteran forbids it"}"#,
            "after-call" if input.contains("classified") => r#"{"text":"censored"}"#,
            "context" => r#"{"text":"The veteran is on duty."}"#,
            _ => "{}",
        }
        .into())
    }
}

fn remember() -> Report {
    state::set("colour", Some("teal".as_bytes()))?;
    state::set("bytes/é", Some(&[0, 255, 10]))?;
    Ok(vec!["remembered".into()])
}

fn recall() -> Report {
    let entry = |key: String| {
        Ok(format!("{key} = {}", state::get(&key)?.unwrap_or_default().escape_ascii()))
    };
    state::keys("")?.into_iter().map(entry).collect()
}

fn use_state() -> Report {
    let swap = |from: &str, to: &str| state::swap("n", Some(from.as_bytes()), Some(to.as_bytes()));
    state::set("n", Some(b"1"))?;
    let seen = format!("{} {} {:?}", swap("0", "2")?, swap("1", "3")?, state::get("n")?);
    state::set("n", None)?;
    Ok(vec![seen, format!("{:?}", state::keys("n")?)])
}

fn use_files() -> Report {
    std::fs::create_dir("made").map_err(|error| error.to_string())?;
    files::replace("made/a", b"one")?;
    files::set_mode("made/a", 0o750)?;
    files::replace("made/a", b"two")?;
    let entries = files::entries("made")?.into_iter();
    let batch = files::Batch::start(&["made/a".into(), "made/missing".into()])?;
    Ok(vec![
        format!("{:o}", files::mode("made/a")?),
        entries.map(|it| format!("{} {}", it.name, it.kind == files::EntryKind::File)).collect(),
        format!("{:?}", files::Batch::finish(batch)),
    ])
}

fn use_sql() -> Report {
    use sql::Value::{Blob, Boolean, Integer, Null, Real, Text};
    let params = [Null, Boolean(true), Integer(-7), Real(0.5), Text("é".into()), Blob(vec![1])];
    let statement = "SELECT $1 a, $2 b, $3 c, $4 d, $5 e, $6 f, sku FROM orders ORDER BY sku";
    let sql::Table { columns, rows, truncated } = sql::query("shop", statement, &params, Some(1))?;
    let show = |value: &sql::Value| match value {
        Null => "null".into(),
        Boolean(it) => it.to_string(),
        Integer(it) => it.to_string(),
        Real(it) => it.to_string(),
        Text(it) => it.clone(),
        Blob(it) => format!("{it:?}"),
    };
    Ok(vec![
        sql::databases().iter().map(|it| format!("{} {}", it.name, it.dialect)).collect(),
        columns.join(" "),
        rows.concat().iter().map(show).collect::<Vec<_>>().join(" "),
        format!("truncated: {truncated}"),
    ])
}

fn use_process() -> Report {
    let directory = std::env::current_dir().map_err(|error| error.to_string())?;
    let directory = directory.to_string_lossy().into_owned();
    let open = |mode| process::open(format!("{directory}/input").as_bytes(), mode);
    open(OpenMode::Write)?.write(b"qui")?;
    open(OpenMode::Append)?.write(b"et")?;
    let input = open(OpenMode::ReadWrite)?;
    let peeked = (input.read(2)?, input.unread(2));

    let environment = process::environment();
    let path = environment.iter().find(|(name, _)| name == b"PATH").ok_or("there is no PATH")?;
    let tr = process::which(b"tr", &path.1).ok_or("there is no tr")?;
    let (output, stdout) = process::pipe()?;
    let start = |stdin: &Channel| {
        process::spawn(&Command {
            program: Program::Native(tr.clone()),
            arguments: ["tr", "a-z", "A-Z"].map(Into::into).into(),
            environment: environment.clone(),
            directory: directory.clone().into(),
            stdin,
            stdout: &stdout,
            stderr: &stdout,
        })
    };
    let status = |child: process::Child| loop {
        match child.status() {
            Some(status) => break status,
            None => process::wait(&[], &[], &[&child], 1000),
        }
    };
    let ended = status(start(&input)?);
    let printed = output.read(100)?.unwrap_or_default();
    let (silent, _open) = process::pipe()?;
    let waiting = start(&silent)?;
    waiting.kill();
    output.discard();
    Ok(vec![
        format!("{peeked:?}"),
        format!("{} {ended} {}", printed.escape_ascii(), status(waiting)),
        format!("has shout: {}", process::commands().contains(&"shout".into())),
    ])
}

fn use_grants() -> Report {
    let hosts = ["net:example.com", "net:example.org"];
    let checked = hosts.map(|host| grants::check(host).is_ok());
    grants::request(hosts[0])?;
    grants::request(hosts[1]).map_err(|denial| format!("{checked:?} {denial}"))?;
    Ok(vec![format!("{checked:?}")])
}

#[cfg(target_family = "wasm")]
export!(Veteran);
