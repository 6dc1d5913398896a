//! Rows in chunks, with their paired references.

use anyhow::{Result, bail};

use super::{Chunk, Table};
use crate::terminal::counted;

/// The chunks of a table, each with its paired references if there are any.
pub struct Stream {
    rows: Table,
    references: Option<Table>,
    chunk_rows: usize,
    limit: usize,
    stopped_early: bool,
}

impl Stream {
    /// Each row's results take about `numbers_per_row` numbers. Chunks never depend on the number
    /// of threads, so neither do results.
    pub fn new(rows: Table, references: Option<Table>, numbers_per_row: usize) -> Self {
        let numbers = numbers_per_row.max(rows.feature_names.len()).max(1);
        let chunk_rows = ((1 << 20) / numbers).clamp(1, 8192);
        let chunk_rows = if chunk_rows > 64 { chunk_rows / 64 * 64 } else { chunk_rows };
        Self { rows, references, chunk_rows, limit: usize::MAX, stopped_early: false }
    }

    pub fn stop_after(&mut self, rows: usize) {
        self.limit = rows;
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        let wanted = self.chunk_rows.min(self.limit - self.rows.rows_read);
        if wanted == 0 {
            self.stopped_early = self.rows.read(1)?.n_rows() > 0;
            return Ok(None);
        }
        let mut chunk = self.rows.read(wanted)?;
        if let Some(references) = &mut self.references {
            chunk.references = Some(references.read(wanted)?.values);
            if references.rows_read != self.rows.rows_read {
                let mut tables = [&self.rows, &*references];
                tables.sort_by_key(|table| table.rows_read);
                let [short, long] = tables;
                bail!(
                    "{} ends after {} but {} goes on; paired files need the same number of rows",
                    short.name,
                    counted(short.rows_read, "row"),
                    long.name
                );
            }
        }
        Ok(Some(chunk).filter(|chunk| chunk.n_rows() > 0))
    }

    pub fn notices(&self) -> Vec<String> {
        let mut notices: Vec<String> =
            std::iter::once(&self.rows).chain(&self.references).flat_map(Table::notices).collect();
        if self.stopped_early {
            notices.push(format!(
                "only the first {} rows are shown; use --output or --format for all of them",
                self.limit
            ));
        } else if self.rows.rows_read == 0 {
            notices.push(format!("{} has no data rows", self.rows.name));
        }
        notices
    }
}
