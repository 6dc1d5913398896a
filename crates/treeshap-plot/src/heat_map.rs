//! Which pairs of players act together.

use treeshap_core::Unit;
use treeshap_core::ndarray::{Array2, ArrayView2, Axis};

use crate::draw::*;
use crate::{Digits, Error, Plot, Ranking, Result, rank, thousands};

const MOST_PLAYERS: usize = 24;
const TOP: f64 = MARGIN;

/// Mean absolute interaction values, for the `count` players (at most 24) that interact most.
///
/// The diagonal, which holds main effects, would drown the rest, and so is left out of the colours.
pub fn heat_map(
    matrix: ArrayView2<'_, f64>,
    names: &[String],
    unit: Unit,
    caption: &str,
    count: usize,
) -> Result<Plot> {
    if matrix.dim() != (names.len(), names.len()) {
        return Err(Error::Shapes("the matrix and the names"));
    }
    let strengths = matrix.sum_axis(Axis(1)) - matrix.diag();
    sparse_heat_map(&strengths.to_vec(), |a, b| matrix[[a, b]], names, unit, caption, count)
}

/// The same without a matrix of all players. `strengths` are the sums of each player's cells off
/// the diagonal.
pub fn sparse_heat_map(
    strengths: &[f64],
    cell: impl Fn(usize, usize) -> f64,
    names: &[String],
    unit: Unit,
    caption: &str,
    count: usize,
) -> Result<Plot> {
    if strengths.len() != names.len() {
        return Err(Error::Shapes("the strengths and the names"));
    }
    let Ranking { shown, others } = rank(strengths.iter().copied(), count.min(MOST_PLAYERS - 1));
    let n_shown = shown.len();
    let cells = Array2::from_shape_fn((n_shown, n_shown), |(a, b)| cell(shown[a], shown[b]));
    let off_diagonal = cells.indexed_iter().filter(|((a, b), _)| a != b);
    let largest = off_diagonal.map(|(_, cell)| cell.abs()).fold(0.0, f64::max);
    // Ten times a number has one decimal fewer, which suits a small cell.
    let short = |size: f64, number: f64| Digits::suiting([10.0 * size]).plain(number);

    let labels: Vec<_> = shown.iter().map(|&player| Label::plain(&names[player])).collect();
    let room = WIDTH - MARGIN - 90.0 - left_of_drawing(&labels).max(60.0);
    let width = (room / n_shown.max(1) as f64).min(72.0);
    let height = width.min(LINE);
    let mut canvas = Canvas::default();
    let left = canvas.labels(&labels, TOP, height);
    for ((a, b), &cell) in cells.indexed_iter() {
        let x = left + b as f64 * width;
        let y = TOP + a as f64 * height;
        let is_main_effect = a == b;
        let share = if largest > 0.0 { cell.abs() / largest } else { 0.0 };
        let colour = if is_main_effect { FAINT.into() } else { blend(&PALE_TO_DARK, share) };
        let is_dark = !is_main_effect && share > 0.7;
        let style = Style::NOTE.centred().coloured(if is_dark { WHITE } else { INK });
        let number = short(if is_main_effect { cell } else { largest }, cell);
        let tip = format!("{} and {}: {number}", names[shown[a]], names[shown[b]]);
        canvas.with_tip(&tip, |canvas| {
            canvas.rectangle((x, y), (x + width - 1.0, y + height - 1.0), &colour);
            if measure(&number, style) < width - 3.0 {
                canvas.text((x + width / 2.0, y + height / 2.0), style, &number);
            }
        });
    }

    let right = left + width * n_shown as f64;
    let bottom = TOP + height * n_shown as f64;
    let mut columns = Vec::new();
    for (nth, label) in labels.iter().enumerate() {
        columns.push(Column { middle: left + (nth as f64 + 0.5) * width, name: &label.name });
    }
    let below = canvas.column_labels(&columns, width, bottom);
    let key_ends = [bottom.max(TOP + 40.0), TOP];
    canvas.colour_bar(&PALE_TO_DARK, right + 14.0, key_ends, ["0", &short(largest, largest)]);

    let mut note = format!("mean absolute interaction ({unit}); main effects in grey");
    if !others.is_empty() {
        let n_players = thousands(names.len());
        note += &format!("; the {n_shown} of {n_players} features that interact most");
    }
    Ok(canvas.finish("interaction heat map", below, &[&note, caption]))
}
