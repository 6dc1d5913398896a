//! Tables as commands use them: one file, or rows with their paired references.

use std::path::Path;

use anyhow::{Context, Result, bail};
use treeshap_core::Schema;

use super::bytes::{self, Content};
use super::delimited::Delimited;
use super::json_lines::JsonLines;
use super::layout::Layout;
use super::parquet::Parquet;
use super::{Chunk, DataOptions, Encoder, Extras, Source};
use crate::terminal::{counted, notice};

/// One file, matched to a model.
pub struct Table {
    name: String,
    source: Box<dyn Source>,
    layout: Layout,
    encoder: Encoder,
    model_has_names: bool,
    /// The model's names, or else the file's, or else `f0`, `f1` and so on.
    pub feature_names: Vec<String>,
    rows_read: usize,
}

impl Table {
    pub fn open(
        path: &Path,
        schema: &Schema,
        options: &DataOptions,
        extras: &Extras,
    ) -> Result<Self> {
        let name = if bytes::is_stdin(path) {
            "the standard input".into()
        } else {
            path.display().to_string()
        };
        Self::open_unnamed(path, schema, options, extras, name.clone()).context(name)
    }

    fn open_unnamed(
        path: &Path,
        schema: &Schema,
        options: &DataOptions,
        extras: &Extras,
        name: String,
    ) -> Result<Self> {
        let source: Box<dyn Source> = match bytes::open(path)? {
            Content::Parquet(file) => Box::new(Parquet::new(file)?),
            Content::Text(text) if JsonLines::recognises(&text.sample) => {
                Box::new(JsonLines::new(text, options)?)
            }
            Content::Text(text) => Box::new(Delimited::new(text, schema, options)?),
        };
        let header = source.header();
        let layout = Layout::new(schema, header, extras)?;
        let encoder = Encoder::new(schema, &layout, options.codes)?;
        let from_file = schema.names.is_none() && header.is_present;
        let feature_name = |(feature, &column): (usize, &usize)| match from_file {
            true => header.names[column].trim().to_owned(),
            false => schema.name(feature).into_owned(),
        };
        let feature_names: Vec<String> =
            layout.features.iter().enumerate().map(feature_name).collect();
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = feature_names.iter().find(|&name| !seen.insert(name)) {
            bail!(
                "two columns are named {twice:?}, so their results could not be told apart; rename one"
            );
        }
        Ok(Self {
            name,
            source,
            layout,
            encoder,
            model_has_names: schema.names.is_some(),
            feature_names,
            rows_read: 0,
        })
    }

    /// The model's schema under this table's names, for finding the features that options name.
    pub fn named_schema(&self, schema: &Schema) -> Schema {
        let width = treeshap_core::Width::Exactly(self.feature_names.len());
        Schema { width, names: Some(self.feature_names.clone().into()), ..schema.clone() }
    }

    /// Each carried column's name, and whether the file types it as integers.
    pub fn id_columns(&self) -> Vec<(String, bool)> {
        let header = self.source.header();
        self.layout
            .ids
            .iter()
            .map(|column| (header.names[*column].trim().into(), header.integers.contains(column)))
            .collect()
    }

    /// Columns that go by position must mean the same in both files.
    pub fn check_same_columns(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (&self.feature_names, &other.feature_names);
        let both_named = self.source.header().is_present && other.source.header().is_present;
        let differs = |(a, b): &(&String, &String)| {
            both_named && !self.model_has_names && a.to_lowercase() != b.to_lowercase()
        };
        let difference = match ours.iter().zip(theirs).find(differs) {
            Some((a, b)) => format!("the column {a:?} where {} has {b:?}", other.name),
            None if ours.len() != theirs.len() => format!(
                "{} where {} has {}",
                counted(ours.len(), "column"),
                other.name,
                theirs.len()
            ),
            None => return Ok(()),
        };
        bail!(
            "{} has {difference}; the model has no feature names, so both need the same header",
            self.name
        )
    }

    /// Up to `rows` more rows; fewer only at the end.
    fn read(&mut self, rows: usize) -> Result<Chunk> {
        self.source.read(rows, &mut self.encoder).with_context(|| self.name.clone())?;
        let chunk =
            Chunk { share_read: self.source.share_read(), ..self.encoder.take(self.rows_read) };
        self.rows_read += chunk.n_rows();
        Ok(chunk)
    }

    pub fn read_all(mut self) -> Result<Chunk> {
        let chunk = self.read(usize::MAX)?;
        self.notices().iter().for_each(notice);
        Ok(chunk)
    }

    fn notices(&self) -> Vec<String> {
        let nameless = self.layout.nameless.iter().map(|column| {
            format!("column {} has no name, so it is not read as a feature", column + 1)
        });
        let notices = nameless
            .chain(self.source.notices())
            .chain(self.encoder.notices(&self.source.header().names));
        notices.map(|notice| format!("{}: {notice}", self.name)).collect()
    }
}

/// The chunks of a table, each with its paired references if there are any.
pub struct Stream {
    pub rows: Table,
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
