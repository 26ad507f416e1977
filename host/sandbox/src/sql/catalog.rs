//! What a SQLite connection's tables are, for errors and warnings.

use rusqlite::Connection;

/// Each with the name that a statement needs for it.
const TABLES: &str =
    "(SELECT schema, name, iif(schema = 'main', name, schema || '.' || name) AS spelt
    FROM pragma_table_list WHERE name NOT GLOB 'sqlite_*' ORDER BY name)";

pub(super) fn tables(sqlite: &Connection) -> Option<String> {
    let list = format!("SELECT group_concat(spelt, ', ') FROM {TABLES}");
    sqlite.query_row(&list, [], |row| row.get(0)).ok()
}

/// Continues an error with the columns of the tables that `statement` names.
pub(super) fn columns(sqlite: &Connection, statement: &str) -> Option<String> {
    let described =
        named_tables(sqlite, statement)?.into_iter().filter_map(|[schema, name, spelt]| {
            let list = "SELECT group_concat(name, ', ') FROM pragma_table_info(?1, ?2)";
            let names: String = sqlite.query_row(list, [name, schema], |row| row.get(0)).ok()?;
            Some(format!(" The columns of {spelt} are: {names}."))
        });
    let text: String = described.collect();
    (!text.is_empty()).then(|| format!(".{text:.4000}"))
}

/// Whether `statement` names this column, and another table that has numbers under its name. It
/// goes by the text, since SQLite does not report the columns of `USING` as read.
pub(super) fn may_join_to_numbers(
    sqlite: &Connection,
    statement: &str,
    table: &str,
    column: &str,
) -> bool {
    let has_numbers = |[schema, name, _]: [String; 3]| {
        let find = "SELECT 1 FROM pragma_table_info(?1, ?2)
                    WHERE name = ?3 COLLATE NOCASE AND (type LIKE '%INT%' OR upper(type) IN ('REAL', 'NUMERIC'))";
        sqlite.query_row(find, [&name, &schema, column], |_| Ok(())).is_ok()
    };
    names(statement, table)
        && (names(statement, column) || names(statement, "natural"))
        && !statement.to_lowercase().contains(" as text")
        && named_tables(sqlite, statement).into_iter().flatten().any(has_numbers)
}

fn named_tables(sqlite: &Connection, statement: &str) -> Option<Vec<[String; 3]>> {
    let mut list = sqlite.prepare(&format!("SELECT * FROM {TABLES}")).ok()?;
    let all = list.query_map([], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?])).ok()?;
    Some(all.flatten().filter(|[_, name, _]: &[String; 3]| names(statement, name)).collect())
}

fn names(statement: &str, name: &str) -> bool {
    let statement = statement.to_lowercase();
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    statement.match_indices(&name.to_lowercase()).any(|(at, found)| {
        !statement[..at].ends_with(is_in_word)
            && !statement[at + found.len()..].starts_with(is_in_word)
    })
}
