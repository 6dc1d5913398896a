//! Plots of many rows. Statistics come from every row, and dots from an even sample of them.

mod beeswarm;
mod colouring;
mod dependence;
mod feature;
mod guess;
mod sample;

use std::borrow::Cow;
use std::ops::Range;

use treeshap_core::Unit;
use treeshap_core::ndarray::{Array1, CowArray, Ix1};

pub use self::colouring::Colouring;
pub use self::dependence::Pick;
use self::feature::{Feature, Labels};
pub use self::feature::{Pattern, Side, Tally};
pub use self::sample::MOST_POINTS;
use self::sample::{Row, Sample};
use crate::{
    Error, ImportanceBars, InputValues, Member, Plot, Ranking, Result, Series, Subject, rank,
    thousands,
};

/// A value below this share of its row's largest is rounding, and neither raises nor lowers.
const ROUNDING: f64 = 1e-9;

/// What the plots of many rows need to know of them. Its size does not grow with the rows.
#[derive(Debug, Clone, Default)]
pub struct Overview {
    players: Vec<Player>,
    /// The inputs of each player in turn.
    features: Vec<Feature>,
    unit: Unit,
    caption: String,
    n_rows: usize,
    sample: Sample,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Dot {
    value: f64,
    input: f64,
}

#[derive(Debug, Clone, Default)]
struct Player {
    name: String,
    /// The sum of its values without their signs.
    magnitude: f64,
    /// The rows with the least and the greatest value, which a sample would usually lose.
    extremes: Option<[Dot; 2]>,
    /// The position among the features of the input that stands for it. A group has one only while
    /// its members are one-hot: the category that says which of them is 1.
    input: Option<usize>,
    /// The positions of a group's members among the features.
    members: Range<usize>,
}

/// One feature's inputs in a batch of rows.
struct Source<'a> {
    player: usize,
    feature: usize,
    values: CowArray<'a, f64, Ix1>,
    labels: Option<Cow<'a, Labels>>,
}

impl Overview {
    /// The rows of a subject.
    pub fn of(subject: &Subject<'_>) -> Result<Self> {
        let mut overview = Self::default();
        overview.add(subject)?;
        Ok(overview)
    }

    /// Adds rows. All must come from one explainer.
    pub fn add(&mut self, subject: &Subject<'_>) -> Result<()> {
        subject.check()?;
        if self.n_rows == 0 {
            self.start(subject);
        }
        let sources = self.sources(subject)?;
        let mut inputs = vec![f64::NAN; self.features.len()];
        for (row, values) in subject.values.outer_iter().enumerate() {
            let rounding = ROUNDING * values.fold(0.0, |most, value| value.abs().max(most));
            for source in &sources {
                let dot = Dot { value: values[source.player], input: source.values[row] };
                self.features[source.feature].add(dot, source.labels.as_deref(), rounding);
                inputs[source.feature] = dot.input;
            }
            for (player, &value) in self.players.iter_mut().zip(values) {
                let input = player.input.map_or(f64::NAN, |feature| inputs[feature]);
                player.add(Dot { value, input });
            }
            let number = self.n_rows;
            self.sample.offer(number, || Row {
                number,
                values: values.to_vec(),
                inputs: inputs.clone(),
            });
            self.n_rows += 1;
        }
        Ok(())
    }

    fn start(&mut self, subject: &Subject<'_>) {
        *self = Self { unit: subject.unit, caption: subject.caption.clone(), ..Self::default() };
        for (player, name) in subject.names.iter().enumerate() {
            let members = subject.members_of(player);
            let first = self.features.len();
            self.features.extend(members.iter().map(|member| Feature::named(&member.name)));
            let mut input = None;
            if subject.inputs[player].is_some() || !members.is_empty() {
                input = Some(self.features.len());
                self.features.push(Feature::named(name));
            }
            let members = first..first + members.len();
            self.players.push(Player { name: name.clone(), input, members, ..Player::default() });
        }
    }

    fn sources<'a>(&mut self, subject: &'a Subject<'_>) -> Result<Vec<Source<'a>>> {
        if subject.names.len() != self.players.len() {
            return Err(Error::Shapes("the batches"));
        }
        let mut sources = Vec::new();
        for (player, about) in self.players.iter_mut().enumerate() {
            let given = |feature: usize, input: &'a InputValues<'_>| Source {
                player,
                feature,
                values: input.values.view().into(),
                labels: input.labels.as_ref().map(Cow::Borrowed),
            };
            let members = subject.members_of(player);
            if members.len() != about.members.len() {
                return Err(Error::Shapes("the batches"));
            }
            for (feature, member) in about.members.clone().zip(members) {
                sources.push(given(feature, &member.input));
            }
            let Some(feature) = about.input else { continue };
            if let Some(input) = &subject.inputs[player] {
                sources.push(given(feature, input));
            } else if let Some(which) = which_is_one(members) {
                let labels = Some(Cow::Owned(labels_of_members(members)));
                sources.push(Source { player, feature, values: which.into(), labels });
            } else {
                about.input = None;
            }
        }
        Ok(sources)
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The numbers of up to `count` of the drawn rows, in order, counting from the first that was added.
    /// A row that is passed over once is never among them later.
    pub fn sampled_rows(&self, count: usize) -> Vec<usize> {
        self.sample.first_drawn(count)
    }

    /// Each player's mean absolute value.
    pub fn importance(&self) -> Vec<f64> {
        self.players.iter().map(|player| player.magnitude / self.n_rows as f64).collect()
    }

    /// Where a player raises and lowers the prediction, over all the rows, if one input stands for it.
    pub fn pattern(&self, player: usize) -> Option<Pattern> {
        let feature = self.players.get(player)?.input?;
        Some(self.features[feature].pattern())
    }

    /// The players that can have a dependence plot, the most important first.
    pub fn plottable(&self) -> impl Iterator<Item = usize> {
        let order = rank(self.players.iter().map(|player| player.magnitude), usize::MAX).shown;
        order.into_iter().filter(|&player| !self.players[player].features().is_empty())
    }

    /// The mean absolute value of the `count` most important players, and the sum over the others.
    pub fn bar(&self, count: usize) -> Result<Plot> {
        self.check_rows()?;
        let rows = self.describe_rows();
        let bars = ImportanceBars {
            names: self.players.iter().map(|player| player.name.clone()).collect(),
            series: vec![Series { name: String::new(), values: self.importance() }],
            quantity: format!("mean absolute contribution ({}) over {rows}", self.unit),
            caption: self.caption.clone(),
        };
        bars.plot(count)
    }

    fn check_rows(&self) -> Result<()> {
        if self.n_rows == 0 { Err(Error::NoRows) } else { Ok(()) }
    }

    fn ranked(&self, count: usize) -> Result<Ranking> {
        self.check_rows()?;
        let ranking = rank(self.players.iter().map(|player| player.magnitude), count);
        crate::check_lines(ranking.shown.len())?;
        Ok(ranking)
    }

    fn is_sampled(&self) -> bool {
        self.sample.rows().len() < self.n_rows
    }

    /// A player's sampled values, each with the input of a feature.
    fn dots(&self, player: usize, feature: Option<usize>) -> Vec<Dot> {
        let dot = |row: &Row| Dot {
            value: row.values[player],
            input: feature.map_or(f64::NAN, |feature| row.inputs[feature]),
        };
        self.sample.rows().iter().map(dot).collect()
    }

    /// The same with the player's own input, and its extremes.
    fn dots_with_extremes(&self, player: usize) -> Vec<Dot> {
        let about = &self.players[player];
        let mut dots = self.dots(player, about.input);
        if self.is_sampled() {
            dots.extend(about.extremes.into_iter().flatten());
        }
        dots
    }

    fn describe_rows(&self) -> String {
        if self.n_rows == 1 {
            "one row".into()
        } else {
            format!("all {} rows", thousands(self.n_rows))
        }
    }

    /// Says which rows are drawn.
    fn sample_note(&self, has_extremes: bool) -> String {
        if !self.is_sampled() {
            return format!("{} drawn", self.describe_rows());
        }
        let n_drawn = thousands(self.sample.rows().len());
        let n_rows = thousands(self.n_rows);
        let extremes = if has_extremes { ", and the extremes" } else { "" };
        format!("{n_drawn} of {n_rows} rows are drawn{extremes}; order and means use every row")
    }
}

impl Player {
    fn add(&mut self, dot: Dot) {
        self.magnitude += dot.value.abs();
        let [least, most] = self.extremes.get_or_insert([dot; 2]);
        if dot.value < least.value {
            *least = dot;
        }
        if dot.value > most.value {
            *most = dot;
        }
    }

    /// The features that may stand for it in a plot.
    fn features(&self) -> Range<usize> {
        self.input.map_or(self.members.clone(), |input| input..input + 1)
    }
}

/// In each row, the position of the member that is 1, or their count if none is. It gives nothing
/// unless the members are one-hot.
fn which_is_one(members: &[Member<'_>]) -> Option<Array1<f64>> {
    let none = members.len() as f64;
    let mut which = Array1::from_elem(members.first()?.input.values.len(), none);
    for (position, member) in members.iter().enumerate() {
        if member.input.labels.is_some() {
            return None;
        }
        for (slot, &value) in which.iter_mut().zip(member.input.values) {
            if value == 1.0 && *slot == none {
                *slot = position as f64;
            } else if value != 0.0 {
                return None;
            }
        }
    }
    Some(which)
}

fn labels_of_members(members: &[Member<'_>]) -> Labels {
    let names = members.iter().map(|member| member.name.as_str()).chain(["none of these"]);
    names.enumerate().map(|(position, name)| ((position as f64).to_bits(), name.into())).collect()
}
