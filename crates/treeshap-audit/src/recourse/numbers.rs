//! Cuts a numeric feature into stretches on which the prediction cannot change.

use treeshap_core::{Ensemble, Missing, Node, Precision, Test};

use super::{Action, Candidate, Direction};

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

/// In increasing order, the allowed value nearest to the row's own in each stretch that has any.
pub(super) fn candidates(model: &Ensemble, row: &[f64], action: &Action) -> Vec<Candidate> {
    let (rules, from) = (model.schema().rules, row[action.feature]);
    let (grid, mut cuts) = (Grid(rules.precision), thresholds(model, row, action.feature));
    // Zero, or a marker, may be read otherwise than the numbers around it.
    let zero_is_special = rules.zero_band > 0.0
        || model.schema().feature(action.feature).missing == Missing::IncludesZero;
    let marker = rules.missing_marker.map(|marker| grid.round(marker));
    cuts.extend(
        [(-rules.zero_band).next_down(), rules.zero_band].into_iter().filter(|_| zero_is_special),
    );
    cuts.extend(marker.into_iter().flat_map(|marker| [marker.next_down(), marker]));
    cuts.retain(|cut| cut.abs() < LARGEST_THRESHOLD);
    cuts.iter_mut().for_each(|cut| *cut = grid.at_most(*cut) + 0.0);
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();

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

/// The thresholds on `feature` that the row can meet while its other features stay as they are.
fn thresholds(model: &Ensemble, row: &[f64], feature: usize) -> Vec<f64> {
    let row: Vec<f64> =
        row.iter().enumerate().map(|(feature, &value)| model.prepare(feature, value)).collect();
    let (mut thresholds, mut pending) = (Vec::new(), Vec::new());
    for tree in model.trees() {
        pending.push(0);
        while let Some(node) = pending.pop() {
            match &tree.nodes()[node] {
                Node::Split(split) if split.feature != feature => {
                    pending.push(split.child(row[split.feature]))
                }
                Node::Split(split) => {
                    thresholds.extend(if let Test::AtMost(threshold) = split.test {
                        Some(threshold)
                    } else {
                        None
                    });
                    pending.extend(split.children);
                }
                Node::Leaf(_) => {}
            }
        }
    }
    thresholds
}
