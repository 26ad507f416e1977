//! `ls -l` on files that a script cannot make, against GNU's on the very same files.

use super::{NO_EXEC, bash};
use crate::support::{Ran, User};

/// The steps that need root, or a disk with access control lists, may fail.
const FILES: &str = r#"
mkdir -p d/sticky d/empty && cd d
for size in 0 1023 1024 1025 10188 10240 10241 1047552 1047553 1048576 5000000000; do truncate -s $size size$size; done
echo text > recent; ln recent twin; echo KEY=1 > .env; mkfifo pipe
touch -d '170 days ago' months; touch -d '190 days ago' old; touch -d tomorrow future; touch -d @-1.5 early
touch setuid setgid acl 'a b' é; chmod 4755 setuid; chmod 2644 setgid; chmod 1777 sticky
ln -s recent link; ln -s sticky to-directory; ln -s absent dead; ln -s setuid to-program
chown 54321:54321 old; chown nobody months
python3 - <<'END'
import os, socket, struct
socket.socket(socket.AF_UNIX).bind("socket")
entries = [(1, 6, -1), (2, 4, 54321), (4, 4, -1), (16, 4, -1), (32, 4, -1)]
os.setxattr("acl", "system.posix_acl_access", struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *it) for it in entries))
END
true
"#;

#[test]
fn the_long_form_is_gnus() {
    let user = User::new().with(NO_EXEC);
    let gnu = |script: &str| {
        Ran::of(user.program("bash").args(["-c", script]).env("LANG", "C.UTF-8")).succeeded()
    };
    gnu(FILES);
    for arguments in [
        "-l d",
        "-lah d",
        "-ltr d",
        "-lSF d",
        "-lpn d",
        "-F d",
        "-lR d",
        "-l d/to-directory d/to-directory/ d/size0 d/empty",
        "-lp --group-directories-first --full-time d",
    ] {
        let script = format!("TZ=America/New_York ls {arguments}");
        assert_eq!(bash(&user, &script).ok(), gnu(&script), "{script}");
    }
}
