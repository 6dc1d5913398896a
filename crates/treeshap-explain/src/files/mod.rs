//! Data files: CSV and its relatives, JSON Lines and Parquet. Each gives its rows a block at a time
//! as a [`Table`], so they are encoded exactly as tables in memory are.

mod bytes;
mod delimited;
pub(crate) mod json_lines;
mod json_object;
#[cfg(feature = "parquet")]
mod parquet;

use std::path::{Path, PathBuf};

use treeshap_core::Schema;

use self::bytes::Content;
pub(crate) use self::bytes::MAX_ROW_BYTES;
use self::delimited::Delimited;
use self::json_lines::JsonLines;
pub use self::json_object::read_json_object;
use crate::{DecimalMark, Header, Result, Table};

/// How to read a data file where its content does not settle it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileOptions {
    /// The character between cells.
    pub separator: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// Whether the first row is a header. Without one, columns go by position.
    pub header: Option<bool>,
    /// What a row of bare separators between data rows is.
    pub empty_rows: Option<EmptyRows>,
    /// Whether a last row that looks like a spreadsheet's totals is data.
    pub no_totals: bool,
    /// Whether a key that a JSON line leaves out is a missing value.
    pub sparse: bool,
}

/// What a row of bare separators is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EmptyRows {
    /// Padding.
    Skip,
    /// A row in which every value is missing.
    Missing,
}

/// An open data file, of which only the header has been read.
pub struct DataFile {
    path: PathBuf,
    pub(crate) format: Box<dyn Format>,
}

/// The columns that will be read.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    /// All of them, in increasing order.
    pub all: Vec<usize>,
    /// Those that must hold numbers.
    pub numeric: Vec<usize>,
    /// Those that are matched or filtered on, and so may hold numbers.
    pub consulted: Vec<usize>,
}

/// What a text file's last row looks like.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ClosingRow {
    pub line: u64,
    /// Whether a cell is a word such as "Total", which the rows above do not have there.
    pub says_total: bool,
    pub has_empty_cells: bool,
}

/// A file format, which is a table of the block that it read last.
pub(crate) trait Format: Table + Send {
    /// Moves on to a block of up to `rows` rows. It is empty only at the end.
    fn advance(&mut self, rows: usize, needs: &Needs) -> Result<()>;

    /// How much of the file has been read, if its size is known.
    fn share_read(&self) -> Option<f64>;

    /// The block's last row, if it ends the file and may be a spreadsheet's totals.
    fn closing_row(&self) -> Option<ClosingRow> {
        None
    }

    /// What the user should know of how the file was read.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

impl DataFile {
    /// The format is told from the content, and `-` is the standard input. `schema` tells a header
    /// from a title.
    pub(crate) fn open(path: &Path, schema: &Schema, options: &FileOptions) -> Result<Self> {
        let open = || -> Result<Box<dyn Format>> {
            Ok(match bytes::open(path)? {
                #[cfg(feature = "parquet")]
                Content::Parquet(file) => Box::new(parquet::Parquet::new(file)?),
                #[cfg(not(feature = "parquet"))]
                Content::Parquet(file) => {
                    drop(file);
                    return Err(crate::Error::file(
                        "Parquet needs this crate's feature \"parquet\"",
                    ));
                }
                Content::Text(text) if JsonLines::recognises(&text.sample) => {
                    Box::new(JsonLines::new(text, options)?)
                }
                Content::Text(text) => Box::new(Delimited::new(text, schema, options)?),
            })
        };
        let format = open().map_err(|error| error.within(describe(path)))?;
        Ok(Self { path: path.into(), format })
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its columns.
    pub fn header(&self) -> &Header {
        self.format.header()
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> String {
        describe(&self.path)
    }
}

fn describe(path: &Path) -> String {
    if bytes::is_stdin(path) { "the standard input".into() } else { path.display().to_string() }
}
