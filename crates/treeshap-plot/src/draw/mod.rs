//! The few shapes that plots are made of. All text reaches the SVG through here, escaped.

mod axis;
mod colour;
mod text;

use std::fmt::Write;

pub(crate) use self::axis::{Column, Scale, Y_TITLE_ROOM, width_of_key};
pub(crate) use self::colour::*;
pub(crate) use self::text::{Label, Style, escape, fit, left_of_drawing, measure, wrap_within};
use crate::Plot;

pub(crate) const WIDTH: f64 = 760.0;
pub(crate) const MARGIN: f64 = 14.0;
/// The height of one player's line.
pub(crate) const LINE: f64 = 30.0;
/// Room beside a bar for its number.
pub(crate) const NUMBER_ROOM: f64 = 70.0;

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

    /// A thin line, which darkens where others lie on it.
    pub fn faint_line(&mut self, points: &[Point]) {
        self.stroke(points, format_args!(r#"stroke="{GREY}" stroke-opacity=".3""#));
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

    /// Rectangles between opposite corners, as one path that leaves no seam beside its neighbours.
    pub fn tiles(&mut self, corners: &[[Point; 2]], colour: &str) {
        let tile = |[(x1, y1), (x2, y2)]: &[Point; 2]| {
            format!("M{x1:.1} {y1:.1}H{x2:.1}V{y2:.1}H{x1:.1}Z")
        };
        let path: String = corners.iter().map(tile).collect();
        _ = writeln!(self.0, r#"<path d="{path}" fill="{colour}" shape-rendering="crispEdges"/>"#);
    }

    /// One large dot.
    pub fn mark(&mut self, (x, y): Point, colour: &str) {
        _ = writeln!(
            self.0,
            r#"<path d="M{x:.1} {y:.1}h.1" stroke="{colour}" stroke-width="11" stroke-linecap="round"/>"#
        );
    }

    /// A bar from `zero` to `end`, with its number beyond the end.
    pub fn bar(&mut self, [zero, end]: [f64; 2], y: f64, colour: &'static str, number: &str) {
        self.rectangle((zero, y - 10.0), (end, y + 10.0), colour);
        let style = Style::SMALL.coloured(colour);
        if end < zero {
            self.text((end - 5.0, y), style.ending(), number);
        } else {
            self.text((end + 5.0, y), style, number);
        }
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
        _ = write!(self.0, "<g><title>{}</title>", escape(tip));
        draw(self);
        self.0 += "</g>\n";
    }

    /// Ends a picture whose drawing stops at `bottom`, with some small print.
    pub fn finish(mut self, kind: &'static str, mut bottom: f64, notes: &[&str]) -> Plot {
        for note in notes {
            for line in wrap_within(note, Style::NOTE, WIDTH - 2.0 * MARGIN, 3) {
                bottom += 16.0;
                self.text((MARGIN, bottom), Style::NOTE, &line);
            }
        }
        Plot::new(kind, self.0, (bottom + MARGIN).ceil())
    }

    /// What has been drawn, as SVG elements.
    pub fn elements(&self) -> &str {
        &self.0
    }
}

fn outline(points: &[Point]) -> String {
    let pairs: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect();
    format!("M{}", pairs.join("L"))
}
