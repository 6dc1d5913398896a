//! Reads a file a chunk at a time, in constant memory.

use std::sync::Arc;

use treeshap_core::Input;

use super::identity::Identities;
use super::tally::Tally;
use super::totals::Totals;
use super::{Cases, Encoder, Layout, Mention, Side};
use crate::files::Needs;
use crate::{DataFile, Error, Result, counted};

/// Few enough that a block's text stays in cache while it is read column by column.
const BLOCK_CELLS: usize = 1 << 14;

/// One file, matched to a model.
pub(crate) struct FileReader {
    file: DataFile,
    encoder: Arc<Encoder>,
    layout: Arc<Layout>,
    needs: Needs,
    /// The features that are not labels.
    numeric: Vec<usize>,
    tally: Tally,
    totals: Totals,
    rows_read: usize,
}

impl FileReader {
    pub fn new(file: DataFile, encoder: Arc<Encoder>, side: Side) -> Result<Self> {
        let layout =
            encoder.layout(file.header(), side).map_err(|error| error.within(file.name()))?;
        let schema = encoder.taught_model().schema();
        let column = |&feature: &usize| layout.column_read(schema, feature);
        let read: Vec<usize> =
            (0..layout.features.len()).filter(|at| column(at).is_some()).collect();
        let numeric: Vec<usize> =
            read.iter().copied().filter(|&at| !encoder.takes_labels(Input(at))).collect();
        let numbers = [&layout.numbers[..], &layout.offsets, layout.weights.as_slice()].concat();
        let consulted: Vec<usize> =
            layout.consulted.iter().map(|&(_, column)| column).chain(layout.label).collect();
        let mut all = [&layout.ids[..], &numbers, &consulted].concat();
        all.extend(read.iter().filter_map(column));
        all.sort_unstable();
        all.dedup();
        let numeric_columns = numeric.iter().filter_map(column).chain(numbers).collect();
        Ok(Self {
            needs: Needs { all, numeric: numeric_columns, consulted },
            file,
            encoder,
            layout,
            numeric,
            tally: Tally::default(),
            totals: Totals::default(),
            rows_read: 0,
        })
    }

    /// Up to `rows` more rows; fewer only at the end.
    pub fn read(&mut self, rows: usize) -> Result<Cases> {
        let first_row = self.rows_read;
        let block_rows = (BLOCK_CELLS / self.needs.all.len().max(1)).clamp(16, 1024);
        let mut blocks = Vec::new();
        loop {
            let wanted = block_rows.min(rows - (self.rows_read - first_row));
            let block = self.read_block(wanted).map_err(|error| error.within(self.file.name()))?;
            let is_end = block.n_rows() == 0;
            if !is_end || blocks.is_empty() {
                blocks.push(block);
            }
            if is_end || self.rows_read - first_row == rows {
                return Ok(Cases { first_row, ..Cases::join(blocks)? });
            }
        }
    }

    fn read_block(&mut self, rows: usize) -> Result<Cases> {
        self.file.format.advance(rows, &self.needs)?;
        let table = &*self.file.format;
        let features = self.encoder.fetch_features(table, &self.layout)?;
        if self.rows_read == 0
            && let Some(placed) = self.encoder.placed_by(table, &features, &self.layout)?
        {
            self.encoder = placed;
        }
        let block = self.encoder.encode(table, &features, &self.layout, &mut self.tally)?;
        if self.layout.header.is_written {
            self.totals.add(block.values()?.view(), &self.numeric, table.closing_row())?;
        }
        self.rows_read += block.n_rows();
        Ok(block)
    }

    /// All the rows, with the file's notices.
    pub fn read_all(mut self) -> Result<Cases> {
        let mut cases = self.read(usize::MAX)?;
        Arc::make_mut(&mut cases.carried).notices = self.notices();
        Ok(cases)
    }

    pub fn notices(&self) -> Vec<String> {
        let own = [
            self.layout.notices.clone(),
            self.file.format.notices(),
            self.tally.of_unseen_labels(),
        ];
        let named =
            own.into_iter().flatten().map(|notice| format!("{}: {notice}", self.file.name()));
        named.chain(self.encoder.notices_of_codes(&self.tally, Mention::Once)).collect()
    }
}

/// The chunks of a file, each with its paired references if there are any.
///
/// There is always a first chunk, even if it is empty, so that findings can tell their fields.
pub struct Stream {
    rows: FileReader,
    references: Option<FileReader>,
    identities: Identities,
    chunk_rows: usize,
    limit: usize,
    has_started: bool,
    was_cut_short: bool,
}

impl Stream {
    pub(crate) fn new(rows: FileReader, references: Option<FileReader>) -> Self {
        let stream = Self {
            rows,
            references,
            identities: Identities::default(),
            chunk_rows: 1,
            limit: usize::MAX,
            has_started: false,
            was_cut_short: false,
        };
        stream.sized_for(1)
    }

    /// Chunks that suit findings of about this many numbers a row. They never depend on the number
    /// of threads, so neither do results.
    pub fn sized_for(self, numbers_per_row: usize) -> Self {
        let numbers = numbers_per_row.max(self.rows.layout.features.len()).max(1);
        let rows = ((1 << 20) / numbers).clamp(1, 8192);
        Self { chunk_rows: if rows > 64 { rows / 64 * 64 } else { rows }, ..self }
    }

    /// Chunks of at least this many rows, for work that has a cost for each chunk.
    pub fn at_least(self, rows: usize) -> Self {
        Self { chunk_rows: self.chunk_rows.max(rows), ..self }
    }

    /// Only the first rows.
    pub fn stopping_after(self, rows: usize) -> Self {
        Self { limit: rows, ..self }
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.rows.layout
    }

    /// Whether rows were left unread because of [`Stream::stopping_after`].
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    /// How much of the file has been read, if its size is known.
    pub fn share_read(&self) -> Option<f64> {
        self.rows.file.format.share_read()
    }

    /// What the user should know of how the rows so far were read.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.rows.notices();
        notices.extend(self.references.iter().flat_map(FileReader::notices));
        notices.extend(self.identities.notice());
        if self.rows.rows_read == 0 {
            notices.push(format!("{} has no data rows", self.rows.file.name()));
        }
        notices
    }

    fn read(&mut self) -> Result<Option<Cases>> {
        let wanted = self.chunk_rows.min(self.limit.saturating_sub(self.rows.rows_read));
        if wanted == 0 {
            self.was_cut_short = self.rows.read(1)?.n_rows() > 0;
            return Ok(None);
        }
        let mut chunk = self.rows.read(wanted)?;
        if let Some(reader) = &mut self.references {
            let references = reader.read(wanted)?;
            check_lengths(&self.rows, reader)?;
            self.identities.add_ids(&chunk, &references);
            // A preview is all that its reader will see, so it is checked as if it were the whole.
            self.identities
                .check_ids(chunk.n_rows() < wanted || self.rows.rows_read == self.limit)?;
            chunk = chunk.with_references(&references)?;
        }
        let is_first = !self.has_started;
        self.has_started = true;
        Ok((is_first || chunk.n_rows() > 0).then_some(chunk))
    }
}

impl Iterator for Stream {
    type Item = Result<Cases>;

    fn next(&mut self) -> Option<Result<Cases>> {
        self.read().transpose()
    }
}

fn check_lengths(rows: &FileReader, references: &FileReader) -> Result<()> {
    if rows.rows_read == references.rows_read {
        return Ok(());
    }
    let mut files = [rows, references];
    files.sort_by_key(|file| file.rows_read);
    let [short, long] = files;
    Err(Error::rows(format!(
        "{} ends after {} but {} goes on; paired files need the same number of rows",
        short.file.name(),
        counted(short.rows_read, "row"),
        long.file.name()
    )))
}
