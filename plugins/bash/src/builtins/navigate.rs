//! `cd` and `pwd`.

use bstr::ByteSlice;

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
    let directory = &shell.directory;
    // `..` undoes the step before it even if that was a link, but the step must exist.
    let found = directory.absolute(target).and_then(|path| {
        let logical = normalized(&path);
        // The way out of a directory that has been removed.
        if target.starts_with(b"..")
            && directory.is_directory(&logical)
            && !directory.is_directory(b".")
        {
            return Ok(logical);
        }
        directory.stat(target)?;
        if call.has(b'P') || !directory.is_directory(&logical) {
            directory.real(&path)
        } else {
            Ok(logical)
        }
    });
    let path = match found {
        Ok(path) if directory.is_directory(&path) => path,
        Ok(_) => return Err(Stop::Abandon(format!("{}: Not a directory", target.as_bstr()))),
        Err(error) => {
            return Err(Stop::Abandon(format!("{}: {}", target.as_bstr(), reason(&error))));
        }
    };
    let path = with_root_of(&directory.absolute(target).unwrap_or_default(), path);
    shell.variables.export("OLDPWD", shell.directory.0.to_vec());
    shell.variables.entry("PWD").set(path.clone());
    shell.directory = Directory(path.into());
    if call.operands == [b"-"] { pwd(shell, call).await } else { Ok(0) }
}

pub(super) async fn pwd(shell: &Shell, call: &Call<'_>) -> Flow {
    let mut path = shell.directory.0.to_vec();
    if call.has(b'P') {
        let real = shell.directory.real(b".").map_err(|error| Stop::Abandon(reason(&error)))?;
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
