//! One row under two backgrounds or methods.

use crate::draw::*;
use crate::waterfall::digits_for;
use crate::{Error, Plot, Result, Subject, rank};

const TOP: f64 = 66.0;

/// One row's values from two subjects, each with a title, on the same scale.
pub fn side_by_side(sides: [(&str, &Subject<'_>); 2], row: usize, count: usize) -> Result<Plot> {
    let subjects = sides.map(|(_, subject)| subject);
    subjects.iter().try_for_each(|subject| subject.check_row(row))?;
    if subjects[0].names != subjects[1].names || subjects[0].unit != subjects[1].unit {
        return Err(Error::Shapes("the two explanations' players and units"));
    }
    let (first, second) = (subjects[0].values.row(row), subjects[1].values.row(row));
    let (shown, others) = rank(first.iter().zip(second).map(|(a, b)| a.abs().max(b.abs())), count);
    crate::check_lines(shown.len())?;
    let [(labels, first), (_, second)] =
        subjects.map(|subject| subject.lines(row, &shown, &others));
    let all = [&first[..], &second[..]].concat();
    let digits = digits_for(&all, subjects[0].base_values[row]);

    let (mut canvas, bottom) = (Canvas::default(), TOP + LINE * labels.len() as f64 + 6.0);
    let left = canvas.labels(&labels, TOP, LINE, 0.0);
    let panel = (WIDTH - MARGIN - left) / 2.0;
    let room = |sign: f64| {
        all.iter()
            .filter(|&value| (*value < 0.0) == (sign < 0.0))
            .map(|&value| measure(&digits.signed(value), Style::SMALL))
            .fold(0.0, f64::max)
            + 8.0
    };
    for (nth, ((title, subject), values)) in sides.into_iter().zip([first, second]).enumerate() {
        let ends = [left + nth as f64 * panel + 6.0, left + (nth + 1) as f64 * panel - 6.0];
        let scale = Scale::new(
            all.iter().copied().chain([0.0]),
            [ends[0] + room(-1.0), ends[1] - room(1.0)],
        );
        let [base, prediction] = [0, 1].map(|end| subject.total_text(row, end, digits));
        let heading = [
            (title.into(), Style::PLAIN),
            (format!("base value {base}"), Style::NOTE),
            (format!("prediction {prediction}"), Style::NOTE),
        ];
        for (y, (text, style)) in [18.0, 36.0, 51.0].into_iter().zip(heading) {
            canvas.text(
                (f64::midpoint(ends[0], ends[1]), y),
                style.centred(),
                &fit(&text, style, panel - 12.0),
            );
        }
        for (line, value) in values.into_iter().enumerate() {
            canvas.bar(
                [scale.at(0.0), scale.at(value)],
                TOP + (line as f64 + 0.5) * LINE,
                colour_of(value),
                &digits.signed(value),
            );
        }
        canvas.line(&[(scale.at(0.0), TOP), (scale.at(0.0), bottom)], GREY, 1.0);
        canvas.x_axis(&scale, ends, bottom);
    }
    canvas.text_near(
        (left + panel, bottom + 38.0),
        Style::PLAIN,
        &format!("contribution ({})", subjects[0].unit),
    );
    let notes =
        [format!("left: {}", subjects[0].caption), format!("right: {}", subjects[1].caption)];
    Ok(canvas.finish("two explanations of one row", bottom + 42.0, &[&notes[0], &notes[1]]))
}
