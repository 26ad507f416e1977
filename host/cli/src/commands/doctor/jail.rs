//! Runs a real program in a jail of its own, or says what would let it.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use mortise_jail::{Error, Jail, Launch, Settings, Unavailable};
use mortise_policy::{Capability, Policy, Rule};

use crate::args::Profile;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const POLL_TIME: Duration = Duration::from_millis(2);

/// Writes in its workspace, and must not see the file beside it.
const SCRIPT: &str = "echo > made && ! test -e ../outside";

pub fn profile(profile: Profile) -> Result<String> {
    Ok(match profile {
        Profile::Apparmor => {
            let executable = std::env::current_exe().and_then(fs::canonicalize);
            mortise_jail::apparmor_profile(&executable.context("cannot find this executable")?)
        }
        Profile::Seccomp => mortise_jail::SECCOMP_PROFILE.into(),
    })
}

pub async fn probe() -> Result<()> {
    let directory =
        mortise::temporary_directory().context("cannot make a temporary directory; set TMPDIR")?;
    let root = directory.path().canonicalize()?;
    let [workspace, home, cache] = ["workspace", "home", "cache"].map(|name| root.join(name));
    [&workspace, &home].into_iter().try_for_each(fs::create_dir)?;
    fs::write(root.join("outside"), "")?;

    let needs = vec![Capability::write(&workspace)];
    let rules = needs.iter().cloned().map(Rule::allow).collect();
    let policy = Policy::new(needs, rules, Policy::none().protections);
    let jail = Jail::new(Settings {
        workspace: workspace.clone(),
        home,
        scratch: None,
        cache,
        trust_records: root.join("trusted"),
        shows_caches: true,
        variables: Default::default(),
        publish: Arc::default(),
    });
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let launch = Launch {
        program: "/bin/sh".into(),
        arguments: ["sh", "-c", SCRIPT].map(Into::into).into(),
        environment: jail.environment(),
        directory: workspace.clone(),
        stdio: [null.as_fd(); 3],
        service: None,
    };
    let mut child = jail.spawn(launch, &policy, Arc::new(mortise_jail::NoNetwork)).map_err(
        |error| match error {
            Error::Unavailable(unavailable) => anyhow!(explain(&unavailable)),
            Error::Io(error) => anyhow!(error).context("a test program did not start in the jail"),
        },
    )?;
    let start = Instant::now();
    while child.status().is_none() && start.elapsed() < TIME_LIMIT {
        tokio::time::sleep(POLL_TIME).await;
    }
    let status = child.status();
    ensure!(
        status == Some(0) && workspace.join("made").exists(),
        "a test program did not behave as it should in the jail (status {status:?}). \
         Keep native programs from running with --deny 'exec:*', and report this"
    );
    Ok(())
}

fn explain(unavailable: &Unavailable) -> String {
    let cures =
        unavailable.obstacles.iter().map(|it| format!("- {it}\n  To cure it, {}\n", it.cure()));
    format!(
        "there is no jail for native programs:\n{}\
         Until then a program runs only with your consent or --no-jail, and has all of your rights",
        cures.collect::<String>()
    )
}
