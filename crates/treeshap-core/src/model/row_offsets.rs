//! Offsets that come with each row, such as the logarithm of an exposure.
//!
//! XGBoost's `base_margin` takes the place of the model's intercept. LightGBM's `init_score` and
//! CatBoost's `baseline` are added to it. Either way the raw output moves by a *shift*.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, aview1};

use super::{Ensemble, EnsembleData};
use crate::{Batch, Error, Result};

impl Ensemble {
    /// Fails unless `offsets` has a finite number for each of `n_rows` rows and each output.
    pub fn check_offsets(&self, offsets: ArrayView2<'_, f64>, n_rows: usize) -> Result<()> {
        if offsets.nrows() != n_rows {
            return Err(Error::Count { what: "offsets", rows: n_rows, found: offsets.nrows() });
        }
        let n_outputs = self.task().link.n_responses(self.n_outputs());
        if offsets.ncols() != n_outputs {
            return Err(Error::OffsetWidth { n_outputs, found: offsets.ncols() });
        }
        match offsets.indexed_iter().find(|(_, offset)| !offset.is_finite()) {
            Some(((row, _), &offset)) => Err(Error::BadOffset { row, offset }),
            None => Ok(()),
        }
    }

    /// How far checked offsets move each raw output: rows by outputs.
    pub(crate) fn shifts(&self, offsets: ArrayView2<'_, f64>) -> Array2<f64> {
        let shares = self.task().link.shares(self.n_outputs());
        let is_replaced = self.schema().habits.offset_replaces_intercept;
        Array2::from_shape_fn((offsets.nrows(), self.n_outputs()), |(row, output)| {
            let offset = offsets[[row, shares[output].response]];
            if is_replaced { offset - self.offsets()[output] } else { offset }
        })
    }

    /// The model as it predicts for one row of a batch, whose offset is then part of it. The trees
    /// are shared.
    pub fn for_row(&self, batch: &Batch<'_>, row: usize) -> Result<Self> {
        let Some(offsets) = batch.offsets else { return Ok(self.clone()) };
        if offsets.nrows() != batch.n_rows() {
            self.check_offsets(offsets, batch.n_rows())?;
        }
        self.with_offset(&offsets.row(row).to_vec()).map_err(|error| error.counted_from(row))
    }

    fn with_offset(&self, offset: &[f64]) -> Result<Self> {
        let row = aview1(offset).insert_axis(Axis(0));
        self.check_offsets(row, 1)?;
        let offsets = self.shifts(row).into_iter().zip(self.offsets()).map(|(a, b)| a + b);
        let members = self.0.members.as_ref().map(|members| members.with_offset(offset));
        Ok(Self(Arc::new(EnsembleData {
            offsets: offsets.collect(),
            members: members.transpose()?,
            ..EnsembleData::clone(&self.0)
        })))
    }
}
