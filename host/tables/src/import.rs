//! Makes a SQLite file of exports.
//!
//! A table is filled as its first rows suggest, while all of them are surveyed. If that shows a
//! column to be of another type, or an early row to be a total, the sheet is read once more.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags};

use crate::format::{Format, NOT_XLSX, OTHER_WORKBOOKS, has_extension};
use crate::insert::{Unfinished, insert};
use crate::layout::{Blank, Layout};
use crate::names::{Names, identifier, one_line, quoted};
use crate::read::{Delimited, JsonLines, Sheet, Workbook};
use crate::survey::{Column, Plan};
use crate::{Export, Exports, MAX_TABLES, ShouldStop, Stopped, Warning};

const PAGE_BYTES: u64 = 16 << 10;

const FIRST_ROWS: u64 = 2000;
/// One each to learn of a total on top, of subtotals and of the types, and one to store the rows.
const MAX_PASSES: usize = 4;

const CODES_AS_NUMBERS: &str = "holds codes, and another table has numbers under that name. Compared with those, `0123` equals 123; to match exactly, CAST the numbers AS TEXT";

/// Fills the empty file at `path`, with up to `max_bytes`.
pub(crate) fn build(
    path: &Path,
    exports: &Exports,
    max_bytes: u64,
    should_stop: ShouldStop<'_>,
) -> Result<Vec<Warning>> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    // Nobody sees the file until it is whole, so it needs no journal.
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA max_page_count = {}; BEGIN",
        max_bytes / PAGE_BYTES
    ))?;
    let mut importer = Importer {
        connection,
        should_stop,
        names: Names::default(),
        tables: 0,
        warnings: Vec::new(),
    };
    match exports {
        Exports::File(export) => importer.add_file(export, false)?,
        Exports::Directory(exports) => {
            for export in exports {
                let added = importer.add_file(export, true);
                importer.go_on_without(&export.name, added)?;
            }
        }
    }
    if importer.tables == 0 {
        let Some(first) = importer.warnings.first() else { bail!(Blank) };
        bail!("{}", first.text);
    }
    importer.connection.execute_batch("COMMIT")?;
    Ok(importer.warnings)
}

struct Importer<'a> {
    connection: Connection,
    should_stop: ShouldStop<'a>,
    names: Names,
    tables: usize,
    warnings: Vec<Warning>,
}

impl Importer<'_> {
    fn add_file(&mut self, export: &Export, is_in_directory: bool) -> Result<()> {
        ensure!(!is_in_directory || !has_extension(&export.name, OTHER_WORKBOOKS), NOT_XLSX);
        let stem = Path::new(&export.name).file_stem().unwrap_or_default().to_string_lossy();
        match Format::of(export)? {
            Format::JsonLines => self.add_table(&stem, export, &mut JsonLines::new(&export.file)),
            Format::Delimited => {
                let mut sheet = Delimited::new(&export.file)?;
                // Most other text files beside exports are prose.
                if is_in_directory && has_extension(&export.name, &["txt"]) && !sheet.has_tabs() {
                    tracing::debug!(export.name, "skipped: it is not separated by tabs");
                    return Ok(());
                }
                self.add_table(&stem, export, &mut sheet)
            }
            Format::Workbook => {
                let mut workbook = Workbook::new(&export.file)?;
                let sheets = workbook.sheet_names();
                for sheet in &sheets {
                    let name = match sheets.len() {
                        _ if !is_in_directory => sheet.clone(),
                        1 => stem.to_string(),
                        _ => format!("{stem} {sheet}"),
                    };
                    let added = workbook
                        .sheet(sheet)
                        .and_then(|mut it| self.add_table(&name, export, &mut it));
                    if !added.as_ref().is_err_and(anyhow::Error::is::<Blank>) {
                        self.go_on_without(
                            &format!("the sheet `{sheet}` of {}", export.name),
                            added,
                        )?;
                    }
                }
                Ok(())
            }
        }
    }

    /// One file or sheet that cannot be read does not cost the others.
    fn go_on_without(&mut self, what: &str, added: Result<()>) -> Result<()> {
        match added {
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => self.warnings.push(Warning::left_out(what, error)),
            Ok(()) => {}
        }
        Ok(())
    }

    fn add_table(&mut self, name: &str, export: &Export, sheet: &mut dyn Sheet) -> Result<()> {
        ensure!(self.tables < MAX_TABLES, "there are over {MAX_TABLES} tables");
        let table = self.names.claim(&identifier(name));
        let plan = loop {
            match self.fill(&table, sheet) {
                Err(error) if !is_fatal(&error) => {
                    self.drop_table(&table)?;
                    if !sheet.reconsider() {
                        return Err(error);
                    }
                }
                plan => break plan?,
            }
        };
        let origin = format!("From {}, {}. Rows: {}.", export.name, sheet.description(), plan.rows);
        self.redefine(&table, &definition(&table, &origin, &plan)).context(Unfinished)?;
        self.tables += 1;

        let mut warn = |column: Option<&String>, text: &str, is_about_joins| {
            let text = match column {
                Some(name) => format!("The column {} of {table} {text}.", quoted(name)),
                None => format!("The table {table} {text}."),
            };
            let (table, column) = (Some(table.clone()), column.cloned());
            self.warnings.push(Warning { table, column, text, is_about_joins });
        };
        plan.warnings.iter().for_each(|text| warn(None, text, false));
        for Column { name, verdict, .. } in &plan.columns {
            verdict.warnings.iter().for_each(|text| warn(Some(name), text, false));
            if verdict.has_codes {
                warn(Some(name), CODES_AS_NUMBERS, true);
            }
        }
        Ok(())
    }

    fn fill(&mut self, table: &str, sheet: &mut dyn Sheet) -> Result<Plan> {
        let should_stop = self.should_stop;
        let mut layout = Layout::of(sheet)?;
        let mut guess = Plan::of(sheet, &layout, FIRST_ROWS, should_stop, &mut |_| Ok(()))?;
        for _ in 0..MAX_PASSES {
            self.connection.execute_batch(&definition(table, "", &guess)).context(Unfinished)?;
            let mut plan = insert(&mut self.connection, table, &guess.columns, |keep| {
                Plan::of(sheet, &layout, u64::MAX, should_stop, keep)
            })?;
            match plan.hindsight.take() {
                Some(hindsight) => layout.hindsight = hindsight,
                None if plan.stores_as(&guess) => return Ok(plan),
                None => {}
            }
            tracing::debug!(table, "reading it again, for what its later rows showed");
            self.drop_table(table)?;
            guess = plan;
        }
        bail!("it changed while it was read")
    }

    fn drop_table(&self, table: &str) -> Result<()> {
        let statement = format!("DROP TABLE IF EXISTS {}", quoted(table));
        self.connection.execute_batch(&statement).context(Unfinished)
    }

    /// For a definition that stores rows as the present one does.
    fn redefine(&self, table: &str, definition: &str) -> rusqlite::Result<()> {
        self.connection.pragma_update(None, "writable_schema", "ON")?;
        let update = "UPDATE sqlite_schema SET sql = ?1 WHERE name = ?2";
        self.connection.execute(update, [definition, table])?;
        self.connection.pragma_update(None, "writable_schema", "OFF")
    }
}

fn is_fatal(error: &anyhow::Error) -> bool {
    error.is::<Stopped>() || error.is::<Unfinished>()
}

/// SQLite keeps the comments, and so `.schema` shows them.
fn definition(table: &str, origin: &str, plan: &Plan) -> String {
    let warning = |text: &String| format!("WARNING: it {text}");
    let notes = [origin.to_owned()].into_iter().chain(plan.notes.iter().cloned());
    let notes = notes.chain(plan.warnings.iter().map(warning));
    let mut lines: Vec<_> = notes.map(|note| format!("-- {}", one_line(&note))).collect();
    for (number, column) in (1..).zip(&plan.columns) {
        let verdict = &column.verdict;
        let comma = if number < plan.columns.len() { "," } else { "" };
        let mut line = format!("{} {}{comma}", quoted(&column.name), verdict.kind.declared());
        let notes: Vec<_> =
            verdict.notes.iter().cloned().chain(verdict.warnings.iter().map(warning)).collect();
        if !notes.is_empty() {
            line += &format!(" -- {}", one_line(&notes.join("; ")));
        }
        lines.push(line);
    }
    format!("CREATE TABLE {} (\n  {}\n)", quoted(table), lines.join("\n  "))
}
