//! Any text can be a template or a skill, and any line its arguments. The first line is those.
//!
//! Seeds: tests/fuzz/seeds/*.md

#![no_main]

use std::fs;
use std::sync::Arc;

use mortise_session::prompt::{Files, Library, Withheld};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (typed, file) = text.split_once('\n').unwrap_or((text, ""));
    let directory = tempfile::tempdir().unwrap();
    let place = directory.path().to_owned();
    let path = place.join("skill.md");
    fs::write(&path, file).unwrap();
    let own = [place.clone(), path];
    let library = Library {
        files: Files {
            workspace: place.clone(),
            access: Box::new(move |path| {
                let own = own.iter().find(|own| *own == path).cloned();
                own.ok_or(Withheld { reason: String::new(), is_only_ungranted: false })
            }),
            filter: Box::new(|_, input, _| Ok(input)),
            observer: Arc::new(|_| {}),
        },
        own_directory: place.clone(),
        home: place.clone(),
        root: place.clone(),
        skill_directories: vec![place.clone()],
        template_directories: vec![place],
    };

    // Whatever is offered can be used, though it may come to an empty prompt.
    let skills = library.skills();
    for command in library.commands(&skills) {
        let input = format!("/{} {typed}", command.name);
        if let Err(error) = library.compose(input.as_str().into(), &skills) {
            assert_eq!(error.to_string(), "the prompt is empty");
        }
    }
});
