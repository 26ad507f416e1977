//! `.schema`: each table as the database would define it.

use mortise_sdk::sql::{Answer, Dialect, Query, Source};
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, Result, params};

/// Both give a name and a definition for each table and view whose name contains `$1`.
const SQLITE: &str = "
    SELECT name, sql FROM sqlite_schema
    WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' AND instr(lower(name), lower($1)) > 0
    ORDER BY name";

const POSTGRES: &str = "
    SELECT CAST(CAST(t.oid AS regclass) AS text) AS name, concat(
        CASE WHEN t.relkind IN ('v', 'm') THEN 'VIEW ' ELSE 'TABLE ' END, CAST(t.oid AS regclass), ' (',
        concat_ws(', ',
            (SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
                 ' /* ' || col_description(t.oid, attnum) || ' */'), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
            (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY contype DESC, conname)
             FROM pg_constraint WHERE conrelid = t.oid AND contype IN ('p', 'f'))),
        ')', ' /* ' || obj_description(t.oid, 'pg_class') || ' */')
    FROM pg_class AS t JOIN pg_namespace AS space ON space.oid = t.relnamespace
    WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition
      AND space.nspname NOT IN ('pg_catalog', 'information_schema')
      AND has_schema_privilege(space.oid, 'USAGE') AND has_any_column_privilege(t.oid, 'SELECT')
      AND strpos(lower(space.nspname || '.' || t.relname), lower($1)) > 0
    ORDER BY name";

/// Whether a statement asks for it as another program's shell would.
pub fn is_asked_for(statement: &str) -> bool {
    let first = statement.split_whitespace().next().unwrap_or_default().to_lowercase();
    first.starts_with(['.', '\\']) || matches!(&*first, "describe" | "desc" | "show")
}

/// Of each of the query's sources.
pub fn describe(query: &Query, filter: &str) -> Result<String> {
    let mut text = describe_one(&query.source, filter)?;
    for (name, source) in &query.attach {
        text += &format!("\n\n-- Attached as {name}\n{}", describe_one(source, filter)?);
    }
    Ok(text)
}

fn describe_one(source: &Source, filter: &str) -> Result<String> {
    let dialect = querying::dialect(source);
    let statement = if dialect == Dialect::Postgres { POSTGRES } else { SQLITE };
    let query = Query::new(source.clone(), statement).with_params(params![filter]);
    let Answer { rows, warnings } = query.run()?;
    let tables = rows.rows;
    let mut heading = format!("-- {dialect:?}; tables and views: {}", tables.len());
    heading.extend(warnings.iter().map(|warning| format!("\n-- WARNING: {}", warning.text)));
    let column = |at: usize, separator| {
        tables.iter().map(|table| table[at].to_string()).collect::<Vec<_>>().join(separator)
    };

    let definitions = column(1, ";\n");
    if definitions.len() <= Output::PAGE_BYTES || tables.len() == 1 || is_nested() {
        return Ok(format!("{heading}\n{definitions}"));
    }
    let names = column(0, ", ");
    let shown = &names[..names.floor_char_boundary(Output::PAGE_BYTES)];
    let which = if shown.len() < names.len() { "the first names" } else { "the names" };
    Ok(format!(
        "{heading}\n{shown}\n[The definitions are over 50 KiB, so these are only {which}. Use .schema NAME.]"
    ))
}
