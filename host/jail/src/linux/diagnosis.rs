//! Finds out why a keeper did not start. The kernel's error is the same for most of the causes.

use std::fs;
use std::path::Path;

use super::served::MOUNT_POINT;
use super::wire::Stage;
use crate::{Obstacle, Unavailable};

/// The first with `mount_setattr`.
const OLDEST_KERNEL: [u32; 2] = [5, 12];

/// Each with a value that serves. Every running program takes a user and a mount namespace.
const SYSCTLS: [(&str, u32); 6] = [
    ("kernel.unprivileged_userns_clone", 1),
    ("user.max_user_namespaces", 16384),
    ("user.max_mnt_namespaces", 16384),
    ("user.max_pid_namespaces", 16384),
    ("user.max_net_namespaces", 16384),
    ("user.max_ipc_namespaces", 16384),
];

/// The kernel keeps these empty, so a mount on one hides nothing.
const MOUNT_POINTS_IN_PROC: [&str; 2] = ["fs/nfsd", "sys/fs/binfmt_misc"];

/// How a keeper failed.
pub(super) struct Symptom {
    /// `None` if it ended without a word.
    pub(super) refusal: Option<(Stage, i32)>,
    pub(super) text: String,
}

pub(super) fn diagnose(symptom: Symptom) -> Unavailable {
    if Path::new(MOUNT_POINT).is_dir() {
        return Obstacle::Jailed.into();
    }
    let read = |name: &str| {
        let bytes = fs::read(Path::new("/proc").join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    };
    Unavailable { obstacles: obstacles(symptom, &read) }
}

/// `read` gives a file of `/proc`, or nothing. A container has several obstacles, of which the
/// keeper met only the first.
fn obstacles(symptom: Symptom, read: &dyn Fn(&str) -> String) -> Vec<Obstacle> {
    let release = read("sys/kernel/osrelease");
    let version = release.split(['.', '-']).take(2).map_while(|number| number.parse().ok());
    let version: Vec<u32> = version.collect();
    if version.len() == 2 && version[..] < OLDEST_KERNEL[..] {
        return vec![Obstacle::OldKernel { release }];
    }

    let sysctl = |name: &str| read(&format!("sys/{}", name.replace('.', "/")));
    let closed = SYSCTLS.into_iter().filter(|(name, _)| sysctl(name) == "0");
    let mut found: Vec<_> =
        closed.map(|(name, wanted)| Obstacle::Sysctl { name, wanted }).collect();

    let is_restricted = sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1";
    let labels = ["self/attr/apparmor/current", "self/attr/current"].map(read);
    let label = labels.iter().find(|label| !label.is_empty()).map_or("", String::as_str);
    let is_filtered = read("self/status").lines().any(|line| line == "Seccomp:\t2");
    let is_filters_doing = match symptom.refusal {
        // A filter can also kill.
        None | Some((_, libc::ENOSYS)) => true,
        Some((stage, errno)) => {
            errno == libc::EPERM && matches!(stage, Stage::Namespaces | Stage::Mounts)
        }
    };
    if is_filtered && is_filters_doing {
        found.push(Obstacle::Seccomp);
    }
    let is_refused = matches!(symptom.refusal, Some((_, libc::EPERM | libc::EACCES)));
    let is_past_mounts = matches!(symptom.refusal, Some((Stage::Proc | Stage::Rest, _)));
    if (is_refused || !found.is_empty()) && !is_past_mounts {
        if let Some(name) = label.strip_suffix(" (enforce)") {
            found.push(Obstacle::AppArmorProfile { name: name.into(), is_restricted });
        } else if is_restricted && label == "unconfined" {
            found.push(Obstacle::AppArmorRestriction);
        }
    }

    if found.is_empty() && symptom.refusal != Some((Stage::Proc, libc::EPERM)) {
        found.push(Obstacle::Unknown(symptom.text.clone()));
    }
    if is_proc_masked(&read("self/mountinfo")) {
        found.push(Obstacle::MaskedProc);
    }
    if found.is_empty() { vec![Obstacle::Unknown(symptom.text)] } else { found }
}

/// The kernel mounts a new `/proc` only for those who can see the whole of an old one.
fn is_proc_masked(mountinfo: &str) -> bool {
    struct Mount<'a> {
        id: &'a str,
        parent: &'a str,
        at: &'a Path,
        is_proc: bool,
    }
    let mounts = mountinfo.lines().filter_map(|line| {
        let (place, kind) = line.split_once(" - ")?;
        let [id, parent, _, root, at, ..] = place.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Mount {
            id,
            parent,
            at: Path::new(at),
            is_proc: root == "/" && kind.starts_with("proc "),
        })
    });
    let mounts: Vec<_> = mounts.collect();
    let is_masked = |proc: &Mount<'_>| {
        let hides = |at: &Path| !MOUNT_POINTS_IN_PROC.iter().any(|it| at == proc.at.join(it));
        mounts.iter().any(|mount| mount.parent == proc.id && hides(mount.at))
    };
    let mut procs = mounts.iter().filter(|mount| mount.is_proc).peekable();
    procs.peek().is_some() && procs.all(is_masked)
}

/// What a namespace cannot stand in for: other kernels, and AppArmor.
#[cfg(test)]
mod tests {
    use super::*;

    const RESTRICTED: (&str, &str) = ("sys/kernel/apparmor_restrict_unprivileged_userns", "1");
    const FILTERED: (&str, &str) =
        ("self/status", "NoNewPrivs:\t0\nSeccomp:\t2\nSeccomp_filters:\t1");
    const LABEL: &str = "self/attr/apparmor/current";
    const WHOLE: &str = "25 30 0:23 / /proc rw,nosuid shared:12 - proc proc rw\n\
        36 25 0:31 / /proc/sys/fs/binfmt_misc rw shared:13 - autofs systemd-1 rw";
    const MASKED: &str = "25 30 0:23 / /proc rw,nosuid - proc proc rw\n\
        36 25 0:23 /sys /proc/sys ro,nosuid - proc proc rw";

    fn found(refusal: Option<(Stage, i32)>, files: &[(&str, &str)]) -> Vec<Obstacle> {
        let read = |name: &str| files.iter().find(|it| it.0 == name).map_or("", |it| it.1).into();
        obstacles(Symptom { refusal, text: "it failed".into() }, &read)
    }

    #[test]
    fn ubuntu_is_known_wherever_apparmor_stops_the_keeper() {
        let ubuntu = [RESTRICTED, (LABEL, "unconfined"), ("self/mountinfo", WHOLE)];
        for refusal in [
            (Stage::Namespaces, libc::EACCES),
            (Stage::Identity, libc::EACCES),
            (Stage::Identity, libc::EPERM),
            (Stage::Mounts, libc::EPERM),
        ] {
            assert_eq!(found(Some(refusal), &ubuntu), [Obstacle::AppArmorRestriction]);
        }
        let unknown = [Obstacle::Unknown("it failed".into())];
        assert_eq!(found(Some((Stage::Namespaces, libc::ENOMEM)), &ubuntu), unknown);
        let cured = [RESTRICTED, (LABEL, "mortise (unconfined)")];
        assert_eq!(found(Some((Stage::Namespaces, libc::EPERM)), &cured), unknown);
    }

    #[test]
    fn a_container_is_told_of_all_its_obstacles_and_of_none_that_is_cured() {
        let docker =
            [RESTRICTED, FILTERED, (LABEL, "docker-default (enforce)"), ("self/mountinfo", MASKED)];
        let profile =
            Obstacle::AppArmorProfile { name: "docker-default".into(), is_restricted: true };
        let all = [Obstacle::Seccomp, profile, Obstacle::MaskedProc];
        assert_eq!(found(Some((Stage::Namespaces, libc::EPERM)), &docker), all);
        assert_eq!(found(Some((Stage::Mounts, libc::EACCES)), &docker), all[1..]);
        assert_eq!(found(Some((Stage::Proc, libc::EPERM)), &docker), all[2..]);
    }

    #[test]
    fn an_old_kernel_is_known_by_its_number() {
        for (release, is_old) in [
            ("4.18.0-553.el8_10.x86_64", true),
            ("5.4.0", true),
            ("5.12-rc1", false),
            ("6.1.0", false),
        ] {
            let old = [Obstacle::OldKernel { release: release.into() }];
            assert_eq!(
                found(None, &[("sys/kernel/osrelease", release)]) == old,
                is_old,
                "{release}"
            );
        }
    }

    #[test]
    fn debians_own_switch_is_named() {
        let name = "kernel.unprivileged_userns_clone";
        let files = [("sys/kernel/unprivileged_userns_clone", "0")];
        let refusal = Some((Stage::Namespaces, libc::EPERM));
        assert_eq!(found(refusal, &files), [Obstacle::Sysctl { name, wanted: 1 }]);
    }
}
