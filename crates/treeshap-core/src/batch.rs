//! The input of one call.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, s};

use crate::{Error, Monitor, Result, Width};

/// A borrowed table of rows by features, in any memory order. NaN is a missing value.
///
/// A categorical feature holds what [`Codebook`](crate::Codebook) gives for its label.
#[derive(Debug, Clone, Copy)]
pub enum Rows<'a> {
    /// Single precision.
    F32(ArrayView2<'a, f32>),
    /// Double precision.
    F64(ArrayView2<'a, f64>),
}

impl<'a> From<ArrayView2<'a, f32>> for Rows<'a> {
    fn from(rows: ArrayView2<'a, f32>) -> Self {
        Self::F32(rows)
    }
}

impl<'a> From<ArrayView2<'a, f64>> for Rows<'a> {
    fn from(rows: ArrayView2<'a, f64>) -> Self {
        Self::F64(rows)
    }
}

impl Rows<'_> {
    /// The numbers of rows and of columns.
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::F32(rows) => rows.dim(),
            Self::F64(rows) => rows.dim(),
        }
    }

    /// A copy in double precision.
    pub fn to_f64(self) -> Array2<f64> {
        match self {
            Self::F32(rows) => rows.mapv(f64::from),
            Self::F64(rows) => rows.to_owned(),
        }
    }

    /// A copy of one row in double precision.
    pub fn row(self, row: usize) -> Vec<f64> {
        self.slice(row..row + 1).to_f64().into_iter().collect()
    }

    /// A copy of some rows in double precision.
    pub fn select(self, picked: &[usize]) -> Array2<f64> {
        let shape = (picked.len(), self.dim().1);
        match self {
            Self::F32(rows) => Array2::from_shape_fn(shape, |(at, j)| rows[[picked[at], j]].into()),
            Self::F64(rows) => Array2::from_shape_fn(shape, |(at, j)| rows[[picked[at], j]]),
        }
    }

    /// Some consecutive rows.
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::F32(rows) => Self::F32(rows.slice_move(s![range, ..])),
            Self::F64(rows) => Self::F64(rows.slice_move(s![range, ..])),
        }
    }

    pub(crate) fn check_width(&self, what: &'static str, expected: Width) -> Result<()> {
        let (_, found) = self.dim();
        if expected.admits(found) { Ok(()) } else { Err(Error::Width { what, expected, found }) }
    }
}

/// Rows to explain, with whatever an explainer needs for each of them.
///
/// A view of `f32` or `f64` converts into a batch by itself.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    /// The rows to explain.
    pub rows: Rows<'a>,
    /// One reference for each row, for [`Background::paired`](crate::Background::paired).
    pub references: Option<Rows<'a>>,
    /// One label for each row, for [`Scale::Loss`](crate::Scale::Loss).
    pub labels: Option<ArrayView1<'a, f64>>,
    /// Rows by outputs: each row's offset on the raw scale, as XGBoost's `base_margin`, LightGBM's
    /// `init_score` or CatBoost's `baseline`. It goes into the row's base value.
    pub offsets: Option<ArrayView2<'a, f64>>,
    /// One key for each row, for an explainer whose background is matched to the rows.
    pub keys: Option<&'a [String]>,
    /// What watches the call.
    pub monitor: Option<&'a Monitor>,
}

impl<'a, R: Into<Rows<'a>>> From<R> for Batch<'a> {
    fn from(rows: R) -> Self {
        Self {
            rows: rows.into(),
            references: None,
            labels: None,
            offsets: None,
            keys: None,
            monitor: None,
        }
    }
}

impl<'a> Batch<'a> {
    /// Row `i` of `rows`, to be compared with row `i` of `references`.
    pub fn paired(rows: impl Into<Rows<'a>>, references: impl Into<Rows<'a>>) -> Self {
        Self::from(rows).with_references(references)
    }

    /// The same rows, each with its own reference.
    pub fn with_references(self, references: impl Into<Rows<'a>>) -> Self {
        Self { references: Some(references.into()), ..self }
    }

    /// The same batch with a shorter lifetime, which array views do not take on by themselves.
    pub fn reborrow<'b>(self) -> Batch<'b>
    where
        'a: 'b,
    {
        let shorten = |rows| match rows {
            Rows::F32(rows) => Rows::F32(rows.reborrow()),
            Rows::F64(rows) => Rows::F64(rows.reborrow()),
        };
        let references = self.references.map(shorten);
        let labels = self.labels.map(ArrayView1::reborrow);
        Batch {
            rows: shorten(self.rows),
            references,
            labels,
            offsets: self.offsets.map(ArrayView2::reborrow),
            keys: self.keys,
            monitor: self.monitor,
        }
    }

    /// The same rows with their labels.
    pub fn with_labels(self, labels: ArrayView1<'a, f64>) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// The same rows with their offsets.
    pub fn with_offsets(self, offsets: ArrayView2<'a, f64>) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// The same rows with their keys.
    pub fn with_keys(self, keys: &'a [String]) -> Self {
        Self { keys: Some(keys), ..self }
    }

    /// The same batch, for a call that another thread can follow and stop.
    pub fn watched_by<'b>(self, monitor: &'b Monitor) -> Batch<'b>
    where
        'a: 'b,
    {
        Batch { monitor: Some(monitor), ..self.reborrow() }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.rows.dim().0
    }

    /// Some consecutive rows, with all that goes with them.
    pub fn slice(self, range: Range<usize>) -> Self {
        Self {
            rows: self.rows.slice(range.clone()),
            references: self.references.map(|references| references.slice(range.clone())),
            labels: self.labels.map(|labels| labels.slice_move(s![range.clone()])),
            offsets: self.offsets.map(|offsets| offsets.slice_move(s![range.clone(), ..])),
            keys: self.keys.map(|keys| &keys[range]),
            monitor: self.monitor,
        }
    }
}
