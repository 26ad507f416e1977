//! Functions that act on the server even in a read-only transaction, and that a role may call
//! without having been given them.
//!
//! A statement can call a function only by its name, or through another that runs SQL from a
//! string. So this looks for all such names everywhere, strings and comments included, and
//! needs no parser that could disagree with the server's.

use anyhow::{Result, bail, ensure};

const ACTING: &str = "\
    pg_cancel_backend pg_copy_logical_replication_slot pg_copy_physical_replication_slot \
    pg_create_logical_replication_slot pg_create_physical_replication_slot \
    pg_drop_replication_slot pg_logical_emit_message pg_logical_slot_get_binary_changes \
    pg_logical_slot_get_changes pg_replication_slot_advance pg_terminate_backend";

/// A rollback does not undo these, and behind a pooler the session goes on to somebody else.
const OUTLASTING: &str = "\
    pg_advisory_lock pg_advisory_lock_shared pg_advisory_unlock pg_advisory_unlock_all \
    pg_advisory_unlock_shared pg_try_advisory_lock pg_try_advisory_lock_shared setseed";

/// PostgreSQL's own, and those of the extensions that come with it.
const RUNNING_SQL: &str = "\
    connectby crosstab crosstab2 crosstab3 crosstab4 query_to_xml query_to_xml_and_xmlschema \
    query_to_xmlschema ts_rewrite ts_stat xpath_table";

const AS_TEXT: &str = "if it is only text, pass it as a parameter";

pub(super) fn check(statement: &str) -> Result<()> {
    let statement = statement.to_ascii_lowercase();
    ensure!(
        !statement.contains("u&\""),
        "U&\"…\" could hide a function's name, so write the name out; {AS_TEXT}"
    );
    for word in statement.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        for (names, cause) in [
            (ACTING, "acts on the server"),
            (OUTLASTING, "outlasts the query"),
            (RUNNING_SQL, "runs SQL from a string"),
        ] {
            if names.split(' ').any(|name| name == word) {
                bail!("the database is read-only, and {word} {cause}; {AS_TEXT}");
            }
        }
    }
    Ok(())
}
