//! One row under two backgrounds or methods.

use crate::draw::*;
use crate::waterfall::digits_for;
use crate::{Error, Plot, Result, Subject, check_lines, rank};

const TOP: f64 = 66.0;

/// One row's values from two subjects, each with a title, on the same scale.
pub fn side_by_side(sides: [(&str, &Subject<'_>); 2], row: usize, count: usize) -> Result<Plot> {
    let [(_, first), (_, second)] = sides;
    first.check_row(row)?;
    second.check_row(row)?;
    if first.names != second.names || first.unit != second.unit {
        return Err(Error::Shapes("the two explanations' players and units"));
    }
    let pairs = first.values.row(row).into_iter().zip(second.values.row(row));
    let ranking = rank(pairs.map(|(a, b)| a.abs().max(b.abs())), count);
    check_lines(ranking.shown.len())?;
    let labels = first.line_labels(row, &ranking);
    let all = [first.line_values(row, &ranking), second.line_values(row, &ranking)].concat();
    let digits = digits_for(&all, first.base_values[row]);

    let mut room_before: f64 = 8.0;
    let mut room_after: f64 = 8.0;
    for &value in &all {
        let room = if value < 0.0 { &mut room_before } else { &mut room_after };
        *room = room.max(measure(&digits.signed(value), Style::SMALL) + 8.0);
    }

    let mut canvas = Canvas::default();
    let bottom = TOP + LINE * labels.len() as f64 + 6.0;
    let left = canvas.labels(&labels, TOP, LINE);
    let panel = (WIDTH - MARGIN - left) / 2.0;
    for (nth, (title, subject)) in sides.into_iter().enumerate() {
        let from = left + nth as f64 * panel + 6.0;
        let to = from + panel - 12.0;
        let scale =
            Scale::new(all.iter().copied().chain([0.0]), [from + room_before, to - room_after]);
        let base = format!("base value {}", subject.total_text(row, 0, digits));
        let prediction = format!("prediction {}", subject.total_text(row, 1, digits));
        let middle = f64::midpoint(from, to);
        canvas.text_within((middle, 18.0), Style::PLAIN.centred(), title, to - from);
        canvas.text_within((middle, 36.0), Style::NOTE.centred(), &base, to - from);
        canvas.text_within((middle, 51.0), Style::NOTE.centred(), &prediction, to - from);

        let zero = scale.at(0.0);
        for (line, value) in subject.line_values(row, &ranking).into_iter().enumerate() {
            let y = TOP + (line as f64 + 0.5) * LINE;
            canvas.bar([zero, scale.at(value)], y, colour_of(value), &digits.signed(value));
        }
        canvas.line(&[(zero, TOP), (zero, bottom)], GREY, 1.0);
        canvas.x_axis(&scale, [from, to], bottom);
    }
    let quantity = format!("contribution ({})", first.unit);
    canvas.text_near((left + panel, bottom + 38.0), Style::PLAIN, &quantity);
    let left_note = format!("left: {}", first.caption);
    let right_note = format!("right: {}", second.caption);
    Ok(canvas.finish("two explanations of one row", bottom + 42.0, &[&left_note, &right_note]))
}
