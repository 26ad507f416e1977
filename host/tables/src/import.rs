//! Makes a SQLite file of exports. Each sheet is read twice: to plan its table, and to fill it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags};

use crate::format::{Format, has_extension};
use crate::layout::Blank;
use crate::names::{Names, identifier, one_line, quoted};
use crate::read::{Delimited, JsonLines, Sheet, Workbook};
use crate::survey::Plan;
use crate::{Export, Exports, MAX_TABLES, ShouldStop, Stopped, Warning};

const PAGE_BYTES: u64 = 16 << 10;

/// One statement inserts many rows, which halves the time. These bound it.
const BATCH_ROWS: usize = 64;
const BATCH_VALUES: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;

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
                    let added = self.add_table(&name, export, &mut workbook.sheet(sheet));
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
            Err(error) if error.is::<Stopped>() || error.is::<Unfinished>() => return Err(error),
            Err(error) => self.warnings.push(Warning::left_out(what, error)),
            Ok(()) => {}
        }
        Ok(())
    }

    fn add_table(&mut self, name: &str, export: &Export, sheet: &mut dyn Sheet) -> Result<()> {
        ensure!(self.tables < MAX_TABLES, "there are over {MAX_TABLES} tables");
        let plan = Plan::of(sheet, self.should_stop)?;
        let table = self.names.claim(&identifier(name));
        let origin = format!("From {}, {}. Rows: {}.", export.name, sheet.description(), plan.rows);
        let created = self.connection.execute_batch(&definition(&table, &origin, &plan));
        created
            .map_err(Into::into)
            .and_then(|()| self.fill(&table, &plan, sheet))
            .context(Unfinished)?;
        self.tables += 1;

        let of_table =
            plan.warnings.iter().map(|text| (None, format!("The table {table} {text}.")));
        let of_columns = plan.columns.iter().filter_map(|column| {
            let text = column.verdict.warning.as_ref()?;
            let name = &column.name;
            Some((Some(name.clone()), format!("The column {} of {table} {text}.", quoted(name))))
        });
        let warning = |(column, text)| Warning { table: Some(table.clone()), column, text };
        self.warnings.extend(of_table.chain(of_columns).map(warning));
        Ok(())
    }

    fn fill(&self, table: &str, plan: &Plan, sheet: &mut dyn Sheet) -> Result<()> {
        let width = plan.columns.len();
        let insert = |rows: usize| {
            let row = format!("({})", vec!["?"; width].join(","));
            let rows = vec![row; rows].join(",");
            self.connection.prepare(&format!("INSERT INTO {} VALUES {rows}", quoted(table)))
        };
        let fitting = (BATCH_VALUES / width).min(BATCH_BYTES / (plan.longest_row + 1));
        let batch_rows = fitting.clamp(1, BATCH_ROWS);
        let mut batch = insert(batch_rows)?;
        let mut single = insert(1)?;
        let mut left_in_batches = plan.rows - plan.rows % batch_rows as u64;

        let mut bound = 0;
        let mut spare = String::new();
        plan.scan(sheet, self.should_stop, &mut |row| {
            let statement = if left_in_batches > 0 { &mut batch } else { &mut single };
            left_in_batches = left_in_batches.saturating_sub(1);
            for column in &plan.columns {
                bound += 1;
                let value = column.verdict.kind.stored(row.cell(column.at), &mut spare);
                statement.raw_bind_parameter(bound, value)?;
            }
            if bound == statement.parameter_count() {
                statement.raw_execute()?;
                bound = 0;
            }
            Ok(())
        })
    }
}

/// A table is only partly there, so the import is of no use.
#[derive(Debug, thiserror::Error)]
#[error("its rows cannot be stored")]
struct Unfinished;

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
            verdict.notes.iter().cloned().chain(verdict.warning.iter().map(warning)).collect();
        if !notes.is_empty() {
            line += &format!(" -- {}", one_line(&notes.join("; ")));
        }
        lines.push(line);
    }
    format!("CREATE TABLE {} (\n  {}\n)", quoted(table), lines.join("\n  "))
}
