//! Decides, before anything runs, whether a script runs here, in real bash, or not at all.

use bstr::ByteSlice;

use crate::shell::{Flow, Shell, Stop, may_run, permit};
use crate::syntax::{self, Budget, Lacks, Part, Script, Survey, Word, literal};
use crate::tool::{self, Mentions};
use crate::{Bytes, builtins, stale, utilities};

/// Real bash gets the script as one argument, and Linux takes none as long as this.
const MAX_HANDED_BYTES: usize = 128 << 10;

pub enum Plan {
    Run(Script),
    /// The path of real bash.
    HandOver(Bytes),
    /// In real bash, with the user's own rights, if they agree.
    Outside,
}

impl Plan {
    /// The tools that the script names for its native programs.
    pub fn mentions(&self, source: &str) -> Option<Mentions> {
        match self {
            Self::Run(script) => Mentions::of(source, &script.survey.commands),
            Self::HandOver(_) => Mentions::of(source, &[]),
            Self::Outside => None,
        }
    }
}

pub fn choose(shell: &Shell, source: &str) -> Flow<Plan> {
    let parsed = syntax::parse(source.as_bytes(), &Budget::default());
    if let Ok(script) = &parsed {
        stale::check(&script.lines)?;
    }
    let checked = parsed.and_then(|script| check_language(&script.survey).map(|()| script));
    let fits = source.len() < MAX_HANDED_BYTES;
    let bash = || shell.which(b"bash").filter(|path| fits && may_run(b"bash", path));
    match checked {
        Ok(Script { survey, .. })
            if suits_real_bash(shell, &survey)
                && let Some(bash) = bash() =>
        {
            Ok(Plan::HandOver(bash))
        }
        Ok(script) => check_programs(shell, &script.survey).map(|()| Plan::Run(script)),
        Err(lacks) => {
            let too_long = "Bash takes a script of 128 KiB or more only from a file: write one, and run bash FILE.";
            let bash = if fits { shell.real_bash(&lacks) } else { Err(lacks.needs_bash(too_long)) };
            bash.map(Plan::HandOver).map_err(|why| Stop::Refused(format!("Nothing was run: {why}")))
        }
    }
}

/// The commands whose names are written out and are not functions, each with its arguments.
fn named_commands(survey: &Survey) -> impl Iterator<Item = (Bytes, &[Word])> {
    survey.commands.iter().filter_map(|words| {
        let (name, arguments) = words.split_first()?;
        let name = literal(name)?;
        survey.functions.binary_search(&name).is_err().then_some((name, arguments))
    })
}

fn check_language(survey: &Survey) -> Result<(), Lacks> {
    if survey.localized.iter().any(|name| survey.functions.binary_search(name).is_ok()) {
        return Err(Lacks("a function in another locale".into()));
    }
    for (name, arguments) in named_commands(survey) {
        let known: Vec<_> = arguments.iter().map_while(literal).collect();
        let is_builtin = builtins::check(&name, &known, known.len() == arguments.len())?;
        // The host lets no component write to a file that has two names.
        if name == b"ln" && !known.iter().any(|word| word.starts_with(b"-") && word.contains(&b's'))
        {
            return Err(Lacks("hard links".into()));
        }
        let is_program = !is_builtin && !utilities::exists(&name) && name != tool::NAME;
        if survey.has_more_descriptors && is_program {
            return Err(Lacks("passing a descriptor above 2 to a program".into()));
        }
    }
    Ok(())
}

/// Whether this shell might have to stop, or be denied, where real bash would not.
fn suits_real_bash(shell: &Shell, survey: &Survey) -> bool {
    survey.has_list_as_subject
        || reaches_system_files(shell, survey)
        || survey.outputs.iter().any(|word| shell.has_other_names(&shell.known_start(word)))
}

/// Whether the shell itself would have to look at a path that only the jail shows.
fn reaches_system_files(shell: &Shell, survey: &Survey) -> bool {
    let arguments = named_commands(survey).flat_map(|(name, arguments)| {
        let opens_them = utilities::exists(&name) || matches!(&name[..], b"cd" | b"test" | b"[");
        let is_glob =
            |part: &Part| matches!(part, Part::Bare(text) if text.find_byteset("*?[").is_some());
        arguments.iter().filter(move |word| opens_them || word.iter().any(is_glob))
    });
    arguments.chain(&survey.paths).any(|word| shell.is_jail_only(&shell.known_start(word)))
}

/// Refuses a script that is sure to name a program that may not run, so that it does not half run.
fn check_programs(shell: &Shell, survey: &Survey) -> Flow<()> {
    for (name, arguments) in named_commands(survey) {
        if builtins::find(&name).is_some() || name == tool::NAME || may_run(&name, b"") {
            continue;
        }
        if utilities::exists(&name) {
            let arguments: Option<Vec<_>> = arguments.iter().map(literal).collect();
            if arguments.is_none_or(|arguments| utilities::prepare(&name, &arguments).is_some()) {
                continue;
            }
        }
        if let Some(path) = shell.which(&name)
            && !shell.uses_bundled_jq(&name)
            && let Err(why) = permit(&name, &path)
        {
            return Err(Stop::Refused(format!(
                "Nothing was run: {}",
                utilities::needs_native(&name, &why)
            )));
        }
    }
    Ok(())
}
