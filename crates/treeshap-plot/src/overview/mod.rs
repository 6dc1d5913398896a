//! Plots of many rows. Statistics come from every row, and dots from an even sample of them.

mod beeswarm;
mod dependence;

use std::collections::BTreeMap;

use treeshap_core::Unit;

use crate::{Error, ImportanceBars, Plot, Ranking, Result, Series, Subject, rank, thousands};

/// The most rows that are drawn as dots, beside each player's two extremes.
pub const MOST_POINTS: usize = 2000;
/// Categories beyond this many are counted together.
const MOST_CATEGORIES: usize = 10_000;

/// What the plots of many rows need to know of them. Its size does not grow with the rows.
#[derive(Debug, Clone, Default)]
pub struct Overview {
    players: Vec<Player>,
    unit: Unit,
    caption: String,
    n_rows: usize,
    /// The rows kept for drawing, each with its lot. All rows with a lot below `cutoff` are here.
    kept: Vec<(u64, Vec<Dot>)>,
    cutoff: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Dot {
    value: f64,
    input: f64,
}

#[derive(Debug, Clone, Default)]
struct Player {
    name: String,
    has_input: bool,
    magnitude: f64,
    /// The rows with the least and the greatest value, which a sample would usually lose.
    extremes: Option<[Dot; 2]>,
    missing: Tally,
    /// Each category's label and rows, by its input's bits.
    categories: Option<BTreeMap<u64, (String, Tally)>>,
    further_categories: Tally,
}

#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    count: usize,
    sum: f64,
}

/// A number's bits, well mixed (SplitMix64's last steps), so that no order of rows biases a sample.
fn lot(number: usize) -> u64 {
    let mixed = (number as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl Overview {
    /// The rows of a subject.
    pub fn of(subject: &Subject<'_>) -> Result<Self> {
        let mut overview = Self::default();
        overview.add(subject).map(|()| overview)
    }

    /// Adds rows. All must come from one explainer.
    pub fn add(&mut self, subject: &Subject<'_>) -> Result<()> {
        subject.check()?;
        if self.n_rows == 0 {
            let players = subject.names.iter().zip(&subject.inputs);
            let players = players.map(|(name, input)| Player {
                name: name.clone(),
                has_input: input.is_some(),
                ..Player::default()
            });
            (self.players, self.unit, self.caption, self.cutoff) =
                (players.collect(), subject.unit, subject.caption.clone(), u64::MAX);
        }
        if subject.names.len() != self.players.len() {
            return Err(Error::Shapes("the batches"));
        }
        let mut dots = Vec::new();
        for (row, values) in subject.values.outer_iter().enumerate() {
            dots.clear();
            for ((player, input), &value) in
                self.players.iter_mut().zip(&subject.inputs).zip(values)
            {
                let dot = Dot {
                    value,
                    input: input.as_ref().map_or(f64::NAN, |input| input.values[row]),
                };
                player.add(dot, input.as_ref().and_then(|input| input.labels.as_ref()));
                dots.push(dot);
            }
            if lot(self.n_rows) < self.cutoff {
                self.kept.push((lot(self.n_rows), dots.clone()));
            }
            while self.kept.len() > MOST_POINTS {
                self.cutoff -= self.cutoff / 8;
                self.kept.retain(|&(lot, _)| lot < self.cutoff);
            }
            self.n_rows += 1;
        }
        Ok(())
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The players that can have a dependence plot, the most important first.
    pub fn plottable(&self) -> impl Iterator<Item = usize> {
        let order = rank(self.players.iter().map(|player| player.magnitude), usize::MAX).shown;
        order.into_iter().filter(|&player| self.players[player].has_input)
    }

    /// The mean absolute value of the `count` most important players, and the sum over the others.
    pub fn bar(&self, count: usize) -> Result<Plot> {
        self.ranked(0)?;
        let mean = |player: &Player| player.magnitude / self.n_rows as f64;
        let bars = ImportanceBars {
            names: self.players.iter().map(|player| player.name.clone()).collect(),
            series: vec![Series {
                name: String::new(),
                values: self.players.iter().map(mean).collect(),
            }],
            quantity: format!(
                "mean absolute contribution ({}) over {}",
                self.unit,
                self.describe_rows()
            ),
            caption: self.caption.clone(),
        };
        bars.plot(count)
    }

    fn ranked(&self, count: usize) -> Result<(Vec<usize>, Vec<usize>)> {
        if self.n_rows == 0 {
            return Err(Error::NoRows);
        }
        let Ranking { shown, others } =
            rank(self.players.iter().map(|player| player.magnitude), count);
        crate::check_lines(shown.len())?;
        Ok((shown, others))
    }

    fn dots(&self, player: usize) -> Vec<Dot> {
        let extremes = self.players[player].extremes.filter(|_| self.kept.len() < self.n_rows);
        self.kept
            .iter()
            .map(|(_, dots)| dots[player])
            .chain(extremes.into_iter().flatten())
            .collect()
    }

    fn describe_rows(&self) -> String {
        if self.n_rows == 1 {
            "one row".into()
        } else {
            format!("all {} rows", thousands(self.n_rows))
        }
    }

    /// Says which rows are drawn.
    fn sample_note(&self) -> String {
        let [kept, all] = [self.kept.len(), self.n_rows].map(thousands);
        match self.kept.len() < self.n_rows {
            true => format!(
                "{kept} of {all} rows are drawn, and the extremes; order and means use every row"
            ),
            false => format!("{} drawn", self.describe_rows()),
        }
    }
}

impl Player {
    fn add(&mut self, dot: Dot, labels: Option<&BTreeMap<u64, String>>) {
        self.magnitude += dot.value.abs();
        let [least, most] = self.extremes.get_or_insert([dot; 2]);
        *least = if dot.value < least.value { dot } else { *least };
        *most = if dot.value > most.value { dot } else { *most };
        let tally = match labels {
            _ if dot.input.is_nan() => &mut self.missing,
            None => return,
            Some(labels) => {
                let (categories, key) =
                    (self.categories.get_or_insert_default(), dot.input.to_bits());
                let label =
                    || labels.get(&key).cloned().unwrap_or_else(|| crate::short_number(dot.input));
                match categories.len() < MOST_CATEGORIES || categories.contains_key(&key) {
                    true => {
                        &mut categories.entry(key).or_insert_with(|| (label(), Tally::default())).1
                    }
                    false => &mut self.further_categories,
                }
            }
        };
        (tally.count, tally.sum) = (tally.count + 1, tally.sum + dot.value);
    }
}
