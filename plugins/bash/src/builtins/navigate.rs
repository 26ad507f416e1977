//! `cd` and `pwd`.

use std::io;

use bstr::ByteSlice;
use mortise_sdk::files::Access;

use super::Call;
use crate::Bytes;
use crate::paths::{Directory, normalized, reason};
use crate::shell::{Flow, Shell, Stop};

pub(super) async fn cd(shell: &mut Shell, call: &Call<'_>) -> Flow {
    let variable =
        |name| shell.variables.text(name).ok_or_else(|| Stop::Abandon(format!("{name} not set")));
    let target = match call.operands {
        [] => variable("HOME")?,
        [target] if target == b"-" => variable("OLDPWD")?,
        [target] if target.is_empty() => b".",
        [target] => target,
        _ => return Err(Stop::Abandon("too many arguments".into())),
    };
    let (logical, real) = find(shell, target, call.has(b'P'))
        .map_err(|error| Stop::Abandon(format!("{}: {}", target.as_bstr(), reason(&error))))?;
    shell.variables.export("OLDPWD", shell.logical.to_vec());
    shell.variables.entry("PWD").set(logical.clone());
    shell.logical = logical.into();
    shell.enter(&real);
    if call.operands == [b"-"] { pwd(shell, call).await } else { Ok(0) }
}

/// The directory as `pwd` will give it, and its real path.
fn find(shell: &Shell, target: &[u8], is_physical: bool) -> io::Result<(Bytes, Bytes)> {
    let directory = &shell.directory;
    let written = Directory::at(&shell.logical).absolute(target)?;
    // `..` undoes the step before it even if that was a link, but the step must exist.
    let mut steps = written.find_iter("/..").map(|end| &written[..end]).chain([&written[..]]);
    let is_logical = !is_physical && steps.all(|step| directory.is_directory(&normalized(step)));
    let logical = is_logical.then(|| normalized(&written));
    let real = directory.real(logical.as_deref().unwrap_or(target))?;
    if !directory.is_directory(&real) {
        return Err(io::Error::other("Not a directory"));
    }
    if shell.holds_right("read", &real) && !directory.allows(&real, Access::Execute) {
        return Err(io::Error::other("Permission denied"));
    }
    Ok((with_root_of(&written, logical.unwrap_or_else(|| real.clone())), real))
}

pub(super) async fn pwd(shell: &Shell, call: &Call<'_>) -> Flow {
    let mut path = shell.logical.to_vec();
    if call.has(b'P') {
        let real = shell
            .directory
            .real(&path)
            .or_else(|_| shell.directory.real(b"."))
            .map_err(|error| Stop::Abandon(reason(&error)))?;
        path = with_root_of(&path, real);
    }
    path.push(b'\n');
    shell.print(&path).await
}

/// POSIX lets exactly two leading slashes mean something else than one, so bash keeps them.
fn with_root_of(written: &[u8], mut path: Bytes) -> Bytes {
    if written.starts_with(b"//") && !written.starts_with(b"///") {
        path.insert(0, b'/');
    }
    path
}
