//! Fills a table on a second thread, while the first reads on.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use anyhow::{Context, Result};
use rusqlite::{Connection, Statement};

use crate::names::quoted;
use crate::row::Row;
use crate::survey::{Column, Keep};

/// One statement inserts as many rows as have about this many cells, which halves the time.
const STATEMENT_CELLS: usize = 256;
/// A batch goes to the other thread when it fills this many statements, or has this much text.
const BATCH_STATEMENTS: usize = 64;
const BATCH_BYTES: usize = 1 << 20;
const BATCHES_AHEAD: usize = 4;

/// SQLite failed, so the whole import is of no use.
#[derive(Debug, thiserror::Error)]
#[error("its rows cannot be stored")]
pub(crate) struct Unfinished;

/// Inserts each row that `read` keeps.
pub(crate) fn insert<T>(
    connection: &mut Connection,
    table: &str,
    columns: &[Column],
    read: impl FnOnce(Keep<'_>) -> Result<T>,
) -> Result<T> {
    let statement_rows = STATEMENT_CELLS.div_ceil(columns.len());
    let batch_cells = BATCH_STATEMENTS * statement_rows * columns.len();
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        let work = move || store(connection, table, columns, statement_rows, batches);
        let worker = thread::Builder::new().spawn_scoped(scope, work).context(Unfinished)?;

        // The cells of many rows, one after another.
        let mut batch = Row::default();
        let outcome = read(&mut |row| {
            columns.iter().for_each(|column| batch.append(row.cell(column.at)));
            if batch.width() >= batch_cells || batch.bytes() >= BATCH_BYTES {
                sender.send(std::mem::take(&mut batch)).ok().context(Unfinished)?;
            }
            Ok(())
        });
        // This fails only if the worker has, whose error says more.
        _ = sender.send(batch);
        drop(sender);
        worker.join().ok().context(Unfinished)?.context(Unfinished)?;
        outcome
    })
}

fn store(
    connection: &Connection,
    table: &str,
    columns: &[Column],
    statement_rows: usize,
    batches: Receiver<Row>,
) -> rusqlite::Result<()> {
    let prepare = |rows: usize| {
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let rows = vec![row; rows].join(",");
        connection.prepare(&format!("INSERT INTO {} VALUES {rows}", quoted(table)))
    };
    let mut statements: [Statement<'_>; 2] = [prepare(statement_rows)?, prepare(1)?];
    let mut spare = String::new();
    for batch in batches {
        let mut done = 0;
        for statement in &mut statements {
            let cells = statement.parameter_count();
            while done + cells <= batch.width() {
                for (slot, column) in (0..cells).zip(columns.iter().cycle()) {
                    let value = column.verdict.kind.stored(batch.cell(done + slot), &mut spare);
                    statement.raw_bind_parameter(slot + 1, value)?;
                }
                statement.raw_execute()?;
                done += cells;
            }
        }
    }
    Ok(())
}
