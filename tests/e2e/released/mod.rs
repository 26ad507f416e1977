//! What earlier releases stored or promised. `tests/released` holds it.

mod contract;
mod home;

use std::fs;
use std::path::Path;

use mortise_plugins::sha256;

use crate::support::User;
use crate::support::components::{component, repository};

/// A user whose home Mortise 0.1.0 wrote. The names with hashes are worked out here as 0.1.0 did.
fn user_of_0_1_0() -> User {
    let user = User::new();
    let wasm = fs::read(component("veteran")).unwrap();
    let plugin = user.write(user.mortise_home.join("plugins/veteran.wasm"), &wasm);
    user.write("../veteran.wasm", &wasm);
    user.sqlite(
        "../shop.sqlite",
        "CREATE TABLE orders (sku); INSERT INTO orders VALUES ('TEA'), ('URN')",
    );

    let digest = |path: &Path| sha256(path.to_str().unwrap().as_bytes())[..16].to_owned();
    let marks = [
        ("@ROOT@", user.home.to_str().unwrap().to_owned()),
        ("@SHA256@", sha256(&wasm)),
        ("@WORKSPACE@", digest(&user.workspace)),
        ("@PLUGIN@", digest(&plugin)),
    ];
    let fill =
        |text: &str| marks.iter().fold(text.to_owned(), |text, (mark, it)| text.replace(mark, it));
    let stored = repository().join("tests/released/0.1.0/home");
    let mut pending = vec![stored.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let bytes = fs::read(&path).unwrap();
        let is_text = path.extension().is_none_or(|extension| extension != "sqlite");
        let bytes = if is_text { fill(str::from_utf8(&bytes).unwrap()).into() } else { bytes };
        let name = fill(path.strip_prefix(&stored).unwrap().to_str().unwrap());
        user.write(user.mortise_home.join(name), bytes);
    }
    user
}
