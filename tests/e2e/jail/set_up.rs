//! What the user has arranged on their machine holds inside: paths, caches, variables and name.

use std::process::Command;

use super::person::Person;
use super::run::Run;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran};

#[test]
fn environments_and_caches_are_found_wherever_the_user_keeps_them() {
    let places = ["pypoetry/virtualenvs/app", "pre-commit/repo1", "uv/archive"];
    for (cache, set_up) in
        [(".cache", ""), (".cache", "mkdir disk; ln -s disk .cache"), ("moved", "")]
    {
        let mut person = Person::new();
        person.sh(&format!("cd; {set_up}"));
        let top = person.home.join(cache);
        if cache == "moved" {
            person.set("XDG_CACHE_HOME", &top);
        }
        for place in places {
            person.write(top.join(place).join("file"), "found");
        }
        for secret in ["browser/history", "pre-commit/patch1-2", "pre-commit/pre-commit.log"] {
            person.write(top.join(secret), "decoy");
        }
        let run = person.start(&[]);
        let enter = "cd ${XDG_CACHE_HOME:-~/.cache}";
        for place in places {
            assert_eq!(run.ok(&format!("{enter}; cat {place}/file; echo >{place}/file")), "found");
            assert_eq!(person.read(top.join(place).join("file")), "found");
        }
        run.ok(&format!("{enter}; echo own >pre-commit/patch3-4"));
        person.write(top.join("pre-commit/patch5-6"), "decoy");
        run.ok(&format!("{enter}; cat pre-commit/patch*; grep -r decoy . || true"))
            .has("own")
            .lacks("decoy");
    }
}

#[test]
fn poetrys_own_settings_say_where_its_environments_are() {
    let person = Person::new();
    person.write("../.config/pypoetry/config.toml", "[virtualenvs]\npath = '~/envs'\n");
    person.write("../.config/pypoetry/auth.toml", "decoy");
    person.write("../envs/app/pyvenv.cfg", "found");
    let seen = person.start(&[]).ok("cat ~/envs/app/pyvenv.cfg ~/.config/pypoetry/*");
    seen.has("found").has("virtualenvs.path = \"~/envs\"").lacks("decoy");
}

#[test]
fn go_has_its_whole_root_and_a_gopath_has_not() {
    let mut person = Person::new();
    for root in [".local/go", "sdk/go1.25.0"] {
        for file in ["bin/go", "pkg/tool/compile", "src/runtime/os.go"] {
            person.write(person.home.join(root).join(file), "go ");
        }
    }
    for file in ["go/bin/lint", "go/pkg/tool/old", "go/src/private", "sdk/other/key"] {
        person.write(person.home.join(file), "decoy");
    }
    person.put_on_path(person.home.join(".local/go/bin"));
    person.put_on_path(person.home.join("go/bin"));
    let run = person.start(&[]);
    assert_eq!(run.ok("cat ~/.local/go/src/*/* ~/sdk/*/pkg/tool/*"), "go go ");
    run.fails("cat ~/go/src/private ~/sdk/other/key").lacks("decoy");
}

#[test]
fn a_nix_shells_variables_come_without_its_tokens() {
    let mut person = Person::new();
    let passed = [
        ("NIX_CFLAGS_COMPILE", "-isystem /nix/store/a-zlib/include"),
        ("NIX_CC_WRAPPER_TARGET_HOST_x86_64_unknown_linux_gnu", "1"),
        ("OPENSSL_DIR", "/nix/store/b-openssl:/nix/store/c-more"),
    ];
    let withheld =
        [("NIX_CONFIG", "access-tokens = decoy"), ("LOGIN", "/nix/store/d-cli --key decoy")];
    passed.iter().chain(&withheld).for_each(|(name, value)| person.set(name, value));
    let seen = person.start(&[]).bash("/usr/bin/env");
    seen.lacks("decoy");
    for (name, value) in passed {
        seen.has(&format!("{name}={value}\n"));
    }
}

#[test]
fn a_linked_home_and_workspace_keep_their_usual_paths() {
    let mut person = Person::new();
    let home = person.outside.join("me");
    person.sh(&format!("ln -s ~ {}; ln -s . ~/code; ln -s ~/Documents out", home.display()));
    person.write("file", "found ");
    person.write("../Documents/diary", "decoy");
    person.write("../tools/bin/.env", "decoy");
    person.write("../tools/lib/data", "found ");
    let workspace = home.join("code/work");
    person.set("HOME", &home);
    person.put_on_path(home.join("tools/bin"));
    let run = Run::of(
        person
            .start_program("env".as_ref())
            .arg(format!("PWD={}", workspace.display()))
            .arg(person.binary()),
    );
    let seen = run.ok(&format!("cat {}/file ~/tools/lib/data; echo ~", workspace.display()));
    assert_eq!(seen, format!("found found {}\n", home.display()));
    run.fails("cat ~/Documents/diary ~/code/Documents/diary out/diary ~/tools/bin/.env")
        .lacks("decoy");
}

#[test]
fn a_user_who_is_not_in_passwd_has_a_name_and_a_home() {
    let mut person = Person::new();
    person.set("USER", "ada");
    let mut mortise = person.start_program("unshare".as_ref());
    let run = Run::of(mortise.args(["--map-user=54321", "--map-group=54322"]).arg(person.binary()));
    let seen = run.ok("whoami; id -gn; getent passwd ada | cut -d: -f6; id -u root");
    assert_eq!(seen, format!("ada\nada\n{}\n0\n", person.home.display()));
}

#[test]
fn nodes_fetch_uses_the_proxy_and_keeps_the_users_options() {
    let mut person = Person::new();
    super::mirrors::install(&mut person, "node", 2);
    person.set("NODE_OPTIONS", "--title=own");
    let server = Server::start(|request, socket| respond(socket, 200, &[], &request.body));
    let fetch = "fetch(process.argv[2], { method: 'POST', body: process.title })";
    person.write("get.js", format!("{fetch}.then(it => it.text()).then(console.log)"));
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    assert_eq!(run.ok(&format!("node get.js {}", server.url("/"))), "own\n");
    run.fails("node get.js https://closed.invalid/").has("403");
}

#[test]
fn java_uses_the_proxy_and_says_nothing_of_it() {
    let mut person = Person::new();
    let java = Ran::of(Command::new("sh").args(["-c", "realpath $(command -v java)"])).succeeded();
    let installation = std::path::Path::new(&java).ancestors().nth(2).unwrap();
    if !installation.starts_with("/usr") {
        person.borrow(installation, person.home.join("jdk"));
        person.put_on_path(person.home.join("jdk/bin"));
    }
    let server = Server::start(|_, socket| respond(socket, 200, &[], "payload"));
    person.write(
        "Get.java",
        "class Get { public static void main(String[] urls) throws Exception {
            for (var url : urls) java.net.URI.create(url).toURL().openStream().transferTo(System.out);
        } }",
    );
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    assert_eq!(run.ok(&format!("java Get.java {}", server.url("/"))), "payload");
    person.start(&[]).fails("java Get.java https://closed.invalid/").has("403");
}
