//! The effect of two features, as a heat map.

use treeshap_core::ndarray::ArrayView2;

use super::FeatureAxis;
use super::layout::{Band, Layout};
use crate::draw::*;
use crate::{Plot, Result};

const TOP: f64 = MARGIN;
const BOTTOM: f64 = 420.0;
const WIDEST_NAME: f64 = 150.0;
/// Neighbouring cells are drawn as one until they are this wide together.
const NARROWEST: f64 = 2.0;
const N_SHADES: usize = 48;
/// From a low prediction to a high one, in the colours of what lowers and raises it.
const SHADES: [[u8; 3]; 5] =
    [[13, 71, 140], [98, 163, 224], [243, 240, 240], [236, 124, 146], [158, 14, 52]];

/// The partial dependence on two features.
#[derive(Debug, Clone)]
pub struct JointEffect<'a> {
    /// The first runs across, and the second up.
    pub features: [FeatureAxis; 2],
    /// The first feature's places by the second's.
    pub values: ArrayView2<'a, f64>,
    /// What is measured, such as `mean prediction (log-odds)`.
    pub quantity: String,
    /// A line under the plot that says how the numbers were made.
    pub caption: String,
}

impl JointEffect<'_> {
    /// The heat map.
    pub fn plot(&self) -> Result<Plot> {
        let [first, second] = &self.features;
        first.check(self.values.nrows())?;
        second.check(self.values.ncols())?;

        let mut canvas = Canvas::default();
        let up = Layout::new(second, [BOTTOM, TOP]);
        let left = draw_upright_axis(&mut canvas, &up);
        // Only the places that are drawn set the key, and that in turn sets the right edge.
        let draft = Layout::new(first, [left, WIDTH]);
        let drawn = draft.bands().flat_map(|x| up.bands().map(|y| self.values[[x.place, y.place]]));
        let key = Scale::new(drawn, [BOTTOM, TOP]);
        let right = WIDTH - MARGIN - width_of_key(&key) - 14.0;
        let across = Layout::new(first, [left, right]);

        let columns = visible_bands(&across);
        let rows = visible_bands(&up);
        self.draw_cells(&mut canvas, &columns, &rows, &key);
        canvas.colour_scale(&SHADES, right + 14.0, &key, &self.quantity);
        canvas.line(&[(left, BOTTOM), (left, TOP)], INK, 1.0);
        let below = across.draw_across(&mut canvas, [left, right], BOTTOM);

        let is_merged = columns.len() + rows.len() < across.bands().count() + up.bands().count();
        let merged =
            if is_merged { "cells too narrow to see take a neighbour's colour" } else { "" };
        let notes = [&across.note, &up.note, merged, &self.caption];
        Ok(canvas.finish("partial dependence heat map", below, &notes))
    }

    fn draw_cells(&self, canvas: &mut Canvas, columns: &[Band], rows: &[Band], key: &Scale) {
        let last_shade = (N_SHADES - 1) as f64;
        let shades = Scale::new([key.least, key.most], [0.0, last_shade]);
        let mut tiles: Vec<Vec<[Point; 2]>> = vec![Vec::new(); N_SHADES];
        for row in rows {
            let shade =
                |column: &Band| shades.at(self.values[[column.place, row.place]]).round() as usize;
            for run in columns.chunk_by(|a, b| a.to == b.from && shade(a) == shade(b)) {
                let corners = [(run[0].from, row.from), (run[run.len() - 1].to, row.to)];
                tiles[shade(&run[0])].push(corners);
            }
        }
        for (shade, corners) in tiles.iter().enumerate() {
            if !corners.is_empty() {
                canvas.tiles(corners, &blend(&SHADES, shade as f64 / last_shade));
            }
        }
    }
}

/// Gives the position of the axis.
fn draw_upright_axis(canvas: &mut Canvas, layout: &Layout<'_>) -> f64 {
    let names = layout.named.iter().map(|(_, name)| measure(name, Style::SMALL).min(WIDEST_NAME));
    let numbers = layout.scale.map_or(0.0, |scale| scale.width_of_numbers());
    let x = Y_TITLE_ROOM + names.fold(numbers, f64::max);
    if let Some(scale) = &layout.scale {
        canvas.y_ticks(scale, x);
    }
    for (band, name) in &layout.named {
        canvas.text_within((x - 8.0, band.centre), Style::SMALL.ending(), name, WIDEST_NAME);
    }
    canvas.upright_title(20.0, [BOTTOM, TOP], &layout.feature.name);
    x
}

/// The bands with a seam around each named one, and with each run of narrow ones as its widest.
fn visible_bands(layout: &Layout<'_>) -> Vec<Band> {
    let mut bands = Vec::new();
    for (band, _) in &layout.named {
        let seam = 1_f64.copysign(band.to - band.from);
        bands.push(Band { from: band.from + seam, to: band.to - seam, ..*band });
    }
    let mut first = 0;
    for (last, band) in layout.numbered.iter().enumerate() {
        let from = layout.numbered[first].from;
        if (band.to - from).abs() < NARROWEST && last + 1 < layout.numbered.len() {
            continue;
        }
        let run = layout.numbered[first..=last].iter();
        let widest = run.max_by(|a, b| a.length().total_cmp(&b.length())).unwrap_or(band);
        bands.push(Band { from, to: band.to, ..*widest });
        first = last + 1;
    }
    bands
}
