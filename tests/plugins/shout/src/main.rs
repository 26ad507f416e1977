//! Prints its input in capitals: the file named, the variable after `-e`, or standard input.

use std::{env, fs, io};

fn main() -> io::Result<()> {
    let text = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [_, variable] => env::var(variable).unwrap_or_default(),
        [path] => fs::read_to_string(path)?,
        _ => io::read_to_string(io::stdin())?,
    };
    print!("{}", text.to_uppercase());
    Ok(())
}
