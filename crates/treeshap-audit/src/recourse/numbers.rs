//! Cuts a numeric feature into stretches on which the prediction cannot change.

use treeshap_core::{Ensemble, Missing, Precision, PreparedRow};

use super::{Action, Candidate, Direction, curve};

/// Libraries use thresholds beyond this to part missing values from all numbers.
const LARGEST_THRESHOLD: f64 = 1e30;

/// The numbers that a model tells apart.
#[derive(Debug, Clone, Copy)]
struct Grid(Precision);

impl Grid {
    fn round(self, value: f64) -> f64 {
        if self.0 == Precision::F32 { f64::from(value as f32) } else { value }
    }

    /// The next number above one on the grid.
    fn above(self, value: f64) -> f64 {
        if self.0 == Precision::F32 { f64::from((value as f32).next_up()) } else { value.next_up() }
    }

    fn at_most(self, value: f64) -> f64 {
        let rounded = self.round(value);
        if rounded > value { -self.above(-rounded) } else { rounded }
    }

    /// The shortest decimal that rounds to a number on the grid.
    fn short(self, value: f64) -> f64 {
        let short =
            (self.0 == Precision::F32).then(|| (value as f32).to_string().parse().ok()).flatten();
        short.filter(|&short| self.round(short) == value).unwrap_or(value) + 0.0
    }
}

/// Where the prediction may change: the greatest value of each stretch but the last, in order.
fn cuts(model: &Ensemble, row: &PreparedRow, action: &Action) -> Vec<f64> {
    let rules = model.schema().rules;
    let grid = Grid(rules.precision);
    let mut cuts = curve::thresholds(model.trees(), row, action.input);
    // Zero, or a marker, may be read otherwise than the numbers around it.
    let is_zero_missing = model.schema().feature(action.input.0).missing == Missing::IncludesZero;
    if rules.zero_band > 0.0 || is_zero_missing {
        cuts.extend([(-rules.zero_band).next_down(), rules.zero_band]);
    }
    if let Some(marker) = rules.missing_marker {
        cuts.extend([grid.round(marker).next_down(), grid.round(marker)]);
    }
    cuts.retain(|cut| cut.abs() < LARGEST_THRESHOLD);
    cuts.iter_mut().for_each(|cut| *cut = grid.at_most(*cut) + 0.0);
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();
    cuts
}

/// In increasing order, the allowed value nearest to `from` in each stretch that has any.
pub(super) fn candidates(
    model: &Ensemble,
    row: &PreparedRow,
    from: f64,
    action: &Action,
) -> Vec<Candidate> {
    let grid = Grid(model.schema().rules.precision);
    let marker = model.schema().rules.missing_marker.map(|marker| grid.round(marker));
    let cuts = cuts(model, row, action);

    // `max` and `min` pass over a missing `from`.
    let unless = |direction, open: f64| if action.direction == direction { from } else { open };
    let least =
        action.min.unwrap_or(f64::NEG_INFINITY).max(unless(Direction::Up, f64::NEG_INFINITY));
    let greatest = action.max.unwrap_or(f64::INFINITY).min(unless(Direction::Down, f64::INFINITY));
    let lows = std::iter::once(f64::NEG_INFINITY).chain(cuts.iter().map(|&cut| grid.above(cut)));
    let candidate = |(low, &high): (f64, &f64)| {
        let is_inside = |value: f64| {
            (low..=high).contains(&grid.round(value)) && (least..=greatest).contains(&value)
        };
        // A bound may be a little outside the stretch, and still round into it.
        let end = |edge: f64, bound: f64| if is_inside(bound) { bound } else { grid.short(edge) };
        let mut range = [end(low, least), end(high, greatest)];
        if let Some(step) = action.step {
            range = [
                multiples_near(range[0], step).into_iter().find(|&x| is_inside(x))?,
                multiples_near(range[1], step).into_iter().rfind(|&x| is_inside(x))?,
            ];
        }
        let value = match range {
            [low, _] if from <= low => low,
            [_, high] if from >= high => high,
            _ => range.into_iter().find(|end| end.is_finite()).unwrap_or(0.0),
        };
        (range.into_iter().all(is_inside) && value.is_finite() && marker != Some(grid.round(value)))
            .then_some(Candidate { value, range })
    };
    lows.zip(cuts.iter().chain([&f64::INFINITY])).filter_map(candidate).collect()
}

/// Three multiples of `step` around `value`, without the noise that makes 3 × 0.1 differ from 0.3.
fn multiples_near(value: f64, step: f64) -> [f64; 3] {
    if (value / step).abs() > 1e13 && step < 1.0 {
        // Such a step is finer than the digits that are kept.
        return [value; 3];
    }
    [-1.0, 0.0, 1.0].map(|offset| {
        let multiple = ((value / step).round() + offset) * step + 0.0;
        if multiple.fract() == 0.0 {
            multiple
        } else {
            format!("{multiple:.14e}").parse().unwrap_or(multiple)
        }
    })
}
