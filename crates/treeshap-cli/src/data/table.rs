//! One data file, matched to a model.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use treeshap_audit::Matching;
use treeshap_core::ndarray::Array2;
use treeshap_core::{Background, DecimalMark, Schema};

use super::bytes::{self, Content};
use super::delimited::Delimited;
use super::json_lines::JsonLines;
use super::layout::Layout;
use super::parquet::Parquet;
use super::{Chunk, DataOptions, Encoder, Extras, Id, Source, describe_cell};
use crate::terminal::{counted, notice};

/// One file, matched to a model.
pub struct Table {
    pub(super) name: String,
    source: Box<dyn Source>,
    layout: Layout,
    extras: Extras,
    encoder: Encoder,
    model_has_names: bool,
    /// The model's names, or else the file's, or else `f0`, `f1` and so on.
    pub feature_names: Vec<String>,
    pub(super) rows_read: usize,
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
        let encoder = Encoder::new(schema, &layout, extras.classes.as_deref(), options.codes)?;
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
            extras: extras.clone(),
            encoder,
            model_has_names: schema.names.is_some(),
            feature_names,
            rows_read: 0,
        })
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
    pub(super) fn read(&mut self, rows: usize) -> Result<Chunk> {
        self.source.read(rows, &mut self.encoder).with_context(|| self.name.clone())?;
        let mut chunk =
            Chunk { share_read: self.source.share_read(), ..self.encoder.take(self.rows_read) };
        self.rows_read += chunk.n_rows();
        let (mut first, mark) = (self.layout.ids.len(), self.source.decimal_mark());
        for columns in &self.extras.keys {
            let plain = |id: &Id| match id.text() {
                text if mark == DecimalMark::Comma && mark.parse(&text).is_some() => {
                    text.replace(',', ".")
                }
                text => text.into_owned(),
            };
            let key = |row| {
                treeshap_audit::match_key(
                    chunk.ids(row)[first..][..columns.len()].iter().map(plain),
                )
            };
            let keys = (0..chunk.n_rows()).map(key).collect();
            chunk.keys.insert(columns.clone(), keys);
            first += columns.len();
        }
        Ok(chunk)
    }

    /// The rows that pass the filter, with their weights if it has a column of numbers, and keys.
    pub fn read_background(mut self) -> Result<(Background, Option<Matching>)> {
        let (mut cells, mut weights, mut keys, mut n_rows) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        loop {
            let mut chunk = self.read(((1 << 20) / self.feature_names.len().max(1)).max(1))?;
            if chunk.n_rows() == 0 {
                break;
            }
            if !self.extras.filter.0.is_empty() {
                chunk = chunk.select(&self.passing(&chunk)?);
            }
            n_rows += chunk.n_rows();
            cells.extend(&chunk.values);
            weights.extend(&chunk.numbers);
            keys.extend(chunk.keys.into_values().flatten());
        }
        self.notices().iter().for_each(notice);
        if n_rows == self.rows_read && n_rows > 0 && !self.extras.filter.0.is_empty() {
            notice(format!("every row of {} has {}", self.name, self.extras.filter));
        }
        if n_rows == 0 && self.rows_read > 0 {
            bail!(
                "none of the {} of {} has {}",
                counted(self.rows_read, "row"),
                self.name,
                self.extras.filter
            );
        }
        let rows = Array2::<f64>::from_shape_vec((n_rows, self.feature_names.len()), cells)?;
        let background = if weights.is_empty() {
            Background::new(rows.view())
        } else {
            Background::weighted(rows.view(), &weights)
        };
        Ok((
            background.context(self.name)?,
            self.extras.keys.pop().map(|columns| Matching::new(columns, keys)),
        ))
    }

    fn passing(&self, chunk: &Chunk) -> Result<Vec<usize>> {
        let (conditions, mark) = (&self.extras.filter.0, self.source.decimal_mark());
        let mut rows = Vec::new();
        for row in 0..chunk.n_rows() {
            let mut passes = true;
            for (condition, cell) in
                conditions.iter().rev().zip(chunk.ids(row).iter().rev().map(Id::text))
            {
                let describe = || {
                    describe_cell(
                        format_args!("{}: row {}", self.name, chunk.first_row + row),
                        &condition.column,
                        &cell,
                    )
                };
                passes &= condition
                    .holds(cell.trim(), mark)
                    .map_err(|fault| anyhow!("{} {fault}", describe()))?;
            }
            rows.extend(passes.then_some(row));
        }
        Ok(rows)
    }

    pub(super) fn notices(&self) -> Vec<String> {
        let nameless = self.layout.nameless.iter().map(|column| {
            format!("column {} has no name, so it is not read as a feature", column + 1)
        });
        let notices = nameless
            .chain(self.source.notices())
            .chain(self.encoder.notices(&self.source.header().names));
        notices.map(|notice| format!("{}: {notice}", self.name)).collect()
    }
}
