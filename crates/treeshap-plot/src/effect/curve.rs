//! The effect of one feature: a curve over its numbers, and marks for its categories.

use treeshap_core::ndarray::{ArrayView1, ArrayView2};

use super::layout::Layout;
use super::{FeatureAxis, Grid, distribution};
use crate::draw::*;
use crate::{Error, Plot, Result, thousands};

const TOP: f64 = MARGIN;
const BOTTOM: f64 = 220.0;
const MOST_LINES: usize = 100;

/// The partial dependence on one feature, perhaps with single rows' curves (ICE).
#[derive(Debug, Clone)]
pub struct Effect<'a> {
    /// The feature.
    pub feature: FeatureAxis,
    /// One for each of its places.
    pub values: ArrayView1<'a, f64>,
    /// Rows by places, for thin lines. Of more than 100 rows, 100 evenly spaced ones are drawn.
    pub lines: Option<ArrayView2<'a, f64>>,
    /// What is measured, such as `mean prediction (log-odds)`.
    pub quantity: String,
    /// A line under the plot that says how the numbers were made.
    pub caption: String,
}

impl Effect<'_> {
    /// The curves, over the distribution of the background if the feature has weights.
    pub fn plot(&self) -> Result<Plot> {
        self.feature.check(self.values.len())?;
        if self.lines.is_some_and(|lines| lines.ncols() != self.values.len()) {
            return Err(Error::Shapes("the lines and the values"));
        }
        let lines = self.drawn_lines();
        let right = WIDTH - MARGIN;

        // Only the places that are drawn set the heights, and those in turn set the left edge.
        let mut numbers = Vec::new();
        for band in Layout::new(&self.feature, [MARGIN, right]).bands() {
            numbers.push(self.values[band.place]);
            numbers.extend(lines.iter().map(|line| line[band.place]));
        }
        let heights = Scale::new(numbers, [BOTTOM, TOP]).widened(0.05);
        let mut canvas = Canvas::default();
        let left = canvas.y_axis(&heights, [BOTTOM, TOP], &self.quantity);
        let layout = Layout::new(&self.feature, [left, right]);

        for line in &lines {
            if !layout.numbered.is_empty() {
                canvas.faint_line(&curve(&layout, &heights, *line));
            }
            for (band, _) in &layout.named {
                let reach = (0.3 * band.length()).min(30.0);
                let y = heights.at(line[band.place]);
                canvas.faint_line(&[(band.centre - reach, y), (band.centre + reach, y)]);
            }
        }
        match curve(&layout, &heights, self.values)[..] {
            [] => {}
            [point] => canvas.mark(point, TEAL),
            ref points => canvas.line(points, TEAL, 2.5),
        }
        for (band, _) in &layout.named {
            canvas.mark((band.centre, heights.at(self.values[band.place])), TEAL);
        }

        let mut notes = Vec::new();
        notes.extend(self.lines_note(lines.len()));
        let mut axis = BOTTOM;
        if let Some(weights) = &self.feature.weights {
            axis += distribution::HEIGHT;
            distribution::draw(&mut canvas, &layout, weights, axis);
            notes.push("grey bars show where the background's rows lie".into());
        }
        if !layout.note.is_empty() {
            notes.push(layout.note.clone());
        }
        let below = layout.draw_across(&mut canvas, [left, right], axis);
        Ok(canvas.finish("partial dependence plot", below, &[&notes.join("; "), &self.caption]))
    }

    fn drawn_lines(&self) -> Vec<ArrayView1<'_, f64>> {
        let Some(lines) = &self.lines else { return Vec::new() };
        let n_drawn = lines.nrows().min(MOST_LINES);
        (0..n_drawn).map(|nth| lines.row(nth * lines.nrows() / n_drawn)).collect()
    }

    fn lines_note(&self, n_drawn: usize) -> Option<String> {
        let n_rows = self.lines?.nrows();
        if n_drawn < n_rows {
            return Some(format!("thin lines are {n_drawn} of the {} rows", thousands(n_rows)));
        }
        (n_rows > 0).then(|| "each thin line is one row".into())
    }
}

/// The corners of one line over the numbers.
fn curve(layout: &Layout<'_>, heights: &Scale, values: ArrayView1<'_, f64>) -> Vec<Point> {
    let is_steps = matches!(layout.feature.grid, Grid::Thresholds(_));
    let mut points: Vec<Point> = Vec::new();
    for band in &layout.numbered {
        let y = heights.at(values[band.place]);
        match points.last_mut() {
            _ if !is_steps => points.push((band.centre, y)),
            Some(last) if (last.1 - y).abs() < 0.05 => last.0 = band.to,
            _ => points.extend([(band.from, y), (band.to, y)]),
        }
    }
    thinned(&points)
}

/// The same line with at most four corners in each unit of width: the first, the last and the
/// extremes. A forest may have a hundred thresholds in one pixel.
fn thinned(points: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for run in points.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        if run.len() <= 4 {
            kept.extend(run);
            continue;
        }
        let x = run[0].0;
        let top = run.iter().map(|point| point.1).fold(f64::INFINITY, f64::min);
        let bottom = run.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        kept.extend([run[0], (x, top), (x, bottom), run[run.len() - 1]]);
    }
    kept
}
