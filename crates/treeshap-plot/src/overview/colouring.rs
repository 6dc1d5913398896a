//! The colours of dots, which show an input.

use std::collections::BTreeMap;

use super::feature::Feature;
use super::{Overview, Pick};
use crate::draw::*;
use crate::{Result, thousands};

const N_SHADES: usize = 11;

/// What colours the dots of a dependence plot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colouring {
    /// Nothing.
    None,
    /// This input.
    By(Pick),
    /// The player that exact interaction values show to interact most, if any does.
    Partner {
        /// That player.
        player: Option<usize>,
        /// How many rows' interaction values were used.
        n_rows: usize,
    },
    /// The input that tells most about the spread of the dots, for methods without interaction values.
    Guessed,
}

/// The feature that colours a plot, and the words that say why.
pub(super) struct Choice {
    pub feature: Option<usize>,
    pub note: String,
}

impl Overview {
    /// The colours of a player's values, which are plotted against the feature `across`.
    pub(super) fn choose_colour(
        &self,
        player: usize,
        across: usize,
        colouring: Colouring,
    ) -> Result<Choice> {
        let name = &self.players[player].name;
        Ok(match colouring {
            Colouring::None => Choice { feature: None, note: String::new() },
            Colouring::By(pick) => {
                Choice { feature: Some(self.feature_for(pick)?), note: String::new() }
            }
            Colouring::Partner { player: partner, n_rows } => {
                let rows = if n_rows < self.n_rows {
                    format!("{} of the rows", thousands(n_rows))
                } else {
                    self.describe_rows()
                };
                let source = format!("by the exact interaction values of {rows}");
                let Some(partner) = partner else {
                    let note = format!("{name} interacts with nothing, {source}");
                    return Ok(Choice { feature: None, note });
                };
                crate::check_index("feature", partner, self.players.len())?;
                let about = &self.players[partner];
                let feature = self.most_telling_beside(player, across, about.features());
                Choice {
                    feature: feature.or_else(|| self.most_telling(partner)),
                    note: format!("{} interacts most with {name}, {source}", about.name),
                }
            }
            Colouring::Guessed => {
                let candidates = self.players.iter().flat_map(|player| player.features());
                let feature = self.most_telling_beside(player, across, candidates);
                let note = feature.map(|feature| {
                    let name = &self.features[feature].name;
                    format!(
                        "{name} best accounts for the spread of these dots; \
                         no interaction values were used"
                    )
                });
                Choice { feature, note: note.unwrap_or_default() }
            }
        })
    }
}

/// The colours for one feature's inputs.
pub(super) enum Palette<'a> {
    /// Shades from the 5th to the 95th percentile.
    Numbers(Scale),
    /// The commonest categories, as their inputs and labels.
    Categories(Vec<(f64, &'a str)>),
}

impl<'a> Palette<'a> {
    pub fn new(feature: &'a Feature, inputs: &[f64]) -> Self {
        if feature.is_number() {
            return Self::of_numbers(inputs);
        }
        let (common, _) = feature.commonest(DISTINCT.len());
        Self::Categories(common.iter().map(|it| (it.input, it.label.as_str())).collect())
    }

    pub fn of_numbers(inputs: &[f64]) -> Self {
        let mut sorted: Vec<f64> = inputs.iter().copied().filter(|it| it.is_finite()).collect();
        sorted.sort_by(f64::total_cmp);
        let tail = sorted.len() / 20;
        let middle = &sorted[tail..sorted.len() - tail];
        let range = if middle.first() == middle.last() { &sorted } else { middle };
        Self::Numbers(Scale::new(range.iter().copied(), [0.0, (N_SHADES - 1) as f64]))
    }

    /// The number of an input's colour; none is grey.
    pub fn shade(&self, input: f64) -> Option<usize> {
        match self {
            _ if input.is_nan() => None,
            Self::Numbers(scale) => Some(scale.at(input).round() as usize),
            Self::Categories(common) => common.iter().position(|&(code, _)| code == input),
        }
    }

    fn colour(&self, shade: Option<usize>) -> String {
        match (self, shade) {
            (_, None) => NO_ORDER.into(),
            (Self::Numbers(_), Some(shade)) => {
                blend(&LOW_TO_HIGH, shade as f64 / (N_SHADES - 1) as f64)
            }
            (Self::Categories(_), Some(shade)) => DISTINCT[shade].into(),
        }
    }

    /// Draws a dot for each input, in a few passes and shuffled orders so that no colour covers
    /// the others.
    pub fn draw(&self, canvas: &mut Canvas, points: &[Point], inputs: &[f64]) {
        const N_PASSES: usize = 3;
        for pass in 0..N_PASSES {
            let mut by_shade = BTreeMap::<Option<usize>, Vec<Point>>::new();
            for (&point, &input) in points.iter().zip(inputs).skip(pass).step_by(N_PASSES) {
                by_shade.entry(self.shade(input)).or_default().push(point);
            }
            let mut layers: Vec<_> = by_shade.into_iter().collect();
            layers.sort_by_key(|(shade, _)| shade.map(|shade| (shade * 4 + pass * 5) % N_SHADES));
            for (shade, points) in layers {
                canvas.dots(&points, &self.colour(shade));
            }
        }
    }
}
