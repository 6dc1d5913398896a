//! How the rows' predictions are spread, and where a cutoff divides them.

use treeshap_core::Unit;

use crate::draw::*;
use crate::{Error, Plot, Result, in_unit};

const TOP: f64 = 34.0;
const BOTTOM: f64 = 210.0;
const N_BINS: f64 = 40.0;
/// The colour of the rows on the side of the cutoff that is marked.
const MARKED: &str = DISTINCT[1];

/// The decision `prediction >= at`.
#[derive(Debug, Clone, PartialEq)]
pub struct Cutoff {
    /// The number.
    pub at: f64,
    /// Words for the rows below it.
    pub below: String,
    /// Words for the others.
    pub above: String,
    /// Whether the rows below it stand out, and not the others.
    pub marks_below: bool,
}

/// The distribution of one number over the rows.
#[derive(Debug, Clone)]
pub struct Histogram<'a> {
    /// The number in each row.
    pub values: &'a [f64],
    /// Its unit. Probabilities are drawn as percentages.
    pub unit: Unit,
    /// What is measured.
    pub quantity: String,
    /// A cutoff to draw. No bar reaches across it.
    pub cutoff: Option<Cutoff>,
}

impl Histogram<'_> {
    /// About 40 bars of one width.
    pub fn plot(&self) -> Result<Plot> {
        if self.values.is_empty() {
            return Err(Error::NoRows);
        }
        let cutoff = self.cutoff.as_ref().map(|cutoff| cutoff.at);
        let span = Scale::new(self.values.iter().copied().chain(cutoff), [0.0, N_BINS]);
        // Counted in bins, an edge lies at `origin`, and the first bar starts `n_below` before it.
        let origin = cutoff.map_or(0.0, |cutoff| span.at(cutoff));
        let n_below = origin.ceil() as usize;
        let mut counts = vec![0_usize; N_BINS as usize + 2];
        for &value in self.values {
            let bin = ((span.at(value) - origin).floor() + n_below as f64) as usize;
            let is_below = cutoff.is_some_and(|cutoff| value < cutoff);
            counts[if is_below { bin.min(n_below.saturating_sub(1)) } else { bin }] += 1;
        }

        let mut canvas = Canvas::default();
        let tallest = counts.iter().copied().fold(5, usize::max);
        let heights = Scale::new([0.0, tallest as f64], [BOTTOM, TOP + 4.0]);
        let left = canvas.y_axis(&heights, [BOTTOM, TOP], "rows");
        let right = WIDTH - MARGIN;
        let width = (right - left - 4.0) / (N_BINS + 2.0);
        let x_of = |bins: f64| left + 4.0 + (bins + 1.0) * width;
        for (bin, &count) in counts.iter().enumerate() {
            if count == 0 {
                continue;
            }
            let is_marked =
                self.cutoff.as_ref().is_some_and(|it| it.marks_below == (bin < n_below));
            let x = x_of(origin + bin as f64 - n_below as f64);
            let top = heights.at(count as f64).min(BOTTOM - 1.5);
            let colour = if is_marked { MARKED } else { TEAL };
            canvas.rectangle((x + 0.5, top), (x + width - 0.5, BOTTOM), colour);
        }

        let is_share = self.unit == Unit::Probability;
        let factor = if is_share { 100.0 } else { 1.0 };
        let numbers =
            Scale::new([span.least * factor, span.most * factor], [x_of(0.0), x_of(N_BINS)]);
        canvas.x_axis(&numbers, [left, right], BOTTOM);
        let quantity = format!("{}{}", self.quantity, if is_share { " (%)" } else { "" });
        canvas.text_near((f64::midpoint(left, right), BOTTOM + 38.0), Style::PLAIN, &quantity);
        let mut bottom = BOTTOM + 42.0;
        if let Some(cutoff) = &self.cutoff {
            let x = x_of(origin);
            canvas.line(&[(x, TOP - 8.0), (x, BOTTOM)], INK, 1.5);
            let words = format!("cutoff {}", in_unit(self.unit, cutoff.at));
            canvas.text_near((x, TOP - 18.0), Style::PLAIN, &words);
            let [below, above] = if cutoff.marks_below { [MARKED, TEAL] } else { [TEAL, MARKED] };
            let entries = [(cutoff.below.as_str(), below), (cutoff.above.as_str(), above)];
            bottom = canvas.colour_key(&entries, left, bottom + 10.0) - 8.0;
        }
        Ok(canvas.finish("histogram of predictions", bottom, &[]))
    }
}
