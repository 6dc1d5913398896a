//! From numbers to positions; and the axes and keys that lead back from positions and colours.

use super::text::{wrap, wrap_within};
use super::{Canvas, INK, MARGIN, Style, WIDTH, blend, measure};
use crate::Digits;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Scale {
    pub least: f64,
    pub most: f64,
    /// Where the least and the most are.
    positions: [f64; 2],
}

struct Tick {
    number: f64,
    text: String,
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
        let slack = if most - least > 1e-12 * size.max(1e-280) {
            0.0
        } else if size < 1e-280 {
            1.0
        } else {
            size / 10.0
        };
        Self { least: least - slack, most: most + slack, positions }
    }

    /// The same positions for a range that is `share` of itself longer at each end.
    pub fn widened(self, share: f64) -> Self {
        let slack = 2.0 * share * self.half_span();
        let least = (self.least - slack).max(f64::MIN);
        let most = (self.most + slack).min(f64::MAX);
        Self { least, most, ..self }
    }

    /// Unlike the whole, half of the span is always finite.
    fn half_span(&self) -> f64 {
        self.most / 2.0 - self.least / 2.0
    }

    /// A number's position. One that is out of range stays at the nearer end.
    pub fn at(&self, number: f64) -> f64 {
        let [from, to] = self.positions;
        let share = (number / 2.0 - self.least / 2.0) / self.half_span();
        if share.is_nan() { from } else { from + (to - from) * share.clamp(0.0, 1.0) }
    }

    /// Round numbers, as many as have `room` for their text between them.
    fn ticks(&self, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let length = (self.positions[1] - self.positions[0]).abs();
        let power = 10_f64.powf((self.most / 10.0 - self.least / 10.0).log10().floor());
        for factor in [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0] {
            let step = factor * power;
            let gap = length * (step / 2.0) / self.half_span();
            let ticks = self.multiples_of(step);
            if ticks.iter().all(|tick| room(&tick.text) <= gap) {
                return ticks;
            }
        }
        Vec::new()
    }

    fn multiples_of(&self, step: f64) -> Vec<Tick> {
        let digits = Digits::for_steps(step, self.least.abs().max(self.most.abs()));
        let first = (self.least / step - 1e-9).ceil();
        (0..=100)
            .map(|nth| (first + f64::from(nth)) * step)
            .take_while(|&number| number <= self.most + 1e-9 * step)
            .map(|number| Tick { number, text: digits.plain(number) })
            .collect()
    }

    fn upright_ticks(&self) -> Vec<Tick> {
        self.ticks(|_| 36.0)
    }

    /// How wide the numbers of an upright axis are.
    pub fn width_of_numbers(&self) -> f64 {
        let ticks = self.upright_ticks();
        ticks.iter().map(|tick| measure(&tick.text, Style::SMALL)).fold(0.0, f64::max)
    }
}

/// A named place along the bottom of a plot.
pub(crate) struct Column<'a> {
    pub middle: f64,
    pub name: &'a str,
}

/// The room that the title of an upright axis takes at the left edge, with the gap after it.
pub(crate) const Y_TITLE_ROOM: f64 = 44.0;

impl Canvas {
    /// An axis from `ends[0]` to `ends[1]` at the height `y`. Its numbers reach 24 below that.
    pub fn x_axis(&mut self, scale: &Scale, ends: [f64; 2], y: f64) {
        self.line(&ends.map(|x| (x, y)), INK, 1.0);
        for tick in scale.ticks(|text| (measure(text, Style::SMALL) + 16.0).max(50.0)) {
            let x = scale.at(tick.number);
            self.line(&[(x, y), (x, y + 4.0)], INK, 1.0);
            self.text_near((x, y + 15.0), Style::SMALL, &tick.text);
        }
    }

    /// An upright axis with its title, at the left edge. Gives its position.
    pub fn y_axis(&mut self, scale: &Scale, ends: [f64; 2], title: &str) -> f64 {
        let x = Y_TITLE_ROOM + scale.width_of_numbers();
        self.line(&ends.map(|y| (x, y)), INK, 1.0);
        self.y_ticks(scale, x);
        self.upright_title(20.0, ends, title);
        x
    }

    /// The ticks and numbers to the left of an upright axis at `x`.
    pub fn y_ticks(&mut self, scale: &Scale, x: f64) {
        for tick in scale.upright_ticks() {
            let y = scale.at(tick.number);
            self.line(&[(x - 4.0, y), (x, y)], INK, 1.0);
            self.text((x - 8.0, y), Style::SMALL.ending(), &tick.text);
        }
    }

    /// Text that is read upwards, between two heights and on one line or two.
    pub fn upright_title(&mut self, x: f64, [bottom, top]: [f64; 2], title: &str) {
        let style = Style::PLAIN.centred().turned(-90.0);
        let lines = wrap_within(title, style, bottom - top + MARGIN, 2);
        let first = x - 6.5 * (lines.len() as f64 - 1.0);
        for (nth, line) in lines.iter().enumerate() {
            self.text((first + 13.0 * nth as f64, f64::midpoint(bottom, top)), style, line);
        }
    }

    /// Names under columns that are `width` apart: on a few lines, or slanted if that is not enough.
    /// Gives how far down they reach.
    pub fn column_labels(&mut self, columns: &[Column<'_>], width: f64, y: f64) -> f64 {
        const MOST_LINES: usize = 4;
        let room = width - 4.0;
        let wrapped: Vec<Vec<String>> =
            columns.iter().map(|column| wrap(column.name, Style::SMALL, room)).collect();
        let n_lines = wrapped.iter().map(Vec::len).fold(1, usize::max);
        let fits = |line: &String| measure(line.trim_end(), Style::SMALL) <= room;
        if n_lines > MOST_LINES || !wrapped.iter().flatten().all(fits) {
            return self.slanted_labels(columns, y);
        }
        for (column, lines) in columns.iter().zip(&wrapped) {
            for (nth, line) in lines.iter().enumerate() {
                let at = (column.middle, y + 15.0 + 14.0 * nth as f64);
                self.text(at, Style::SMALL.centred(), line.trim_end());
            }
        }
        y + 10.0 + 14.0 * n_lines as f64
    }

    fn slanted_labels(&mut self, columns: &[Column<'_>], y: f64) -> f64 {
        let style = Style::SMALL.ending().turned(-45.0);
        let mut reach: f64 = 24.0;
        for column in columns {
            let room = (1.4 * (column.middle - 6.0)).min(170.0);
            self.text_within((column.middle, y + 8.0), style, column.name, room);
            reach = reach.max(14.0 + 0.71 * measure(column.name, style).min(room));
        }
        y + reach
    }

    /// An upright key to colours, from its low end to its high one, with a word at each.
    pub fn colour_bar(&mut self, stops: &[[u8; 3]], x: f64, ends: [f64; 2], words: [&str; 2]) {
        self.shades(stops, x, ends);
        self.text((x + 14.0, ends[0] - 6.0), Style::SMALL, words[0]);
        self.text((x + 14.0, ends[1] + 6.0), Style::SMALL, words[1]);
    }

    /// The same with a scale of numbers and a title, which together are `width_of_key` wide.
    pub fn colour_scale(&mut self, stops: &[[u8; 3]], x: f64, scale: &Scale, title: &str) {
        self.shades(stops, x, scale.positions);
        for tick in scale.upright_ticks() {
            self.text((x + 14.0, scale.at(tick.number)), Style::SMALL, &tick.text);
        }
        self.upright_title(x + scale.width_of_numbers() + 32.0, scale.positions, title);
    }

    fn shades(&mut self, stops: &[[u8; 3]], x: f64, [low, high]: [f64; 2]) {
        const SLICES: u8 = 24;
        let y = |slice: u8| low + (high - low) * f64::from(slice) / f64::from(SLICES);
        for slice in 0..SLICES {
            let colour = blend(stops, f64::from(slice) / f64::from(SLICES - 1));
            self.rectangle((x, y(slice) + 0.5), (x + 9.0, y(slice + 1)), &colour);
        }
    }

    /// Names after their colours, from `left` on and on as many lines as they need. Gives where
    /// they end.
    pub fn colour_key(&mut self, entries: &[(&str, &str)], left: f64, top: f64) -> f64 {
        const WIDEST: f64 = 260.0;
        let mut x = left;
        let mut y = top + 6.0;
        for (name, colour) in entries {
            let width = 16.0 + measure(name, Style::SMALL).min(WIDEST);
            if x > left && x + width > WIDTH - MARGIN {
                x = left;
                y += 18.0;
            }
            self.rectangle((x, y - 5.5), (x + 11.0, y + 5.5), colour);
            self.text_within((x + 16.0, y), Style::SMALL, name, WIDEST);
            x += width + 14.0;
        }
        y + 14.0
    }
}

/// The room that [`Canvas::colour_scale`] takes.
pub(crate) fn width_of_key(scale: &Scale) -> f64 {
    scale.width_of_numbers() + 40.0
}
