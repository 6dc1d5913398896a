//! Which pairs of players act together.

use treeshap_core::Unit;
use treeshap_core::ndarray::{Array2, ArrayView2, Axis};

use crate::Digits;

use crate::draw::*;
use crate::{Error, Plot, Result, rank};

const SHADES: [[u8; 3]; 3] = [[255, 255, 255], [240, 150, 165], [165, 15, 55]];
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
    let (shown, others) = rank(strengths.iter().copied(), count.min(MOST_PLAYERS - 1));
    let cells =
        Array2::from_shape_fn((shown.len(), shown.len()), |(a, b)| cell(shown[a], shown[b]));
    let largest = cells
        .indexed_iter()
        .filter(|((a, b), _)| a != b)
        .fold(0.0, |most, (_, cell)| cell.abs().max(most));
    let labels: Vec<_> = shown.iter().map(|&player| Label::plain(&names[player])).collect();

    let left = Canvas::default().labels(&labels, TOP, LINE, 0.0).max(60.0);
    let width = ((WIDTH - MARGIN - 90.0 - left) / shown.len().max(1) as f64).min(72.0);
    let (mut canvas, height) = (Canvas::default(), width.min(LINE));
    let left = canvas.labels(&labels, TOP, height, 0.0);
    for ((a, b), &cell) in cells.indexed_iter() {
        let (x, y, share) = (
            left + b as f64 * width,
            TOP + a as f64 * height,
            if largest > 0.0 { cell.abs() / largest } else { 0.0 },
        );
        let colour = if a == b { FAINT.into() } else { blend(&SHADES, share) };
        let number = Digits::suiting([10.0 * if a == b { cell } else { largest }]).plain(cell);
        canvas.with_tip(
            &format!("{} and {}: {number}", names[shown[a]], names[shown[b]]),
            |canvas| {
                canvas.rectangle((x, y), (x + width - 1.0, y + height - 1.0), &colour);
                let style = Style::NOTE.centred().coloured(if a != b && share > 0.7 {
                    "#ffffff"
                } else {
                    INK
                });
                if measure(&number, style) < width - 3.0 {
                    canvas.text((x + width / 2.0, y + height / 2.0), style, &number);
                }
            },
        );
    }
    let (right, bottom) = (left + width * shown.len() as f64, TOP + height * shown.len() as f64);
    let columns = labels
        .iter()
        .enumerate()
        .map(|(nth, label)| (left + (nth as f64 + 0.5) * width, label.name.as_str()));
    let below = canvas.column_labels(&columns.collect::<Vec<_>>(), width, bottom);
    canvas.colour_bar(
        &SHADES,
        right + 14.0,
        [bottom.max(TOP + 40.0), TOP],
        ["0", &Digits::suiting([10.0 * largest]).plain(largest)],
    );

    let mut note = format!("mean absolute interaction ({unit}); main effects in grey");
    if !others.is_empty() {
        note += &format!(
            "; the {} of {} features that interact most",
            shown.len(),
            thousands(names.len())
        );
    }
    Ok(canvas.finish("interaction heat map", below, &[&note, caption]))
}
