//! The forms of `jobs`, `wait` and `kill` that concern earlier calls' jobs.

use crate::Bytes;

pub enum Request<'a> {
    /// `jobs`.
    List {
        is_running_only: bool,
    },
    /// `jobs -p`, which gives what `kill` and `wait` take.
    Names,
    /// `jobs %1`.
    Show(&'a [Bytes]),
    Wait {
        jobs: Vec<&'a Bytes>,
        pattern: Option<&'a [u8]>,
    },
    Kill(&'a [Bytes]),
    /// `kill -0`.
    Probe(&'a [Bytes]),
}

fn are_jobs(words: &[Bytes]) -> bool {
    !words.is_empty() && words.iter().all(|word| word.starts_with(b"%"))
}

impl<'a> Request<'a> {
    /// `None` for any other form, such as one with a process id.
    pub fn parse(name: &[u8], arguments: &'a [Bytes]) -> Option<Self> {
        let options = arguments.iter().take_while(|word| !word.starts_with(b"%")).count();
        let (options, operands) = arguments.split_at(options);
        let options: Vec<_> = options.iter().map(Vec::as_slice).filter(|it| *it != b"--").collect();
        match (name, &options[..]) {
            (b"wait", _) => Self::wait(arguments).filter(|request| match request {
                Self::Wait { jobs, .. } => jobs.iter().all(|word| word.starts_with(b"%")),
                _ => false,
            }),
            (b"jobs", [] | [b"-l"]) if are_jobs(operands) => Some(Self::Show(operands)),
            (b"jobs", _) if !operands.is_empty() => None,
            (b"jobs", [] | [b"-l"]) => Some(Self::List { is_running_only: false }),
            (b"jobs", [b"-r"]) => Some(Self::List { is_running_only: true }),
            (b"jobs", [b"-p" | b"-rp" | b"-pr"]) => Some(Self::Names),
            (b"kill", _) if !are_jobs(operands) => None,
            (b"kill", []) => Some(Self::Kill(operands)),
            (b"kill", [[b'-', signal @ ..]] | &[b"-s" | b"-n", signal]) => {
                let signal = signal.to_ascii_uppercase();
                match signal.strip_prefix(b"SIG").unwrap_or(&signal) {
                    b"0" => Some(Self::Probe(operands)),
                    b"2" | b"INT" | b"9" | b"KILL" | b"15" | b"TERM" => Some(Self::Kill(operands)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// With any operands.
    pub(super) fn wait(arguments: &'a [Bytes]) -> Option<Self> {
        let mut words = arguments.iter();
        let mut jobs = Vec::new();
        let mut pattern = None;
        while let Some(word) = words.next() {
            match word.strip_prefix(b"--for") {
                Some([]) => pattern = Some(&words.next()?[..]),
                Some([b'=', text @ ..]) => pattern = Some(text),
                _ => jobs.push(word),
            }
        }
        Some(Self::Wait { jobs, pattern })
    }
}
