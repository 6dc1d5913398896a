//! Finds a file's separator and header from its first lines and what the model expects.

use std::io::Cursor;

use anyhow::{Result, bail};
use treeshap_core::{DecimalMark, Schema};

use super::records::{Record, Records};
use crate::data::DataOptions;
use crate::data::layout::Header;

/// The comma comes last, because it also turns up inside the numbers of files that use another.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// The most rows of titles above a header.
const MOST_TITLES: usize = 100;

pub struct Dialect {
    pub separator: u8,
    pub header: Header,
    pub sample: Vec<Record>,
    /// How many of the sample's records come before the data.
    pub first_data: usize,
}

struct Candidate {
    separator: u8,
    sample: Vec<Record>,
}

pub fn find(text: &[u8], schema: &Schema, options: &DataOptions) -> Result<Dialect> {
    let separators = options.separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let occurs =
        |separator: &&u8| Some(*separator) == separators.last() || text.contains(separator);
    let mut candidates: Vec<_> = separators
        .iter()
        .filter(occurs)
        .map(|&separator| Candidate::new(text, separator))
        .collect();
    if text.trim_ascii().is_empty() {
        bail!("the file is empty");
    }

    // The row with the most feature names, and of those the earliest.
    let names = |(nth, candidate): (usize, &Candidate)| {
        let rows = candidate.sample.iter().take(MOST_TITLES).enumerate();
        rows.map(|(at, row)| (schema.count_names(&row.texts()), std::cmp::Reverse(at), nth)).max()
    };
    let by_name = schema.names.is_some() && options.header != Some(false);
    if let Some((1.., at, nth)) =
        candidates.iter().enumerate().filter(|_| by_name).filter_map(names).max()
    {
        return Ok(candidates.swap_remove(nth).with_header(at.0));
    }

    let splits = candidates.iter().position(|candidate| candidate.usual_width() > 1);
    let candidate = candidates.swap_remove(splits.unwrap_or(candidates.len() - 1));
    let width = candidate.usual_width();
    let Some(first) =
        candidate.sample.iter().position(|row| !row.is_blank() && !is_title(row, width))
    else {
        bail!(
            "no header or data is among the first lines; check the separator, or give it with --separator"
        );
    };
    let row = &candidate.sample[first];
    match options.header.or_else(|| is_header(&row.texts(), schema)) {
        Some(false) | None if by_name => bail!(
            "no header with the model's feature names, such as {:?}, is among the first lines; to take the \
             columns by position, pass --header no",
            schema.name(0)
        ),
        Some(true) => Ok(candidate.with_header(first)),
        Some(false) => Ok(candidate.without_header(first, schema)),
        None => bail!(
            "line {} may be a header or the first row of data; say which with --header yes or --header no",
            row.line
        ),
    }
}

impl Candidate {
    fn new(text: &[u8], separator: u8) -> Self {
        let (mut records, mut record) =
            (Records::new(Cursor::new(text.to_vec()), separator), Record::default());
        // The sample may end inside a quote; the real read reports any true fault.
        let sample = std::iter::from_fn(|| records.read(&mut record).ok()?.then(|| record.clone()))
            .collect();
        Self { separator, sample }
    }

    /// The median number of cells, which titles do not sway.
    fn usual_width(&self) -> usize {
        let rows = self.sample.iter().filter(|row| !row.is_blank());
        let mut widths: Vec<usize> =
            rows.skip_while(|row| is_title(row, 2)).map(Record::len).collect();
        widths.sort_unstable();
        widths.get(widths.len() / 2).copied().unwrap_or(1)
    }

    fn with_header(self, at: usize) -> Dialect {
        let header = Header::named(self.sample[at].texts());
        Dialect { separator: self.separator, header, sample: self.sample, first_data: at + 1 }
    }

    fn without_header(self, first_data: usize, schema: &Schema) -> Dialect {
        let (mut width, data) = (self.sample[first_data].len(), &self.sample[first_data..]);
        if !schema.width.admits(width)
            && data.iter().all(|row| row.cell(width - 1).trim_ascii().is_empty())
        {
            width -= 1;
        }
        // An empty row above may be a row of missing values, which the reader must get to see.
        let empty = self.sample[..first_data].iter().rev().take_while(|row| row.is_blank()).count();
        Dialect {
            separator: self.separator,
            header: Header::numbered(width),
            sample: self.sample,
            first_data: first_data - empty,
        }
    }
}

fn number(text: &str) -> Option<f64> {
    DecimalMark::Point.parse(text).or_else(|| DecimalMark::Comma.parse(text))
}

/// A title starts with words, and leaves at least half of the usual cells empty.
fn is_title(row: &Record, usual_width: usize) -> bool {
    let cells = row.texts();
    let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
    2 * filled <= usual_width && number(&cells[0]).is_none()
}

/// Whether the first row is a header, if its cells settle that.
fn is_header(cells: &[String], schema: &Schema) -> Option<bool> {
    let plain = cells
        .iter()
        .enumerate()
        .filter(|&(feature, _)| !schema.cell_reader(feature).takes_labels());
    let cells: Vec<&str> =
        plain.map(|(_, cell)| cell.trim()).filter(|cell| !cell.is_empty()).collect();
    let numbers: Vec<f64> = cells.iter().filter_map(|cell| number(cell)).collect();
    // pandas heads unnamed columns 0, 1, 2, and instruments head theirs with rising wavelengths.
    let whole = cells.iter().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()));
    let distinct = cells.iter().collect::<std::collections::HashSet<_>>().len() == cells.len();
    let may_be_names = (whole && distinct) || numbers.is_sorted_by(|a, b| 0.0 <= *a && a < b);
    match numbers.len() {
        count if count == cells.len() => (!may_be_names).then_some(false),
        count => (2 * count < cells.len()).then_some(true),
    }
}
