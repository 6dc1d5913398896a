//! Every row's value for each of the most important players.

use std::collections::BTreeMap;

use super::{Dot, Overview};
use crate::draw::*;
use crate::{Plot, Result, thousands};

const N_SHADES: usize = 11;
const ROW: f64 = 36.0;

impl Overview {
    /// A line of dots for each of the `count` most important players, coloured by their inputs.
    pub fn beeswarm(&self, count: usize) -> Result<Plot> {
        let (shown, others) = self.ranked(count)?;
        let labels: Vec<_> =
            shown.iter().map(|&player| Label::plain(&self.players[player].name)).collect();
        let lines: Vec<_> = shown.iter().map(|&player| self.dots(player)).collect();

        let (mut canvas, right, bottom) =
            (Canvas::default(), WIDTH - MARGIN - 62.0, MARGIN + ROW * shown.len() as f64 + 6.0);
        let left = canvas.labels(&labels, MARGIN, ROW);
        for nth in 0..shown.len() {
            let y = MARGIN + (nth as f64 + 0.5) * ROW;
            canvas.dashed(&[(left, y), (right, y)], FAINT);
        }
        let scale = Scale::new(
            lines.iter().flatten().map(|dot| dot.value).chain([0.0]),
            [left + 8.0, right - 8.0],
        );
        canvas.line(&[(scale.at(0.0), MARGIN), (scale.at(0.0), bottom)], GREY, 1.0);
        let mut has_grey = false;
        for (nth, (dots, &player)) in lines.iter().zip(&shown).enumerate() {
            let shades = shades(dots, self.players[player].categories.is_none());
            has_grey |= shades.contains(&None);
            let points = pile_up(
                dots.iter().map(|dot| scale.at(dot.value)),
                MARGIN + (nth as f64 + 0.5) * ROW,
            );
            // Drawing in several passes keeps any one colour from covering the others.
            for pass in 0..3 {
                let mut by_shade = BTreeMap::<_, Vec<_>>::new();
                shades.iter().zip(&points).skip(pass).step_by(3).for_each(|(shade, &point)| {
                    by_shade
                        .entry(shade.map(|shade| (shade * 4 + pass * 5) % N_SHADES).zip(*shade))
                        .or_default()
                        .push(point)
                });
                for (shade, points) in by_shade {
                    canvas.dots(
                        &points,
                        &shade.map_or(NO_ORDER.into(), |(_, shade)| {
                            blend(&LOW_TO_HIGH, shade as f64 / (N_SHADES - 1) as f64)
                        }),
                    );
                }
            }
        }
        canvas.x_axis(&scale, [left, right], bottom);
        canvas.text_near(
            (f64::midpoint(left, right), bottom + 38.0),
            Style::PLAIN,
            &format!("contribution ({})", self.unit),
        );
        canvas.colour_bar(&LOW_TO_HIGH, right + 16.0, [bottom, MARGIN], ["low", "high"]);
        if shown.len() > 3 {
            canvas.text(
                (right + 38.0, f64::midpoint(MARGIN, bottom)),
                Style::SMALL.centred().turned(-90.0),
                "feature value",
            );
        }
        let grey = has_grey.then(|| "grey is a category, a group or a missing value".to_owned());
        let hidden = (!others.is_empty())
            .then(|| format!("{} less important features are not shown", thousands(others.len())));
        let notes: Vec<_> = grey.into_iter().chain(hidden).collect();
        Ok(canvas.finish(
            "beeswarm plot",
            bottom + 42.0,
            &[&self.sample_note(), &notes.join("; "), &self.caption],
        ))
    }
}

/// Each dot's shade, from the 5th to the 95th percentile of the inputs.
fn shades(dots: &[Dot], is_ordered: bool) -> Vec<Option<usize>> {
    let mut inputs: Vec<f64> =
        dots.iter().map(|dot| dot.input).filter(|input| input.is_finite()).collect();
    inputs.sort_by(f64::total_cmp);
    let middle = &inputs[inputs.len() / 20..inputs.len() - inputs.len() / 20];
    let range = if middle.first() == middle.last() { &inputs } else { middle };
    let scale = Scale::new(range.iter().copied(), [0.0, (N_SHADES - 1) as f64]);
    dots.iter()
        .map(|dot| {
            (is_ordered && !dot.input.is_nan()).then(|| scale.at(dot.input).round() as usize)
        })
        .collect()
}

/// Stacks dots that would overlap above and below `y`, squeezed to fit their line.
fn pile_up(positions: impl Iterator<Item = f64>, y: f64) -> Vec<Point> {
    let mut piles = BTreeMap::<i64, i32>::new();
    let mut place = |x: f64| {
        let height = piles.entry((x / 4.0).round() as i64).or_default();
        *height += 1;
        (x, f64::from(*height / 2 * if *height % 2 == 0 { 1 } else { -1 }))
    };
    let points: Vec<Point> = positions.map(&mut place).collect();
    let step =
        ((ROW / 2.0 - 4.0) / points.iter().fold(1.0, |most, point| point.1.max(most))).min(3.5);
    points.into_iter().map(|(x, level)| (x, y + level * step)).collect()
}
