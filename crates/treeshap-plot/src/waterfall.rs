//! One row, from its base value to its prediction.

use treeshap_core::Unit;

use crate::draw::*;
use crate::{Digits, Error, Plot, Result, Subject, factor, in_unit, rank};

const TOP: f64 = 38.0;

impl Subject<'_> {
    /// One row's `count` largest values, and the sum of the others, stacked up from the base value.
    pub fn waterfall(&self, row: usize, count: usize) -> Result<Plot> {
        self.check_row(row)?;
        if !self.is_additive {
            return Err(Error::NotAdditive);
        }
        let (shown, others) = rank(self.values.row(row).iter().copied(), count);
        crate::check_lines(shown.len())?;
        let (mut labels, mut values) = self.lines(row, &shown, &others);
        let mut base = self.base_values[row];
        if let Some(offsets) = self.offsets {
            labels.push(Label { name: "offset".into(), detail: None });
            values.push(offsets[row]);
            base -= offsets[row];
        }
        let mut levels = vec![base];
        values.iter().rev().for_each(|value| levels.push(levels[levels.len() - 1] + value));
        levels.reverse();

        let (mut canvas, bottom) = (Canvas::default(), TOP + LINE * values.len() as f64 + 6.0);
        let left = canvas.labels(&labels, TOP, LINE, 0.0);
        let scale =
            Scale::new(levels.iter().copied(), [left + NUMBER_ROOM, WIDTH - MARGIN - NUMBER_ROOM]);
        let digits = digits_for(&values, base);
        let spell = |value| if self.as_factors { factor(value) } else { digits.signed(value) };
        let [base_text, prediction_text] = match (self.as_factors, self.offsets) {
            (true, _) => [base, levels[0]].map(|total| in_unit(Unit::Target, total.exp())),
            (false, Some(_)) => [digits.plain(base), self.total_text(row, 1, digits)],
            (false, None) => [0, 1].map(|end| self.total_text(row, end, digits)),
        };
        for (nth, &value) in values.iter().enumerate() {
            let (y, from, to) =
                (TOP + (nth as f64 + 0.5) * LINE, scale.at(levels[nth + 1]), scale.at(levels[nth]));
            let next = if nth + 1 == values.len() { bottom } else { y + LINE };
            canvas.dashed(&[(from, y), (from, next)], GREY);
            arrow(&mut canvas, [from, to], y, value, &spell(value));
        }
        let end = scale.at(levels[0]);
        canvas.dashed(&[(end, TOP - 10.0), (end, TOP + 5.0)], GREY);
        canvas.text_near((end, TOP - 20.0), Style::PLAIN, &format!("prediction {prediction_text}"));
        canvas.x_axis(&scale, [left, WIDTH - MARGIN], bottom);
        canvas.shape(
            &[(0.0, 24.0), (-4.0, 30.0), (4.0, 30.0)]
                .map(|(x, y)| (scale.at(base) + x, bottom + y)),
            GREY,
        );
        canvas.text_near(
            (scale.at(base), bottom + 40.0),
            Style::PLAIN,
            &format!("base value {base_text}"),
        );
        canvas.text_near(
            (f64::midpoint(left, WIDTH), bottom + 60.0),
            Style::PLAIN,
            self.unit.name(),
        );
        Ok(canvas.finish("waterfall plot", bottom + 64.0, &[&self.caption]))
    }

    /// A label and a value for each `shown` player, and then for the `others` together.
    pub(crate) fn lines(
        &self,
        row: usize,
        shown: &[usize],
        others: &[usize],
    ) -> (Vec<Label>, Vec<f64>) {
        let value = |&player: &usize| self.values[[row, player]];
        let rest = (!others.is_empty())
            .then(|| (Label::others(others.len()), others.iter().map(value).sum()));
        shown.iter().map(|player| (self.label(row, *player), value(player))).chain(rest).unzip()
    }
}

/// The digits that suit the values, or the base value if they are all zero.
pub(crate) fn digits_for(values: &[f64], base: f64) -> Digits {
    if values.iter().all(|&value| value == 0.0) {
        Digits::suiting([base])
    } else {
        Digits::suiting(values.iter().copied())
    }
}

fn arrow(canvas: &mut Canvas, [from, to]: [f64; 2], y: f64, value: f64, number: &str) {
    let (colour, sign) = (colour_of(value), if value < 0.0 { -1.0 } else { 1.0 });
    // A sliver stays visible.
    let tip = from + sign * (to - from).abs().max(1.0);
    let neck = tip - sign * (tip - from).abs().min(6.0);
    canvas.shape(
        &[(from, y - 10.0), (neck, y - 10.0), (tip, y), (neck, y + 10.0), (from, y + 10.0)],
        colour,
    );
    let style = Style::SMALL.coloured(colour);
    if (to - from).abs() > measure(number, style) + 16.0 {
        canvas.text((f64::midpoint(from, neck), y), style.coloured("#ffffff").centred(), number);
    } else {
        canvas.text(
            (tip + sign * 5.0, y),
            if value < 0.0 { style.ending() } else { style },
            number,
        );
    }
}
