//! Finds a file's separator and header from its first lines and what the model expects.

use std::io::Cursor;

use treeshap_core::{Categories, Schema};

use super::records::{Record, RecordReader};
use crate::files::FileOptions;
use crate::table::names::count_found;
use crate::{DecimalMark, Error, Header, Remedy, Result};

/// The comma comes last, because it also turns up inside the numbers of files that use another.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// The most rows of titles above a header.
const MOST_TITLES: usize = 100;

pub struct FileShape {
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

pub fn find(text: &[u8], schema: &Schema, options: &FileOptions) -> Result<FileShape> {
    let separators = options.separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let occurs =
        |separator: &&u8| Some(*separator) == separators.last() || text.contains(separator);
    let mut candidates: Vec<_> = separators
        .iter()
        .filter(occurs)
        .map(|&separator| Candidate::new(text, separator))
        .collect();
    if text.trim_ascii().is_empty() {
        return Err(Error::file("the file is empty"));
    }

    // The row with the most feature names, and of those the earliest.
    let wanted = schema.names.as_deref().unwrap_or_default();
    let names = |(nth, candidate): (usize, &Candidate)| {
        let rows = candidate.sample.iter().take(MOST_TITLES).enumerate();
        rows.map(|(at, row)| (count_found(wanted, &row.texts()), std::cmp::Reverse(at), nth)).max()
    };
    let by_name = schema.names.is_some() && options.header != Some(false);
    if by_name && let Some((1.., at, nth)) = candidates.iter().enumerate().filter_map(names).max() {
        return Ok(candidates.swap_remove(nth).with_header(at.0));
    }

    let splits = candidates.iter().position(|candidate| candidate.usual_width() > 1);
    let candidate = candidates.swap_remove(splits.unwrap_or(candidates.len() - 1));
    let width = candidate.usual_width();
    let Some(first) =
        candidate.sample.iter().position(|row| !row.is_blank() && !is_title(row, width))
    else {
        let cause = "no header or data is among the first lines";
        return Err(Error::file(cause).with_remedy(Remedy::Separator));
    };
    let row = &candidate.sample[first];
    match options.header.or_else(|| is_header(&row.texts(), schema)) {
        Some(false) | None if by_name => {
            let cause = format!(
                "no header with the model's feature names, such as {:?}, is among the first lines",
                schema.name(0)
            );
            Err(Error::file(cause).with_remedy(Remedy::NoHeader))
        }
        Some(true) => Ok(candidate.with_header(first)),
        Some(false) => Ok(candidate.without_header(first, schema)),
        None => {
            let cause = format!("line {} may be a header or the first row of data", row.line);
            Err(Error::file(cause).with_remedy(Remedy::Header))
        }
    }
}

impl Candidate {
    fn new(text: &[u8], separator: u8) -> Self {
        let mut records = RecordReader::new(Cursor::new(text.to_vec()), separator);
        let mut record = Record::default();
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

    fn with_header(self, at: usize) -> FileShape {
        let header = Header::named(self.sample[at].texts());
        FileShape { separator: self.separator, header, sample: self.sample, first_data: at + 1 }
    }

    fn without_header(self, first_data: usize, schema: &Schema) -> FileShape {
        let data = &self.sample[first_data..];
        let mut width = data[0].len();
        if !schema.width.admits(width)
            && data.iter().all(|row| row.cell(width - 1).trim_ascii().is_empty())
        {
            width -= 1;
        }
        // An empty row above may be a row of missing values, which the reader must get to see.
        let empty = self.sample[..first_data].iter().rev().take_while(|row| row.is_blank()).count();
        FileShape {
            separator: self.separator,
            header: Header::absent(width),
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
    let takes_labels = |feature: usize| {
        let categories = &schema.feature(feature).categories;
        matches!(categories, Some(Categories::Labels { .. } | Categories::Hashes { .. }))
    };
    let plain = cells.iter().enumerate().filter(|&(feature, _)| !takes_labels(feature));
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
