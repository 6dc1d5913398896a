//! Some consecutive rows of a table, ready for the model.

use std::collections::BTreeMap;

use treeshap_core::ndarray::Array2;
use treeshap_core::{Batch, Schema};

/// A cell that is carried through to the output.
#[derive(Debug, Clone, PartialEq)]
pub enum Id {
    Null,
    Integer(i64),
    Text(String),
}

#[derive(Debug, Default)]
pub struct Chunk {
    /// The number of its first row among the table's data rows.
    pub first_row: usize,
    /// Rows by features.
    pub values: Array2<f64>,
    /// Each row's own reference, if the background is paired.
    pub references: Option<Array2<f64>>,
    /// Rows by carried columns.
    pub ids: Vec<Id>,
    /// Rows by [`Extras::numbers`](super::Extras::numbers).
    pub numbers: Array2<f64>,
    /// The text of each value of a feature whose model stores only hashes.
    pub spellings: BTreeMap<(usize, u64), String>,
    /// How much of the file has been read by its end, if that is known.
    pub share_read: Option<f64>,
}

impl Chunk {
    pub fn n_rows(&self) -> usize {
        self.values.nrows()
    }

    pub fn batch(&self) -> Batch<'_> {
        let references = self.references.as_ref().map(|references| references.view().into());
        Batch { rows: self.values.view().into(), references, labels: None }
    }

    pub fn ids(&self, row: usize) -> &[Id] {
        let width = self.ids.len() / self.n_rows();
        &self.ids[row * width..][..width]
    }

    /// A feature's value as a person would write it.
    pub fn describe(&self, schema: &Schema, row: usize, feature: usize) -> String {
        let value = self.values[[row, feature]];
        let spelling = self.spellings.get(&(feature, value.to_bits()));
        spelling.cloned().unwrap_or_else(|| schema.describe(feature, value))
    }

    /// Makes a library's error count rows from the start of the table.
    pub fn locate(&self, error: treeshap_core::Error) -> treeshap_core::Error {
        error.counted_from(self.first_row)
    }
}
