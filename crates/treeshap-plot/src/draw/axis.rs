//! From numbers to positions, with round ticks.

use super::{Canvas, INK, Style, blend, fit, measure};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Scale {
    numbers: [f64; 2],
    pub positions: [f64; 2],
}

impl Scale {
    /// Spreads the finite `numbers` over `positions`. If they are all one, it stands in the middle.
    pub fn new(numbers: impl IntoIterator<Item = f64>, positions: [f64; 2]) -> Self {
        let finite = numbers.into_iter().filter(|number| number.is_finite());
        let [least, most] = finite
            .map(|number| [number; 2])
            .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            .unwrap_or_default();
        let size = least.abs().max(most.abs());
        let slack = match most - least > 1e-12 * size.max(1e-280) {
            true => 0.0,
            false if size < 1e-280 => 1.0,
            false => size / 10.0,
        };
        Self { numbers: [least - slack, most + slack], positions }
    }

    pub fn at(&self, number: f64) -> f64 {
        let ([least, most], [from, to]) = (self.numbers, self.positions);
        // Halving first keeps the differences finite.
        let share = (number / 2.0 - least / 2.0) / (most / 2.0 - least / 2.0);
        from + (to - from) * if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }

    /// Round numbers and their text, as many as have `room` for that text between them.
    fn ticks(&self, room: impl Fn(&str) -> f64) -> Vec<(f64, String)> {
        let ([least, most], length) = (self.numbers, (self.positions[1] - self.positions[0]).abs());
        let power = 10_f64.powf((most / 10.0 - least / 10.0).log10().floor());
        let ticks_at = |step: f64| {
            let (size, decimals) = (least.abs().max(most.abs()), -(step.log10() + 1e-9).floor());
            let text = |tick: f64| match decimals > 6.0 || size >= 1e9 {
                true if tick != 0.0 => format!(
                    "{tick:.*e}",
                    (size.log10().floor() + decimals).clamp(0.0, 15.0) as usize
                ),
                true => "0".into(),
                false => format!("{tick:.*}", decimals.max(0.0) as usize),
            };
            let numbers =
                (0..=100).map(|nth| ((least / step - 1e-9).ceil() + f64::from(nth)) * step + 0.0);
            let ticks: Vec<_> = numbers
                .take_while(|&tick| tick <= most + 1e-9 * step)
                .map(|tick| (tick, text(tick)))
                .collect();
            let gap = length * (step / 2.0) / (most / 2.0 - least / 2.0);
            ticks.iter().all(|(_, text)| room(text) <= gap).then_some(ticks)
        };
        [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]
            .into_iter()
            .find_map(|factor| ticks_at(factor * power))
            .unwrap_or_default()
    }
}

impl Canvas {
    /// An axis from `ends[0]` to `ends[1]` at the height `y`. Its numbers reach 24 below that.
    pub fn x_axis(&mut self, scale: &Scale, ends: [f64; 2], y: f64) {
        self.line(&ends.map(|x| (x, y)), INK, 1.0);
        for (tick, text) in scale.ticks(|text| (measure(text, Style::SMALL) + 16.0).max(50.0)) {
            self.line(&[(scale.at(tick), y), (scale.at(tick), y + 4.0)], INK, 1.0);
            self.text_near((scale.at(tick), y + 15.0), Style::SMALL, &text);
        }
    }

    /// An upright axis with its title, at the left edge. Gives its position.
    pub fn y_axis(&mut self, scale: &Scale, ends: [f64; 2], title: &str) -> f64 {
        let ticks = scale.ticks(|_| 36.0);
        let x =
            44.0 + ticks.iter().map(|(_, text)| measure(text, Style::SMALL)).fold(0.0, f64::max);
        self.line(&ends.map(|y| (x, y)), INK, 1.0);
        for (tick, text) in ticks {
            self.line(&[(x - 4.0, scale.at(tick)), (x, scale.at(tick))], INK, 1.0);
            self.text((x - 8.0, scale.at(tick)), Style::SMALL.ending(), &text);
        }
        self.text(
            (20.0, f64::midpoint(ends[0], ends[1])),
            Style::PLAIN.centred().turned(-90.0),
            title,
        );
        x
    }
}

impl Canvas {
    /// Names under columns that are `width` apart, slanted if need be. Gives how far down they reach.
    pub fn column_labels(&mut self, columns: &[(f64, &str)], width: f64, y: f64) -> f64 {
        let fits = columns.iter().all(|(_, name)| measure(name, Style::SMALL) < width - 4.0);
        let mut reach: f64 = 24.0;
        for &(x, name) in columns {
            if fits {
                self.text((x, y + 15.0), Style::SMALL.centred(), name);
            } else {
                let name = fit(name, Style::SMALL, (1.4 * (x - 6.0)).min(170.0));
                self.text((x, y + 8.0), Style::SMALL.ending().turned(-45.0), &name);
                reach = reach.max(14.0 + 0.71 * measure(&name, Style::SMALL));
            }
        }
        y + reach
    }

    /// An upright key to colours, from its low end to its high one, with a word at each.
    pub fn colour_bar(
        &mut self,
        stops: &[[u8; 3]],
        x: f64,
        [low, high]: [f64; 2],
        words: [&str; 2],
    ) {
        const SLICES: u8 = 24;
        let y = |slice: u8| low + (high - low) * f64::from(slice) / f64::from(SLICES);
        for slice in 0..SLICES {
            self.rectangle(
                (x, y(slice) + 0.5),
                (x + 9.0, y(slice + 1)),
                &blend(stops, f64::from(slice) / f64::from(SLICES - 1)),
            );
        }
        self.text((x + 14.0, low - 6.0), Style::SMALL, words[0]);
        self.text((x + 14.0, high + 6.0), Style::SMALL, words[1]);
    }
}
