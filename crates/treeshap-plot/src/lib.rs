//! Plots of explanations as self-contained SVG, in the conventions of shap: red raises the
//! prediction and blue lowers it.
//!
//! A [`Subject`] is one output of an [`Explanation`](treeshap_core::Explanation), and draws single
//! rows. An [`Overview`] gathers any number of rows in constant memory, and draws them together.
//! [`Effect`], [`JointEffect`], [`ImportanceBars`], [`DriftSteps`] and [`Histogram`] draw plain
//! numbers.
//!
//! ```
//! use treeshap_core::{ndarray::array, *};
//! use treeshap_plot::{Overview, Subject};
//!
//! let mut tree = TreeBuilder::new(Outputs::One(0));
//! tree.split(Split::at_most(0, 0.5, [1, 2]), None);
//! tree.leaf([10.0], Some(3.0));
//! tree.leaf([30.0], Some(1.0));
//! let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(1)), vec![0.0]);
//! builder.add_tree(&tree)?;
//! let model = builder.build()?;
//! let rows = array![[1.0], [0.0]];
//! let explanation = TreeShap::path_dependent(&model)?.explain(rows.view())?;
//!
//! let subject = Subject::with_model(&explanation, 0, &model, rows.view(), None)?;
//! assert!(subject.waterfall(0, 10)?.svg().contains("+15.00"));
//! assert!(Overview::of(&subject)?.beeswarm(10)?.svg().starts_with("<svg"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod draw;
mod drift;
mod effect;
mod heat_map;
mod histogram;
mod importance;
mod numbers;
mod overview;
mod plot;
#[cfg(feature = "png")]
mod png;
mod side_by_side;
mod staircase;
mod steps;
mod subject;
mod waterfall;

pub use drift::{DriftPart, DriftSteps};
pub use effect::{Effect, FeatureAxis, Grid, JointEffect};
pub use heat_map::{heat_map, sparse_heat_map};
pub use histogram::{Cutoff, Histogram};
pub use importance::{ImportanceBars, Series};
pub use numbers::{Digits, factor, in_unit, short_number, spell_input, thousands};
pub use overview::{Colouring, MOST_POINTS, Overview, Pattern, Pick, Side, Tally};
pub use plot::Plot;
pub use side_by_side::side_by_side;
pub use staircase::{Jump, staircase};
pub use subject::{InputValues, Member, Responses, Subject};

/// Why nothing was drawn.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("there is no {what} {index}: there are {count}, counted from 0")]
    OutOfRange { what: &'static str, index: usize, count: usize },
    #[error("{0} do not have matching shapes")]
    Shapes(&'static str),
    #[error("there are no rows to plot")]
    NoRows,
    #[error("Banzhaf values do not add up to the prediction, so they make no waterfall")]
    NotAdditive,
    #[error("{0:?} has no single input value to plot against")]
    NoInput(String),
    #[error("the picture would have {found} {what}, and the limit is {limit}")]
    TooLarge { what: &'static str, found: usize, limit: usize },
    #[error("there are {found} cohorts or outputs to compare, and a plot holds at most {limit}")]
    TooManySeries { found: usize, limit: usize },
    #[error("cannot make a PNG: {0}")]
    Png(String),
}

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The most features that a picture names, one to a line.
pub const MOST_LINES: usize = 500;

fn check_lines(found: usize) -> Result<()> {
    if found > MOST_LINES {
        return Err(Error::TooLarge { what: "lines", found, limit: MOST_LINES });
    }
    Ok(())
}

fn check_index(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count { Ok(()) } else { Err(Error::OutOfRange { what, index, count }) }
}

/// Positions in a list of sizes, the largest first.
struct Ranking {
    /// Those that get a line of their own.
    shown: Vec<usize>,
    others: Vec<usize>,
}

impl Ranking {
    /// The value of each that is shown, and then the sum of the others if there are any.
    fn line_values(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut values: Vec<f64> = self.shown.iter().copied().map(&value).collect();
        if !self.others.is_empty() {
            values.push(self.others.iter().copied().map(&value).sum());
        }
        values
    }
}

/// Sets the `count` largest `sizes` apart from the others, whatever their signs.
fn rank(sizes: impl IntoIterator<Item = f64>, count: usize) -> Ranking {
    let sizes: Vec<f64> = sizes.into_iter().map(f64::abs).collect();
    let mut shown: Vec<usize> = (0..sizes.len()).collect();
    shown.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    let count = count.max(1);
    // A line that says "1 other" could as well name it.
    let has_several_others = sizes.len() > count.saturating_add(1);
    let others = if has_several_others { shown.split_off(count) } else { Vec::new() };
    Ranking { shown, others }
}
