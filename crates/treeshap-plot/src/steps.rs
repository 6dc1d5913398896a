//! Arrows that lead from one total to another, for waterfalls and drift.

use crate::Plot;
use crate::draw::*;

const TOP: f64 = 38.0;
const WIDEST_ASIDE: f64 = 230.0;

pub(crate) struct Step<'a> {
    pub label: Label,
    pub value: f64,
    /// The value as it is written.
    pub number: String,
    /// A remark at the right edge, or nothing.
    pub aside: &'a str,
}

/// The steps are listed from the top down, and are climbed from the bottom up.
pub(crate) struct Steps<'a> {
    pub steps: Vec<Step<'a>>,
    pub start: f64,
    pub start_text: String,
    pub end_text: String,
    pub quantity: &'a str,
}

impl Steps<'_> {
    pub fn plot(&self, kind: &'static str, caption: &str) -> Plot {
        // Step `nth` leads from `levels[nth + 1]` to `levels[nth]`.
        let mut levels = vec![self.start; self.steps.len() + 1];
        for (nth, step) in self.steps.iter().enumerate().rev() {
            levels[nth] = levels[nth + 1] + step.value;
        }

        let mut canvas = Canvas::default();
        let labels: Vec<Label> = self.steps.iter().map(|step| step.label.clone()).collect();
        let left = canvas.labels(&labels, TOP, LINE);
        let right = self.draw_asides(&mut canvas);
        let bottom = TOP + LINE * self.steps.len() as f64 + 6.0;
        let scale = Scale::new(levels.iter().copied(), [left + NUMBER_ROOM, right - NUMBER_ROOM]);
        for (nth, step) in self.steps.iter().enumerate() {
            let y = middle_of(nth);
            let from = scale.at(levels[nth + 1]);
            let next = if nth + 1 == self.steps.len() { bottom } else { y + LINE };
            canvas.dashed(&[(from, y), (from, next)], GREY);
            arrow(&mut canvas, [from, scale.at(levels[nth])], y, step);
        }

        let end = scale.at(levels[0]);
        canvas.dashed(&[(end, TOP - 10.0), (end, TOP + 5.0)], GREY);
        canvas.text_near((end, TOP - 20.0), Style::PLAIN, &self.end_text);
        canvas.x_axis(&scale, [left, right], bottom);
        let start = scale.at(self.start);
        let pointer = [(0.0, 24.0), (-4.0, 30.0), (4.0, 30.0)];
        canvas.shape(&pointer.map(|(x, y)| (start + x, bottom + y)), GREY);
        canvas.text_near((start, bottom + 40.0), Style::PLAIN, &self.start_text);
        let middle = f64::midpoint(left, right + MARGIN);
        canvas.text_near((middle, bottom + 60.0), Style::PLAIN, self.quantity);
        canvas.finish(kind, bottom + 64.0, &[caption])
    }

    /// Gives the right edge of what is left for the arrows.
    fn draw_asides(&self, canvas: &mut Canvas) -> f64 {
        let style = Style::SMALL.coloured(GREY);
        let widest = self.steps.iter().map(|step| measure(step.aside, style)).fold(0.0, f64::max);
        let x = WIDTH - MARGIN - widest.min(WIDEST_ASIDE);
        for (nth, step) in self.steps.iter().enumerate() {
            let lines = wrap_within(step.aside, style, WIDEST_ASIDE, 2);
            let first = middle_of(nth) - 6.5 * (lines.len() as f64 - 1.0);
            for (below, line) in lines.iter().enumerate() {
                canvas.text((x, first + 13.0 * below as f64), style, line);
            }
        }
        x
    }
}

fn middle_of(line: usize) -> f64 {
    TOP + (line as f64 + 0.5) * LINE
}

fn arrow(canvas: &mut Canvas, [from, to]: [f64; 2], y: f64, step: &Step<'_>) {
    let colour = colour_of(step.value);
    let sign = if step.value < 0.0 { -1.0 } else { 1.0 };
    let length = (to - from).abs();
    // A sliver stays visible.
    let tip = from + sign * length.max(1.0);
    let neck = tip - sign * length.clamp(1.0, 6.0);
    let corners =
        [(from, y - 10.0), (neck, y - 10.0), (tip, y), (neck, y + 10.0), (from, y + 10.0)];
    canvas.shape(&corners, colour);
    let style = Style::SMALL.coloured(colour);
    if length > measure(&step.number, style) + 16.0 {
        canvas.text((f64::midpoint(from, neck), y), style.coloured(WHITE).centred(), &step.number);
    } else if step.value < 0.0 {
        canvas.text((tip - 5.0, y), style.ending(), &step.number);
    } else {
        canvas.text((tip + 5.0, y), style, &step.number);
    }
}
