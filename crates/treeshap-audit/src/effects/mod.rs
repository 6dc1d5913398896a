//! What the prediction does as one or two inputs run through some values: for each row (ICE;
//! Goldstein et al. 2015), and in the mean over a background (partial dependence; Friedman 2001).
//!
//! A row's curve is [folded](crate::fold) as in recourse. The mean of raw outputs needs no row's
//! curve, only the weight that reaches each leaf. Any other mean is taken over the rows' curves.

mod grid;
mod mean;

use rayon::prelude::*;
use treeshap_core::ndarray::{Array3, Array4, ArrayViewMut3, Axis};
use treeshap_core::{Batch, Ensemble, Input, Link, Monitor, try_zeros};

pub use self::grid::{Stretch, categories_of, is_category, stretches_of};
pub use self::mean::partial_dependence;
use crate::fold::{Ruler, Steps, Subject, ValueKind};
use crate::{Error, Result, categories};

/// The most numbers in one curve or surface, over all its outputs.
pub const MOST_CURVE_NUMBERS: usize = 1 << 24;

/// What a curve is made of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Quantity {
    /// The sum of the trees.
    #[default]
    Raw,
    /// The prediction after the model's link. A mean is taken after the link.
    Response,
}

/// One or two inputs, each with the values that it is set to.
#[derive(Debug, Clone, PartialEq)]
pub struct Sweep {
    /// The input of a curve, or the two of a surface.
    pub inputs: Vec<Input>,
    /// For each, values as in an input array, which the model must not refuse.
    pub values: Vec<Vec<f64>>,
}

/// A sweep that suits a model.
struct Course {
    inputs: Vec<Input>,
    rulers: Vec<Ruler>,
}

/// The trees to add up, and the link to pass their sums through.
struct Source<'a> {
    model: &'a Ensemble,
    link: &'a Link,
    n_outputs: usize,
}

impl<'a> Source<'a> {
    fn new(model: &'a Ensemble, quantity: Quantity) -> Result<Self> {
        let n_outputs = model.n_outputs();
        if quantity == Quantity::Raw {
            treeshap_core::Transform::new(model, treeshap_core::Scale::Raw)?.check_unit()?;
            return Ok(Self { model, link: &Link::Identity, n_outputs });
        }
        let members = model.members();
        Ok(Self { model: members, link: &members.task().link, n_outputs })
    }

    /// Gives `take` the number and the results of each of a course's cells, for one row.
    fn follow(
        &self,
        model: &Ensemble,
        row: &Subject<'_>,
        course: &Course,
        mut take: impl FnMut(usize, &[f64]),
    ) {
        let remainder = row.remainder(course.inputs.iter().copied());
        let mut levels = Steps::of_row(model, row, &course.rulers(), &remainder);
        let width = model.n_outputs();
        // A row meets few of the thresholds, so most cells are as the one before.
        let mut latest_raw = vec![f64::NAN; width];
        let mut results = vec![f64::NAN; width];
        for (cell, raw) in levels.chunks_exact_mut(width).enumerate() {
            if raw.iter().zip(&latest_raw).any(|(now, before)| now != before) {
                latest_raw.copy_from_slice(raw);
                results.copy_from_slice(raw);
                self.link.apply(&mut results);
            }
            take(cell, &results[..self.n_outputs]);
        }
    }
}

impl Course {
    fn new(source: &Source<'_>, sweep: &Sweep, n_inputs: usize) -> Result<Self> {
        let Sweep { inputs, values } = sweep;
        let is_one_or_two = matches!(inputs[..], [_]) || matches!(inputs[..], [a, b] if a != b);
        if !is_one_or_two || values.len() != inputs.len() {
            return Err(Error::Sweep("a curve takes one feature, or two different ones"));
        }
        if values.iter().any(Vec::is_empty) {
            return Err(Error::Sweep("a grid needs at least one value"));
        }
        if let Some(&Input(feature)) = inputs.iter().find(|input| input.0 >= n_inputs) {
            let n_features = n_inputs;
            return Err(treeshap_core::Error::NoSuchFeature { feature, n_features }.into());
        }
        let model = source.model;
        let found = values.iter().map(Vec::len).fold(model.n_outputs(), usize::saturating_mul);
        if found > MOST_CURVE_NUMBERS {
            return Err(Error::GridTooLarge { found });
        }
        let mut rulers = Vec::new();
        for (&input, values) in inputs.iter().zip(values) {
            let is_category = categories::has_any(model, input.0);
            let kind = if is_category { ValueKind::Categories } else { ValueKind::Numbers };
            rulers.push(Ruler::new(model, input, values.clone(), kind));
        }
        Ok(Self { inputs: inputs.clone(), rulers })
    }

    fn rulers(&self) -> Vec<&Ruler> {
        self.rulers.iter().collect()
    }

    /// The number of values of each input; 1 for a second that it lacks.
    fn shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.rulers.get(axis).map_or(1, Ruler::n_cells))
    }

    /// Writes a cell's results at the places of its values in the sweep.
    fn place(&self, cell: usize, results: &[f64], out: &mut ArrayViewMut3<'_, f64>) {
        let (first, second) = match &self.rulers[..] {
            [first, second] => {
                (first.order[cell / second.n_cells()], second.order[cell % second.n_cells()])
            }
            rulers => (rulers[0].order[cell], 0),
        };
        for (output, &result) in results.iter().enumerate() {
            out[[first, second, output]] = result;
        }
    }

    /// The results of all cells in turn, in the order of the sweep's values.
    fn arranged(&self, results: &[f64], n_outputs: usize) -> Array3<f64> {
        let [n_first, n_second] = self.shape();
        let mut arranged = Array3::zeros((n_first, n_second, n_outputs));
        let mut out = arranged.view_mut();
        for (cell, results) in results.chunks_exact(n_outputs).enumerate() {
            self.place(cell, results, &mut out);
        }
        arranged
    }
}

/// Each row's own curve: rows, by the first input's values, by the second's or else one, by outputs.
pub fn ice<'a>(
    model: &Ensemble,
    batch: impl Into<Batch<'a>>,
    sweep: &Sweep,
    quantity: Quantity,
) -> Result<Array4<f64>> {
    let batch = batch.into();
    let source = Source::new(model, quantity)?;
    let rows = batch.rows.to_f64();
    model.check_rows("rows", rows.view())?;
    let course = Course::new(&source, sweep, rows.ncols())?;
    let monitor = batch.monitor.unwrap_or(Monitor::idle());
    let [n_first, n_second] = course.shape();
    let mut curves = try_zeros((rows.nrows(), n_first, n_second, source.n_outputs))?;

    let fill = |(row, mut out): (usize, ArrayViewMut3<'_, f64>)| -> Result<()> {
        monitor.check()?;
        let model = source.model.for_row(&batch, row)?;
        let values = rows.row(row).to_vec();
        let subject = Subject::new(&model, &values);
        source.follow(&model, &subject, &course, |cell, it| course.place(cell, it, &mut out));
        monitor.add_rows(1);
        Ok(())
    };
    let each_row: Vec<_> = curves.axis_iter_mut(Axis(0)).enumerate().collect();
    each_row.into_par_iter().with_min_len(16).try_for_each(fill)?;
    Ok(curves)
}
