//! Finding the table of orders and its three columns.

use std::fmt;

use mortise_sdk::sql::{self, Answer, Dialect, Query, Source, Value};
use mortise_sdk::{Output, Result, bail, params};
use schemars::JsonSchema;
use serde::Deserialize;

const DATABASE: &str = "sales";
const USUAL_TABLE: &str = "orders";
/// With more tables than this, an error gives only their names.
const MAX_DESCRIBED: usize = 12;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Columns {
    /// The product
    sku: Option<String>,
    /// Units sold
    qty: Option<String>,
    /// The order's day
    date: Option<String>,
}

/// In a statement, it is a table with the columns `sku`, `qty` and `date`.
pub struct Orders {
    pub dialect: Dialect,
    /// What the import of an export warned of in that column.
    pub doubt_of_quantities: Option<String>,
    /// The name of the SKUs' column.
    pub sku: String,
    /// Several, if they are parts of one. A statement then has the number of each as `part`.
    pub tables: Vec<String>,
    selection: String,
}

struct Table {
    name: String,
    /// With its schema.
    full_name: String,
    /// As a statement must spell it.
    spelt: String,
}

impl Orders {
    pub fn find(table: Option<&str>, columns: &Columns) -> Result<Self> {
        let bound = sql::databases().into_iter().find(|database| database.name == DATABASE);
        let dialect = bound.map_or(Dialect::Other, |database| database.dialect);
        let tables = Table::find(dialect, table)?;
        let table = &tables[0];
        let names = table.columns(dialect)?;

        let wanted = [("sku", &columns.sku), ("qty", &columns.qty), ("date", &columns.date)];
        let wanted = wanted.map(|(usual, given)| given.as_deref().unwrap_or(usual));
        let found = wanted.map(|name| pick(&names, name, |it| it));
        let [Some(sku), Some(qty), Some(date)] = found.map(|name| name.map(|it| quoted(it))) else {
            let missing = wanted.iter().zip(found).filter(|(_, found)| found.is_none());
            let missing: Vec<_> = missing.map(|(name, _)| format!("`{name:.100}`")).collect();
            bail!(
                "the table {} has no column {}. Its columns are: {}. Name the right ones, as in \"columns\":{{\"sku\":…,\"qty\":…,\"date\":…}}.",
                table.name,
                missing.join(" or "),
                list(&names)
            );
        };

        let select = |(part, table): (usize, &Table)| match tables.len() {
            1 => format!("SELECT {sku} AS sku, {qty} AS qty, {date} AS date FROM {}", table.spelt),
            // In one file the codes may all be digits.
            _ => format!(
                "SELECT CAST({sku} AS TEXT) AS sku, {qty} AS qty, {date} AS date, {part} AS part FROM {}",
                table.spelt
            ),
        };
        let probes: Vec<_> =
            tables.iter().map(|it| format!("SELECT {qty} FROM {}", it.spelt)).collect();
        let probe = ask(&format!("{} LIMIT 0", probes.join(" UNION ALL ")), params![])?;
        let doubt = probe.warnings.into_iter().find(|warning| warning.column.is_some());
        Ok(Self {
            dialect,
            doubt_of_quantities: doubt.map(|warning| warning.text),
            sku: found[0].cloned().unwrap_or_default(),
            selection: tables
                .iter()
                .enumerate()
                .map(select)
                .collect::<Vec<_>>()
                .join(" UNION ALL "),
            tables: tables.iter().map(|table| table.name.clone()).collect(),
        })
    }

    pub fn ask(&self, statement: &str, params: &[Value]) -> Result<Answer> {
        ask(statement, params)
    }
}

impl fmt::Display for Orders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}) AS orders", self.selection)
    }
}

impl Table {
    /// One table, or the parts of one.
    fn find(dialect: Dialect, wanted: Option<&str>) -> Result<Vec<Self>> {
        let name = wanted.unwrap_or(USUAL_TABLE);
        let (mut tables, left_out) = Self::all(dialect, name)?;
        let places: Vec<_> = (0..tables.len()).collect();
        let found = pick(&places, name, |&at| &tables[at].name)
            .or_else(|| pick(&places, name, |&at| &tables[at].full_name));
        if let Some(&at) = found {
            return Ok(vec![tables.swap_remove(at)]);
        }
        if wanted.is_none() && dialect == Dialect::Sqlite && Self::are_parts(&tables) {
            return Ok(tables);
        }

        let mut described: Vec<_> = tables.iter().map(|table| table.name.clone()).collect();
        if tables.len() <= MAX_DESCRIBED {
            let columns: Vec<_> =
                tables.iter().map(|it| it.columns(dialect).unwrap_or_default()).collect();
            // A sheet of notes cannot be the orders, but one that could not be read can.
            let mut possible =
                places.iter().filter(|&&at| tables.len() == 1 || columns[at].len() >= 3);
            if let (None, Some(&only), None, "") =
                (wanted, possible.next(), possible.next(), &*left_out)
            {
                return Ok(vec![tables.swap_remove(only)]);
            }
            for (text, columns) in described.iter_mut().zip(&columns) {
                *text += &format!(" ({})", list(columns));
            }
        }
        if described.is_empty() {
            bail!("the database has no tables.{left_out}");
        }
        bail!(
            "there is no table `{name:.100}`. The tables are: {}. Name the right one as \"table\".{left_out}",
            list(&described)
        )
    }

    /// Whether they have the same columns, and names that differ only in a period, as monthly files
    /// do and `sales` and `returns` do not.
    fn are_parts(tables: &[Self]) -> bool {
        let series = |table: &Self| {
            let words = table.name.split(|c: char| !c.is_alphabetic());
            words.filter(|word| !days::is_month(word)).collect::<String>().to_lowercase()
        };
        let columns = |table: &Self| table.columns(Dialect::Sqlite).ok();
        let [first, rest @ ..] = tables else { return false };
        !rest.is_empty() && rest.iter().all(|it| series(it) == series(first)) && {
            let names = columns(first);
            rest.iter().all(|it| columns(it) == names)
        }
    }

    /// With `first` ahead of any cut. Also gives what an import says that it left out.
    fn all(dialect: Dialect, first: &str) -> Result<(Vec<Self>, String)> {
        let statement = match dialect {
            Dialect::Postgres => {
                "SELECT CASE WHEN pg_table_is_visible(t.oid) THEN CAST(relname AS text) ELSE nspname || '.' || relname END,
                        nspname || '.' || relname, CAST(CAST(t.oid AS regclass) AS text)
                 FROM pg_class AS t JOIN pg_namespace AS space ON space.oid = relnamespace
                 WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND (NOT relispartition OR relname = CAST($1 AS text))
                   AND nspname NOT IN ('pg_catalog', 'information_schema')
                 ORDER BY lower(relname) <> lower(CAST($1 AS text)), 1"
            }
            _ => {
                r#"SELECT name, 'main.' || name, '"' || replace(name, '"', '""') || '"' FROM sqlite_schema
                   WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
                   ORDER BY lower(name) <> lower($1), 1"#
            }
        };
        let Answer { rows, warnings } = ask(statement, params![first])?;
        let table = |row: &Vec<Value>| Self {
            name: row[0].to_string(),
            full_name: row[1].to_string(),
            spelt: row[2].to_string(),
        };
        let left_out = warnings.iter().map(|warning| format!(" {}.", warning.text));
        Ok((rows.rows.iter().map(table).collect(), left_out.collect()))
    }

    fn columns(&self, dialect: Dialect) -> Result<Vec<String>> {
        // One row holds them all, however low the cap on rows is.
        let found = match dialect {
            Dialect::Postgres => ask(
                "SELECT CAST(json_agg(attname ORDER BY attnum) AS text) FROM pg_attribute
                 WHERE attrelid = CAST(CAST($1 AS text) AS regclass) AND attnum > 0 AND NOT attisdropped",
                params![&self.spelt],
            ),
            _ => ask("SELECT json_group_array(name) FROM pragma_table_xinfo($1)", params![&self.name]),
        };
        let names = found?.rows.rows.into_iter().flatten().next().unwrap_or(Value::Null);
        Ok(serde_json::from_str(&names.to_string()).unwrap_or_default())
    }
}

fn ask(statement: &str, params: &[Value]) -> Result<Answer> {
    Query::new(Source::Bound(DATABASE.into()), statement).with_params(params).run()
}

/// The one of this name, or else the only one that differs from it in case, spaces or punctuation.
fn pick<'a, 'n, T>(
    all: &'a [T],
    wanted: &str,
    name: impl Fn(&'a T) -> &'n String,
) -> Option<&'a T> {
    let bare = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut alike = all.iter().filter(|it| bare(name(it)) == bare(wanted));
    let only = alike.next().filter(|_| alike.next().is_none());
    all.iter().find(|it| name(it) == wanted).or(only)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn list(names: &[String]) -> String {
    let all = names.join(", ");
    let shown = &all[..all.floor_char_boundary(Output::PAGE_BYTES / 4)];
    if shown.len() < all.len() { format!("{shown}…") } else { all }
}
