//! The few shapes that plots are made of. All text reaches the SVG through here, escaped.

mod axis;
mod text;

use std::fmt::Write;

pub(crate) use self::axis::Scale;
pub(crate) use self::text::{Label, Style, fit, measure, thousands};
use crate::Plot;

/// Red against blue stays distinct under every common kind of colour blindness.
pub(crate) const RED: &str = "#d6204e";
pub(crate) const BLUE: &str = "#1874cd";
pub(crate) const INK: &str = "#222222";
pub(crate) const GREY: &str = "#6b6b6b";
pub(crate) const FAINT: &str = "#dddddd";

pub(crate) const WIDTH: f64 = 760.0;
pub(crate) const MARGIN: f64 = 14.0;
/// The height of one player's line.
pub(crate) const LINE: f64 = 30.0;
/// Room beside a bar for its number.
pub(crate) const NUMBER_ROOM: f64 = 70.0;

pub(crate) fn colour_of(value: f64) -> &'static str {
    if value < 0.0 {
        BLUE
    } else if value > 0.0 {
        RED
    } else {
        GREY
    }
}

/// The colour `share` of the way along `stops`.
pub(crate) fn blend(stops: &[[u8; 3]], share: f64) -> String {
    let position = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let first = (position as usize).min(stops.len() - 2);
    let channel = |at: usize| {
        let [from, to] = [first, first + 1].map(|stop| f64::from(stops[stop][at]));
        (from + (to - from) * (position - first as f64)).round() as u8
    };
    format!("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2))
}

pub(crate) type Point = (f64, f64);

#[derive(Default)]
pub(crate) struct Canvas(String);

impl Canvas {
    pub fn line(&mut self, points: &[Point], colour: &str, width: f64) {
        self.stroke(points, format_args!(r#"stroke="{colour}" stroke-width="{width}""#));
    }

    pub fn dashed(&mut self, points: &[Point], colour: &str) {
        self.stroke(points, format_args!(r#"stroke="{colour}" stroke-dasharray="3 3""#));
    }

    fn stroke(&mut self, points: &[Point], style: std::fmt::Arguments<'_>) {
        _ = writeln!(self.0, r#"<path d="{}" fill="none" {style}/>"#, outline(points));
    }

    pub fn shape(&mut self, points: &[Point], colour: &str) {
        _ = writeln!(self.0, r#"<path d="{}Z" fill="{colour}"/>"#, outline(points));
    }

    pub fn rectangle(&mut self, (x1, y1): Point, (x2, y2): Point, colour: &str) {
        self.shape(&[(x1, y1), (x2, y1), (x2, y2), (x1, y2)], colour);
    }

    /// A bar from `zero` to `end`, with its number beyond the end.
    pub fn bar(&mut self, [zero, end]: [f64; 2], y: f64, colour: &'static str, number: &str) {
        self.rectangle((zero, y - 10.0), (end, y + 10.0), colour);
        let style = Style::SMALL.coloured(colour);
        let (x, style) = if end < zero { (end - 5.0, style.ending()) } else { (end + 5.0, style) };
        self.text((x, y), style, number);
    }

    /// Round dots, as one path: it takes a tenth of the bytes that circles would.
    pub fn dots(&mut self, points: &[Point], colour: &str) {
        if !points.is_empty() {
            let moves: String = points.iter().map(|(x, y)| format!("M{x:.1} {y:.1}h.1")).collect();
            _ = writeln!(
                self.0,
                r#"<path d="{moves}" stroke="{colour}" stroke-width="4.5" stroke-linecap="round" stroke-opacity=".85"/>"#
            );
        }
    }

    /// Shows `tip` while the pointer is over what `draw` draws.
    pub fn with_tip(&mut self, tip: &str, draw: impl FnOnce(&mut Self)) {
        _ = write!(self.0, "<g><title>{}</title>", text::escape(tip));
        draw(self);
        self.0 += "</g>\n";
    }

    /// Ends a picture whose drawing stops at `bottom`, with some lines of small print.
    pub fn finish(mut self, kind: &str, mut bottom: f64, notes: &[&str]) -> Plot {
        for note in notes.iter().filter(|note| !note.is_empty()) {
            bottom += 16.0;
            self.text((MARGIN, bottom), Style::NOTE, &fit(note, Style::NOTE, WIDTH - 2.0 * MARGIN));
        }
        let height = (bottom + MARGIN).ceil();
        Plot(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
             role=\"img\" aria-label=\"{kind}\" font-family=\"Arial, Helvetica, 'Liberation Sans', 'DejaVu Sans', sans-serif\">\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#ffffff\"/>\n{}</svg>\n",
            self.0
        ))
    }
}

fn outline(points: &[Point]) -> String {
    points
        .iter()
        .enumerate()
        .map(|(at, (x, y))| format!("{}{x:.1} {y:.1}", if at == 0 { 'M' } else { 'L' }))
        .collect()
}
