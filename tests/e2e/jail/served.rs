//! The `tool` command of a later call, against a program that may read the whole home directory.

use super::person::Person;
use crate::support::Has;

#[test]
fn the_background_cannot_find_a_later_calls_command() {
    let person = Person::new();
    let look = r#"until [ -e go ]; do sleep 0.01; done
        find ~ /dev/served /tmp -name socket -o -name tool > found 2> /dev/null; touch looked"#;
    person.write("look", look);
    let run = person.start(&["--allow", "read:~"]);
    run.bash("sh look &");
    run.ok("touch go; until [ -e looked ]; do sleep 0.01; done; tool ls").has("found\ngo\n");
    assert_eq!(person.read("found"), "");
}
