//! Cuts a numeric feature into stretches on which the prediction cannot change.

use treeshap_core::{Column, Ensemble, Input, Precision};

use super::action::{Action, Direction, Lever};
use super::axis::Cell;
use crate::Stretch;

/// Libraries use thresholds beyond this to part missing values from all numbers.
const LARGEST_THRESHOLD: f64 = 1e30;

/// [`shown`] moves a value by less than this share of its size.
pub(super) const SPELLING_ERROR: f64 = 2.0 * f32::EPSILON as f64;

/// An allowed value as users get it: the shortest decimal that the model reads as the same number.
pub(super) fn shown(model: &Ensemble, lever: &Lever, value: f64) -> f64 {
    let Action { input, min, max, step, .. } = lever.action;
    let is_given =
        step.is_some() || lever.categories.is_some() || [min, max].contains(&Some(value));
    if is_given || model.schema().precision(input) != Precision::F32 {
        return value;
    }
    let short = (value as f32).to_string().parse().ok();
    let allowed = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
    let is_alike = |short: &f64| Precision::F32.round(*short) == value && allowed.contains(short);
    short.filter(is_alike).unwrap_or(value)
}

/// New numbers must mean the same to the model and in their table.
fn grid(model: &Ensemble, action: &Action) -> Precision {
    match action.precision {
        Precision::F32 => Precision::F32,
        Precision::F64 => model.schema().precision(action.input),
    }
}

/// Where the prediction may change: the greatest value of each stretch but the last, in order.
fn cuts(model: &Ensemble, thresholds: Vec<f64>, action: &Action) -> Vec<f64> {
    let grid = grid(model, action);
    let mut cuts = thresholds;
    cuts.extend(Column::new(model.schema(), action.input, false).special_cuts());
    cuts.retain(|cut| cut.abs() < LARGEST_THRESHOLD);
    cuts.iter_mut().for_each(|cut| *cut = grid.at_most(*cut) + 0.0);
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();
    cuts
}

/// In increasing order, each stretch that has an allowed value, with the one nearest to `from`.
pub(super) fn cells(
    model: &Ensemble,
    thresholds: Vec<f64>,
    from: f64,
    action: &Action,
) -> Vec<Cell> {
    let grid = grid(model, action);
    let own_grid = model.schema().precision(action.input);
    let feature = model.schema().feature(action.input.0);
    let cuts = cuts(model, thresholds, action);

    // `max` and `min` pass over a missing `from`.
    let unless = |direction, open: f64| if action.direction == direction { from } else { open };
    let least =
        action.min.unwrap_or(f64::NEG_INFINITY).max(unless(Direction::Up, f64::NEG_INFINITY));
    let greatest = action.max.unwrap_or(f64::INFINITY).min(unless(Direction::Down, f64::INFINITY));
    let lows = std::iter::once(f64::NEG_INFINITY).chain(cuts.iter().map(|&cut| grid.above(cut)));
    let cell = |(low, &high): (f64, &f64)| {
        let is_inside = |value: f64| {
            let is_read_here = |grid: Precision| (low..=high).contains(&grid.round(value));
            is_read_here(grid) && is_read_here(own_grid) && (least..=greatest).contains(&value)
        };
        // A bound may be a little outside the stretch, and still round into it.
        let end = |edge: f64, bound: f64| if is_inside(bound) { bound } else { edge + 0.0 };
        let mut range = [end(low, least).min(greatest), end(high, greatest).max(least)];
        if let Some(step) = action.step {
            range = [
                multiples_near(range[0], step).find(|&x| is_inside(x))?,
                multiples_near(range[1], step).rfind(|&x| is_inside(x))?,
            ];
        }
        let value = match range {
            [low, _] if from <= low => low,
            [_, high] if from >= high => high,
            _ => range.into_iter().find(|end| end.is_finite()).unwrap_or(0.0),
        };
        let is_taken = !model.schema().is_marker(action.input, value) && !feature.refuses(value);
        (range.into_iter().all(is_inside) && value.is_finite() && is_taken)
            .then_some(Cell { value, range })
    };
    lows.zip(cuts.iter().chain([&f64::INFINITY])).filter_map(cell).collect()
}

/// The stretches of a number that may take any value, as users get them.
pub(crate) fn every_stretch(model: &Ensemble, input: Input, thresholds: Vec<f64>) -> Vec<Stretch> {
    let lever = Lever { action: Action::free(input), categories: None };
    let show = |value: f64| shown(model, &lever, value);
    let cells = cells(model, thresholds, f64::NAN, &lever.action).into_iter();
    cells.map(|cell| Stretch { value: show(cell.value), range: cell.range.map(show) }).collect()
}

/// Three multiples of `step` around `value`, without the noise that makes 3 × 0.1 differ from 0.3.
fn multiples_near(value: f64, step: f64) -> impl DoubleEndedIterator<Item = f64> {
    [-1.0, 0.0, 1.0].into_iter().map(move |offset| {
        if (value / step).abs() > 1e13 && step < 1.0 {
            // Such a step is finer than the digits that are kept.
            return value;
        }
        let multiple = ((value / step).round() + offset) * step + 0.0;
        if multiple.fract() == 0.0 { multiple } else { to_15_digits(multiple) }
    })
}

fn to_15_digits(number: f64) -> f64 {
    let n_decimals = 14_i32.saturating_sub(number.abs().log10().floor() as i32);
    if !(0..=22).contains(&n_decimals) {
        return format!("{number:.14e}").parse().unwrap_or(number);
    }
    // Both are whole numbers that a double holds, so the division rounds as reading the decimal would.
    let scale = 10_u128.pow(n_decimals as u32) as f64;
    (number * scale).round() / scale
}
