//! The walls behind the namespaces: no capabilities, Landlock and seccomp.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::platform::wire::{Layout, Mount};

/// Ways into the kernel that no build needs, and that no namespace or missing capability closes.
const REFUSED_CALLS: [i64; 10] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// x86-64 has a second number for each call, for programs with 32-bit pointers.
const X32: i64 = 0x4000_0000;

/// Installed once, in the keeper, for its programs to inherit.
pub(super) fn filter_system_calls() -> io::Result<()> {
    let install = || -> Result<(), seccompiler::Error> {
        // A virtual machine's sockets to its host belong to no network namespace.
        let vsock = libc::AF_VSOCK as u64;
        let vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, vsock)?;
        let rules = REFUSED_CALLS.map(|call| (call, Vec::new())).into_iter();
        let rules = rules.chain([(libc::SYS_socket, vec![SeccompRule::new(vec![vsock])?])]);
        let filter = SeccompFilter::new(
            rules.flat_map(|(call, when)| [(call | X32, when.clone()), (call, when)]).collect(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::ENOSYS.cast_unsigned()),
            std::env::consts::ARCH.try_into()?,
        )?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    install().map_err(io::Error::other)
}

/// With no user namespace to gain capabilities in, a program can make no other namespace either.
pub(super) fn forbid_namespaces() -> io::Result<()> {
    std::fs::write("/proc/sys/user/max_user_namespaces", "0")
}

/// Repeats the mounts' rules, as far as this kernel's Landlock can. It also covers what a read-only
/// mount leaves open: writing to a named pipe, and connecting to a socket.
pub(super) fn restrict_files(layout: &Layout) -> Result<(), RulesetError> {
    // The first version of Landlock would refuse every rename between two directories.
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let Ok(ruleset) = strict.handle_access(AccessFs::Refer) else {
        tracing::debug!("this kernel lacks Landlock 2, so only mounts confine the program");
        return Ok(());
    };
    let all = AccessFs::from_all(ABI::V9);
    let places = |is_wanted: fn(&Mount) -> bool| {
        layout.steps.iter().filter(move |step| is_wanted(&step.mount)).map(|step| &*step.at)
    };
    let granted = places(|mount| matches!(mount, Mount::Host { writable: true, .. }));
    let own = places(|mount| {
        matches!(mount, Mount::Private(_) | Mount::Overlay { .. } | Mount::Temporary)
    });
    let own = own.chain(places(|mount| matches!(mount, Mount::Kept { writable: true, .. })));
    (ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(all)?.create()?)
        .add_rules(path_beneath_rules(["/"], AccessFs::from_read(ABI::V9)))?
        .add_rules(path_beneath_rules(granted, all & !AccessFs::ResolveUnix))?
        .add_rules(path_beneath_rules(own.chain([Path::new("/dev")]), all))?
        .restrict_self()
        .map(drop)
}
