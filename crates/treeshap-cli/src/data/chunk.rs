//! Some consecutive rows of a table, ready for the model.

use std::collections::BTreeMap;

use treeshap_audit::Setup;
use treeshap_core::ndarray::{Array2, Axis};
use treeshap_core::{Batch, Reference, Scale, Schema};

/// A cell that is carried through to the output.
#[derive(Debug, Clone, PartialEq)]
pub enum Id {
    Null,
    Integer(i64),
    Text(String),
}

impl Id {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Integer(id) => id.to_string().into(),
            Self::Text(id) => id.into(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Chunk {
    /// The number of its first row among the table's data rows.
    pub first_row: usize,
    /// Rows by features.
    pub values: Array2<f64>,
    /// Each row's own reference, if the background is paired.
    pub references: Option<Array2<f64>>,
    /// Rows by carried and then consulted columns.
    pub ids: Vec<Id>,
    /// Rows by [`Extras::numbers`](super::Extras::numbers).
    pub numbers: Array2<f64>,
    /// For each of [`Extras::keys`](super::Extras::keys), the key of each row.
    pub keys: BTreeMap<Vec<String>, Vec<String>>,
    /// The text of each value of a feature whose model stores only hashes.
    pub spellings: BTreeMap<(usize, u64), String>,
    /// How much of the file has been read by its end, if that is known.
    pub share_read: Option<f64>,
}

impl Chunk {
    pub fn n_rows(&self) -> usize {
        self.values.nrows()
    }

    /// The rows with all that `setup` needs of them. Labels are the first column of numbers.
    pub fn batch(&self, setup: &Setup) -> Batch<'_> {
        let references =
            self.references.as_ref().filter(|_| setup.reference() == Reference::Paired);
        Batch {
            references: references.map(|references| references.view().into()),
            labels: self
                .numbers
                .columns()
                .into_iter()
                .next()
                .filter(|_| setup.scale == Scale::Loss),
            keys: setup
                .matching
                .as_ref()
                .and_then(|matching| self.keys.get(matching.columns()))
                .map(Vec::as_slice),
            ..self.values.view().into()
        }
    }

    /// Some of the rows, numbered from the first of them.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |table: &Array2<f64>| table.select(Axis(0), rows);
        let pick_keys = |keys: &[String]| rows.iter().map(|&row| keys[row].clone()).collect();
        Self {
            first_row: self.first_row + rows.first().unwrap_or(&0),
            values: pick(&self.values),
            references: self.references.as_ref().map(pick),
            ids: rows.iter().flat_map(|&row| self.ids(row)).cloned().collect(),
            numbers: pick(&self.numbers),
            keys: self
                .keys
                .iter()
                .map(|(columns, keys)| (columns.clone(), pick_keys(keys)))
                .collect(),
            spellings: self.spellings.clone(),
            share_read: self.share_read,
        }
    }

    pub fn ids(&self, row: usize) -> &[Id] {
        let width = self.ids.len() / self.n_rows();
        &self.ids[row * width..][..width]
    }

    /// A feature's value as a person would write it.
    pub fn describe(&self, schema: &Schema, row: usize, feature: usize) -> String {
        let value = self.values[[row, feature]];
        match self.spellings.get(&(feature, value.to_bits())) {
            Some(spelling) => spelling.clone(),
            None if schema.feature(feature).categories.is_some() => schema.describe(feature, value),
            None => treeshap_plot::short_number(value),
        }
    }

    /// Makes a library's error count rows from the start of the table.
    pub fn locate<T>(
        &self,
        result: Result<T, impl Into<treeshap_audit::Error>>,
    ) -> anyhow::Result<T> {
        Ok(result.map_err(|error| error.into().counted_from(self.first_row))?)
    }
}
