//! CSV and its relatives.

mod records;
mod shape;

use treeshap_core::Schema;

use self::records::{Record, RecordReader};
use super::bytes::{Meter, Text};
use super::{ClosingRow, EmptyRows, FileOptions, Format, Needs};
use crate::table::decimals::{Decimals, Observed};
use crate::{
    Cell, Dialect, Error, Header, Naming, Remedy, Result, RowPlace, Series, Table, counted,
};

/// What spreadsheets and people call a row that sums up the others, in lower case.
const TOTAL_WORDS: [&str; 14] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "average",
    "mean",
    "gesamt",
    "gesamtergebnis",
    "ergebnis",
    "summe",
    "somme",
    "totale",
    "totaal",
    "suma",
];

pub struct Delimited {
    records: RecordReader,
    header: Header,
    meter: Meter,
    options: FileOptions,
    decimals: Decimals,
    is_padded: bool,
    /// The first data rows, which show the decimal mark and which words are ordinary.
    sample: Vec<Record>,
    has_seen_sample: bool,
    /// The block, and then the next data row if there is one. Any more are spare.
    rows: Vec<Record>,
    n_rows: usize,
    has_next: bool,
    /// The cells of the block, run together, and where each row starts.
    text: String,
    starts: Vec<Option<usize>>,
    /// The number of cells in the first data row.
    width: Option<usize>,
    n_skipped: usize,
    first_skipped: u64,
    guessed_no_header: bool,
}

impl Delimited {
    pub fn new(text: Text, schema: &Schema, options: &FileOptions) -> Result<Self> {
        let mut shape = shape::find(&text.sample, schema, options)?;
        let meter = text.meter.clone();
        let mut records = RecordReader::new(text.into_reader(), shape.separator);
        for _ in 0..shape.first_data {
            records.read(&mut Record::default())?;
        }
        let sample = shape.sample.split_off(shape.first_data);
        let pads = |row: &Record| {
            row.len() > 1 && (1..row.len()).all(|column| row.cell(column).starts_with(b" "))
        };
        Ok(Self {
            records,
            guessed_no_header: shape.header.naming == Naming::Absent && options.header.is_none(),
            header: Header { is_written: true, ..shape.header },
            meter,
            options: options.clone(),
            decimals: Decimals::new(options.decimal, shape.separator),
            is_padded: sample.first().is_some_and(pads),
            sample,
            has_seen_sample: false,
            rows: Vec::new(),
            n_rows: 0,
            has_next: false,
            text: String::new(),
            starts: Vec::new(),
            width: None,
            n_skipped: 0,
            first_skipped: 0,
        })
    }

    /// Reads the next data row into one of `rows`, or says that there is none.
    fn read_row(&mut self, slot: usize) -> Result<bool> {
        if self.rows.len() <= slot {
            self.rows.push(Record::default());
        }
        while self.records.read(&mut self.rows[slot])? {
            let record = &self.rows[slot];
            if !record.is_blank() {
                if self.n_skipped > 0 && self.options.empty_rows.is_none() {
                    let cause = format!(
                        "line {} has only separators and more data follows, so it may be padding \
                         or a row of missing values",
                        self.first_skipped
                    );
                    return Err(Error::file(cause).with_remedy(Remedy::EmptyRows));
                }
                self.check_width(slot)?;
                return Ok(true);
            }
            let is_blank_line =
                record.len() == 1 && (self.header.names.len() > 1 || !record.cell(0).is_empty());
            if is_blank_line {
                continue;
            }
            if self.options.empty_rows == Some(EmptyRows::Missing) {
                return Ok(true);
            }
            if self.n_skipped == 0 {
                self.first_skipped = record.line;
            }
            self.n_skipped += 1;
        }
        Ok(false)
    }

    /// A trailing separator is allowed only on every row, or a stray one could shift cells unseen.
    fn check_width(&mut self, slot: usize) -> Result<()> {
        let record = &self.rows[slot];
        let names = &self.header.names;
        let n_named =
            names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let fits = record.len() >= n_named
            && (names.len()..record.len()).all(|at| record.cell(at).trim_ascii().is_empty());
        if fits && *self.width.get_or_insert(record.len()) == record.len() {
            return Ok(());
        }
        let expected = match self.width {
            Some(width) => format!("the rows above have {width}"),
            None => format!("the header has {}", names.len()),
        };
        let found = counted(record.len(), "cell");
        Err(Error::file(format!("line {} has {found}, but {expected}", record.line)))
    }

    /// Lets the sample, and then each block as it is read, settle the decimal mark.
    fn observe_marks(&mut self, needs: &Needs) {
        let mut observe = |rows: &[Record], columns: &[usize], observed| {
            for row in rows {
                if self.decimals.is_settled() {
                    return;
                }
                for text in columns.iter().filter_map(|&column| row.text(None, column)) {
                    self.decimals.observe(text, observed);
                }
            }
        };
        if !self.has_seen_sample {
            self.has_seen_sample = true;
            observe(&self.sample, &needs.numeric, Observed::AsEvidence);
        }
        observe(&self.rows[..self.n_rows], &needs.numeric, Observed::BeingRead);
        observe(&self.rows[..self.n_rows], &needs.consulted, Observed::AsEvidence);
    }
}

impl Format for Delimited {
    fn advance(&mut self, rows: usize, needs: &Needs) -> Result<()> {
        if self.has_next {
            self.rows.swap(0, self.n_rows);
        } else {
            self.has_next = self.read_row(0)?;
        }
        self.n_rows = 0;
        while self.has_next && self.n_rows < rows {
            self.n_rows += 1;
            self.has_next = self.read_row(self.n_rows)?;
        }
        self.observe_marks(needs);
        self.text.clear();
        self.starts.clear();
        for row in &self.rows[..self.n_rows] {
            let text = row.as_text();
            self.starts.push(text.map(|_| self.text.len()));
            self.text += text.unwrap_or_default();
        }
        Ok(())
    }

    fn share_read(&self) -> Option<f64> {
        self.meter.share()
    }

    fn closing_row(&self) -> Option<ClosingRow> {
        if self.has_next || self.options.no_totals {
            return None;
        }
        let last = self.rows[..self.n_rows].last()?;
        let cells = last.texts();
        let is_new = |column: usize| {
            let mut above = self
                .sample
                .iter()
                .chain(&self.rows[..self.n_rows])
                .filter(|row| row.line < last.line);
            above.all(|row| row.cell(column) != last.cell(column))
        };
        let is_total = |(column, cell): (usize, &String)| {
            let word = cell.trim().trim_end_matches(':').to_lowercase();
            TOTAL_WORDS.contains(&&*word) && is_new(column)
        };
        Some(ClosingRow {
            line: last.line,
            says_total: cells.iter().enumerate().any(is_total),
            has_empty_cells: cells
                .iter()
                .take(self.header.names.len())
                .any(|it| it.trim().is_empty()),
        })
    }

    fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if self.guessed_no_header {
            notices.push("the first row holds numbers, so it is read as data".into());
        }
        if self.n_skipped > 0 {
            let rows = counted(self.n_skipped, "empty row");
            notices.push(format!(
                "skipped {rows} of bare separators, from line {}",
                self.first_skipped
            ));
        }
        notices
    }
}

impl Table for Delimited {
    fn header(&self) -> &Header {
        &self.header
    }

    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        let mut cells = Vec::with_capacity(self.n_rows);
        for (record, start) in self.rows.iter().zip(&self.starts) {
            let Some(text) = record.text(start.map(|start| &self.text[start..]), column) else {
                let shown = Cell::Written(String::from_utf8_lossy(record.cell(column))).quoted();
                let error =
                    Error::file(format!("{shown} is not UTF-8; save the file as \"CSV UTF-8\""));
                return Err(error.at_cell(RowPlace::Line(record.line), &self.header.names[column]));
            };
            cells.push(Cell::Written(text.into()));
        }
        Ok(Series::Cells(cells))
    }

    fn locate(&self, row: usize) -> RowPlace {
        RowPlace::Line(self.rows[row].line)
    }

    fn dialect(&self) -> Dialect {
        Dialect { mark: self.decimals.mark(), is_padded: self.is_padded, null_is_none: false }
    }
}
