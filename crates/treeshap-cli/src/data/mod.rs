//! Reads users' tables into chunks of numbers for the model.
//!
//! Each file format is a [`Source`] of cells. One [`Encoder`] turns the cells of all of them into
//! numbers, so they agree on what a label, a missing value and a bad cell are.

mod bytes;
mod chunk;
mod delimited;
mod encoder;
mod filter;
mod json_lines;
mod json_object;
mod layout;
mod parquet;
mod stream;
mod table;

use anyhow::Result;
use clap::ValueEnum;
use treeshap_core::DecimalMark;

pub use self::chunk::{Chunk, Id};
use self::encoder::Encoder;
pub use self::filter::Filter;
pub use self::json_object::read_json_object;
pub use self::layout::Extras;
pub use self::stream::Stream;
pub use self::table::Table;

/// How to read data files where their content does not settle it.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Data files")]
pub struct DataOptions {
    /// The character between cells, or "tab" [default: found from the header]
    #[arg(long, value_name = "CHAR", value_parser = parse_separator)]
    separator: Option<u8>,
    /// The decimal mark [default: found from the numbers]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Whether the first row is a header; without one, columns go by position
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    header: Option<bool>,
    /// What a row of bare separators between data rows is
    #[arg(long, value_name = "WHAT")]
    empty_rows: Option<EmptyRows>,
    /// A key that a JSON line leaves out is a missing value
    #[arg(long)]
    sparse: bool,
    /// Category cells hold the model's codes, not its labels
    #[arg(long)]
    codes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Decimal {
    Point,
    Comma,
}

impl From<Decimal> for DecimalMark {
    fn from(decimal: Decimal) -> Self {
        match decimal {
            Decimal::Point => Self::Point,
            Decimal::Comma => Self::Comma,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum EmptyRows {
    /// Padding
    Skip,
    /// A row in which every value is missing
    Missing,
}

fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or \"tab\""),
    }
}

/// A file format.
trait Source: Send {
    /// The columns' names, or numbers if the file has none.
    fn header(&self) -> &layout::Header;

    /// Gives the cells of up to `rows` more rows to `encoder`. Giving none means the end.
    fn read(&mut self, rows: usize, encoder: &mut Encoder) -> Result<()>;

    /// How much of the file has been read, if its size is known.
    fn share_read(&self) -> Option<f64>;

    /// How the file writes numbers, as far as it has been read.
    fn decimal_mark(&self) -> DecimalMark {
        DecimalMark::Point
    }

    /// What the user should know of how the file was read.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Says which cell a message is about.
fn describe_cell(place: impl std::fmt::Display, column: &str, text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!(
        "{place}, column {column:?}: {shown:?}{}",
        if shown.len() < text.len() { "..." } else { "" }
    )
}
