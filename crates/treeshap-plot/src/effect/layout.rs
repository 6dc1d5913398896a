//! Where each of a feature's places lies along an axis.
//!
//! ```text
//! numbers      | missing |  |cell|  cell  |cell|      cell      |
//! categories   | missing |   own   |   rent   |   other   |
//! ```

use super::{FeatureAxis, Grid};
use crate::draw::{Canvas, Column, INK, Scale, Style};
use crate::thousands;

const MOST_CATEGORIES: usize = 30;
const MISSING_LENGTH: f64 = 60.0;
const GAP: f64 = 12.0;
/// Libraries write thresholds beyond this to set missing values apart from all numbers.
const FAR: f64 = 1e30;

/// The stretch of an axis that one place takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Band {
    pub place: usize,
    pub from: f64,
    pub to: f64,
    /// Where its point is, or else its middle.
    pub centre: f64,
}

impl Band {
    fn new(place: usize, from: f64, to: f64) -> Self {
        Self { place, from, to, centre: f64::midpoint(from, to) }
    }

    pub fn length(&self) -> f64 {
        (self.to - self.from).abs()
    }
}

pub(super) struct Layout<'a> {
    pub feature: &'a FeatureAxis,
    /// The missing value and the categories.
    pub named: Vec<(Band, &'a str)>,
    /// The cells or points, in ascending order.
    pub numbered: Vec<Band>,
    /// That of the numbers, if there are any.
    pub scale: Option<Scale>,
    /// Which categories are left out, or nothing.
    pub note: String,
}

impl<'a> Layout<'a> {
    /// The axis may run either way, from `start` to `end`.
    pub fn new(feature: &'a FeatureAxis, [start, end]: [f64; 2]) -> Self {
        let mut layout = Self {
            feature,
            named: Vec::new(),
            numbered: Vec::new(),
            scale: None,
            note: String::new(),
        };
        let mut names = Vec::new();
        let mut first_number = start;
        if feature.has_missing {
            names.push((feature.n_places() - 1, "missing"));
            first_number += (MISSING_LENGTH + GAP).copysign(end - start);
        }
        let mut length = MISSING_LENGTH.copysign(end - start);
        match &feature.grid {
            Grid::Thresholds(thresholds) => layout.place_cells(thresholds, [first_number, end]),
            Grid::Points(points) => layout.place_points(points, [first_number, end]),
            Grid::Categories(categories) => {
                let drawn = layout.choose_categories(categories.len());
                names.extend(drawn.into_iter().map(|place| (place, categories[place].as_str())));
                length = (end - start) / names.len() as f64;
            }
        }
        for (nth, (place, name)) in names.into_iter().enumerate() {
            let from = start + nth as f64 * length;
            layout.named.push((Band::new(place, from, from + length), name));
        }
        layout
    }

    fn place_cells(&mut self, thresholds: &[f64], [start, end]: [f64; 2]) {
        let scale = match self.feature.range {
            // The slack shows the cell that holds only the least, or the greatest, of the data.
            Some(range) => Scale::new(range, [start, end]).widened(0.03),
            None => {
                let near = thresholds.iter().copied().filter(|threshold| threshold.abs() < FAR);
                Scale::new(near, [start, end]).widened(0.08)
            }
        };
        let mut from = start;
        for place in 0..=thresholds.len() {
            let to = thresholds.get(place).map_or(end, |&threshold| scale.at(threshold));
            if to != from {
                self.numbered.push(Band::new(place, from, to));
            }
            from = to;
        }
        self.scale = Some(scale);
    }

    /// A point's band reaches half way to each neighbour.
    fn place_points(&mut self, points: &[f64], [start, end]: [f64; 2]) {
        let scale = Scale::new(points.iter().copied(), [start, end]).widened(0.03);
        let mut order: Vec<usize> =
            (0..points.len()).filter(|&place| points[place].is_finite()).collect();
        order.sort_by(|&a, &b| points[a].total_cmp(&points[b]));
        let mut from = start;
        for (nth, &place) in order.iter().enumerate() {
            let centre = scale.at(points[place]);
            let next = order.get(nth + 1).map(|&next| scale.at(points[next]));
            let to = next.map_or(end, |next| f64::midpoint(centre, next));
            self.numbered.push(Band { place, from, to, centre });
            from = to;
        }
        if order.len() < points.len() {
            self.note =
                format!("the points of {} that are not finite are left out", self.feature.name);
        }
        self.scale = Some(scale);
    }

    fn choose_categories(&mut self, count: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..count).collect();
        if count <= MOST_CATEGORIES {
            return places;
        }
        let mut which = "first";
        if let Some(weights) = &self.feature.weights {
            places.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
            which = "commonest";
        }
        places.truncate(MOST_CATEGORIES);
        self.note = format!(
            "the {which} {MOST_CATEGORIES} of the {} categories of {} are drawn",
            thousands(count),
            self.feature.name
        );
        places
    }

    /// Every band that is drawn.
    pub fn bands(&self) -> impl Iterator<Item = &Band> {
        self.named.iter().map(|(band, _)| band).chain(&self.numbered)
    }

    /// Draws the axis along the bottom of a plot, with the feature's name. Gives where that ends.
    pub fn draw_across(&self, canvas: &mut Canvas, ends: [f64; 2], y: f64) -> f64 {
        match &self.scale {
            Some(scale) => canvas.x_axis(scale, ends, y),
            None => canvas.line(&ends.map(|x| (x, y)), INK, 1.0),
        }
        let columns: Vec<Column<'_>> =
            self.named.iter().map(|(band, name)| Column { middle: band.centre, name }).collect();
        let width = self.named.first().map_or(0.0, |(band, _)| band.length());
        let below = canvas.column_labels(&columns, width, y);
        let middle = f64::midpoint(ends[0], ends[1]);
        canvas.text_near((middle, below + 14.0), Style::PLAIN, &self.feature.name);
        below + 18.0
    }
}
