//! The one way from any table to the model's numbers.
//!
//! A `Layout` says which columns are what, a `FeatureReader` reads each feature's cells, and the
//! [`Encoder`] puts them together as [`Cases`].

mod cases;
mod column;
mod encoder;
mod identity;
mod layout;
pub(crate) mod placement;
mod reader;
mod stream;
mod tally;
mod totals;
mod values;

use std::sync::Arc;

use treeshap_core::Rows;
use treeshap_core::ndarray::ArrayView2;

pub use self::cases::{Cases, Id};
pub(crate) use self::encoder::{Encoder, Mention, encode_alike};
pub use self::identity::check_order;
pub(crate) use self::layout::{FeatureTitles, Layout, Side, needs_columns};
pub(crate) use self::stream::FileReader;
pub use self::stream::Stream;
pub use self::values::Sparse;
pub(crate) use self::values::{Values, holds_zeros};
use crate::{DataFile, Frame, Result, Table};

/// Rows, in any of the forms that an explainer reads. Each converts by itself.
pub enum Data<'a> {
    /// Typed columns.
    Table(&'a dyn Table),
    /// One JSON object, or an array of them; see [`Frame::of_json`].
    Json(&'a serde_json::Value),
    /// The model's own numbers by position, with codes for categories.
    Numbers(Rows<'a>),
    /// The same as a sparse matrix.
    Sparse(Sparse),
    /// A whole file.
    File(DataFile),
    /// Rows that an explainer of the same model has already read.
    Cases(Box<Cases>),
}

impl Encoder {
    /// Reads rows in any form.
    pub fn read(self: &Arc<Self>, data: Data<'_>, side: Side) -> Result<Cases> {
        match data {
            Data::Table(table) => self.of_table(table, side, Mention::Once),
            Data::Json(json) => self.of_table(&Frame::of_json(json)?, side, Mention::Once),
            Data::Numbers(rows) => self.of_numbers(rows),
            Data::Sparse(matrix) => Ok(self.of_sparse(matrix)),
            Data::File(file) => FileReader::new(file, self.clone(), side)?.read_all(),
            Data::Cases(cases) => self.check_same_reading(&cases).map(|()| *cases),
        }
    }
}

impl<'a> From<&'a Frame<'_>> for Data<'a> {
    fn from(frame: &'a Frame<'_>) -> Self {
        Self::Table(frame)
    }
}

impl<'a> From<&'a serde_json::Value> for Data<'a> {
    fn from(json: &'a serde_json::Value) -> Self {
        Self::Json(json)
    }
}

impl<'a> From<ArrayView2<'a, f64>> for Data<'a> {
    fn from(rows: ArrayView2<'a, f64>) -> Self {
        Self::Numbers(rows.into())
    }
}

impl<'a> From<ArrayView2<'a, f32>> for Data<'a> {
    fn from(rows: ArrayView2<'a, f32>) -> Self {
        Self::Numbers(rows.into())
    }
}

impl From<DataFile> for Data<'_> {
    fn from(file: DataFile) -> Self {
        Self::File(file)
    }
}

impl From<Cases> for Data<'_> {
    fn from(cases: Cases) -> Self {
        Self::Cases(Box::new(cases))
    }
}

impl From<&Cases> for Data<'_> {
    fn from(cases: &Cases) -> Self {
        cases.clone().into()
    }
}
