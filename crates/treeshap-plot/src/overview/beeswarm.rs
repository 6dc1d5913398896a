//! Every row's value for each of the most important players.

use std::collections::BTreeMap;

use super::colouring::Palette;
use super::{Dot, Overview};
use crate::draw::*;
use crate::{Plot, Ranking, Result, thousands};

/// The height of one player's swarm.
const SWARM: f64 = 36.0;

impl Overview {
    /// A line of dots for each of the `count` most important players, coloured by their inputs.
    pub fn beeswarm(&self, count: usize) -> Result<Plot> {
        let Ranking { shown, others } = self.ranked(count)?;
        let labels: Vec<_> =
            shown.iter().map(|&player| Label::plain(&self.players[player].name)).collect();
        let swarms: Vec<_> = shown.iter().map(|&player| self.dots_with_extremes(player)).collect();

        let mut canvas = Canvas::default();
        let left = canvas.labels(&labels, MARGIN, SWARM);
        let right = WIDTH - MARGIN - 62.0;
        let bottom = MARGIN + SWARM * shown.len() as f64 + 6.0;
        let middle_of = |nth: usize| MARGIN + (nth as f64 + 0.5) * SWARM;
        for nth in 0..shown.len() {
            canvas.dashed(&[(left, middle_of(nth)), (right, middle_of(nth))], FAINT);
        }
        let values = swarms.iter().flatten().map(|dot| dot.value);
        let scale = Scale::new(values.chain([0.0]), [left + 8.0, right - 8.0]);
        canvas.line(&[(scale.at(0.0), MARGIN), (scale.at(0.0), bottom)], GREY, 1.0);
        let mut has_grey = false;
        for (nth, (dots, &player)) in swarms.iter().zip(&shown).enumerate() {
            let inputs = self.ordered_inputs(player, dots);
            has_grey |= inputs.iter().any(|input| input.is_nan());
            let points = pile_up(dots.iter().map(|dot| scale.at(dot.value)), middle_of(nth));
            Palette::of_numbers(&inputs).draw(&mut canvas, &points, &inputs);
        }

        canvas.x_axis(&scale, [left, right], bottom);
        let quantity = format!("contribution ({})", self.unit);
        canvas.text_near((f64::midpoint(left, right), bottom + 38.0), Style::PLAIN, &quantity);
        canvas.colour_bar(&LOW_TO_HIGH, right + 16.0, [bottom, MARGIN], ["low", "high"]);
        if shown.len() > 3 {
            let at = (right + 38.0, f64::midpoint(MARGIN, bottom));
            canvas.text(at, Style::SMALL.centred().turned(-90.0), "feature value");
        }
        let mut notes = Vec::new();
        if has_grey {
            notes.push("grey is a category, a group or a missing value".to_owned());
        }
        if !others.is_empty() {
            notes
                .push(format!("{} less important features are not shown", thousands(others.len())));
        }
        let notes = [&self.sample_note(true), &notes.join("; "), self.caption.as_str()];
        Ok(canvas.finish("beeswarm plot", bottom + 42.0, &notes))
    }

    /// The dots' inputs if they are numbers, and otherwise NaN.
    fn ordered_inputs(&self, player: usize, dots: &[Dot]) -> Vec<f64> {
        match self.players[player].input {
            Some(input) if self.features[input].is_number() => {
                dots.iter().map(|dot| dot.input).collect()
            }
            _ => vec![f64::NAN; dots.len()],
        }
    }
}

/// Stacks dots that would overlap in turn above and below `y`, squeezed to fit their swarm.
fn pile_up(positions: impl Iterator<Item = f64>, y: f64) -> Vec<Point> {
    let mut piles = BTreeMap::<i64, i32>::new();
    let mut points = Vec::new();
    for x in positions {
        let height = piles.entry((x / 4.0).round() as i64).or_default();
        *height += 1;
        let side = if *height % 2 == 0 { 1 } else { -1 };
        points.push((x, f64::from(side * (*height / 2))));
    }
    let highest = points.iter().map(|&(_, level)| level).fold(1.0, f64::max);
    let step = ((SWARM / 2.0 - 4.0) / highest).min(3.5);
    points.into_iter().map(|(x, level)| (x, y + level * step)).collect()
}
