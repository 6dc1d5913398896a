//! Intervals so narrow that a path is through them in no time.
//!
//! After a scaler, the one number that becomes 0 in a sparse matrix is missing to XGBoost. Half of
//! all splits then have such a slit, and half of all paths cross it, to no effect. It matters only
//! to a path that ends in it, which hardly any does unless it is a whole number.

use treeshap_core::Ensemble;
use treeshap_core::engine::{Block, with_intervals_changed};

/// The widest slit, and how near to one an end may lie, as shares of the number that it is at.
const WIDEST: f64 = 1e-14;
const NEAREST: f64 = 1e-7;

pub(crate) struct Slits(Vec<Slit>);

#[derive(PartialEq)]
struct Slit {
    column: usize,
    /// Its upper end.
    at: f64,
}

impl Slits {
    /// A model without its slits, and those, if it has any.
    pub fn close(model: &Ensemble) -> Option<(Ensemble, Self)> {
        let mut slits = Vec::new();
        let closed = with_intervals_changed(model, |input, intervals| {
            let column = model.columns().partition_point(|it| it.input() < input);
            let mut cuts: Vec<f64> = Vec::new();
            for &cut in intervals.cuts.iter() {
                let is_slit =
                    |low: &mut f64| cut - *low <= WIDEST * cut.abs() && cut.floor() <= *low;
                match cuts.pop_if(is_slit) {
                    Some(_) => slits.push(Slit { column, at: cut }),
                    None => cuts.push(cut),
                }
            }
            intervals.cuts = cuts.into();
        })?;
        slits.sort_by(|a, b| a.column.cmp(&b.column).then(a.at.total_cmp(&b.at)));
        slits.dedup();
        (!slits.is_empty()).then_some((closed, Self(slits)))
    }

    /// Whether any of the rows is in a slit or near one.
    pub fn hold_any(&self, rows: &Block) -> bool {
        self.0.iter().any(|&Slit { column, at }| {
            let is_near = |row| (rows.value(row, column) - at).abs() <= NEAREST * at.abs();
            (0..rows.n_rows()).any(is_near)
        })
    }
}
