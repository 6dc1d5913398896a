//! One feature's values against its inputs, coloured by the feature that it interacts with most.

use std::collections::BTreeMap;
use std::sync::Arc;

use treeshap_core::ndarray::{ArrayView2, Axis};
use treeshap_core::{Input, Name, Player};
use treeshap_plot::{Colouring, Member, Overview, Pick, Plot, Subject};

use super::{Explanation, InteractionMeans};
use crate::{Cases, ErrorKind, Explainer, Legend, Result};

/// The most rows whose interaction values choose the colour. They cost far more than plain values.
const MOST_INTERACTION_ROWS: usize = 500;
/// An interaction below this share of a feature's importance is rounding.
const ROUNDING: f64 = 1e-9;

/// What colours the dots of a dependence plot.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Colour {
    /// The feature that interacts most, by the exact interaction values of up to 500 evenly sampled
    /// rows. For a method that has none, it is judged from the dots. The plot says which it was.
    #[default]
    Partner,
    /// This feature or group.
    Feature(Name),
    /// Nothing.
    None,
}

/// Rows for dependence plots of one output, which are added in batches, in bounded memory.
#[derive(Debug, Clone)]
pub struct Dependence {
    legend: Arc<Legend>,
    output: usize,
    overview: Overview,
    /// The rows of each batch that may get interaction values.
    sampled: Vec<Sampled>,
}

#[derive(Debug, Clone)]
struct Sampled {
    /// As the overview counts the rows.
    numbers: Vec<usize>,
    cases: Cases,
}

impl Dependence {
    /// No rows yet.
    pub fn new(legend: Arc<Legend>, output: usize) -> Self {
        Self { legend, output, overview: Overview::default(), sampled: Vec::new() }
    }

    /// Adds a batch of rows.
    pub fn add(&mut self, explanation: &Explanation) -> Result<()> {
        let first = self.overview.n_rows();
        explanation.add_to(&mut self.overview, self.output)?;
        self.keep_sample(explanation.cases(), first)
    }

    /// Adds values that are no longer in an [`Explanation`]. Interaction values need their `cases`.
    pub fn add_subject(&mut self, subject: &Subject<'_>, cases: Option<&Cases>) -> Result<()> {
        let first = self.overview.n_rows();
        self.overview.add(subject)?;
        let Some(cases) = cases else { return Ok(()) };
        cases.check_count("values", subject.values.nrows())?;
        self.keep_sample(cases, first)
    }

    /// `first` is the overview's number for the first of the cases.
    fn keep_sample(&mut self, cases: &Cases, first: usize) -> Result<()> {
        let mut numbers = self.overview.sampled_rows(MOST_INTERACTION_ROWS);
        self.sampled
            .retain(|batch| batch.numbers.iter().any(|it| numbers.binary_search(it).is_ok()));
        numbers.retain(|&number| number >= first);
        if !numbers.is_empty() {
            let rows: Vec<usize> = numbers.iter().map(|number| number - first).collect();
            self.sampled.push(Sampled { numbers, cases: cases.select(&rows)? });
        }
        Ok(())
    }

    /// The plot of a feature, a group or one member of a group; by default the most important.
    /// `explainer` is the one that explained the rows, which interaction values need.
    pub fn plot(
        &self,
        feature: Option<&Name>,
        colour: &Colour,
        explainer: Option<&Explainer>,
    ) -> Result<Plot> {
        let pick = match feature {
            Some(name) => self.pick(name)?,
            None => self.overview.plottable().next().unwrap_or(0).into(),
        };
        let colouring = match (colour, explainer) {
            (Colour::None, _) => Colouring::None,
            (Colour::Feature(name), _) => Colouring::By(self.pick(name)?),
            (Colour::Partner, Some(explainer)) => self.partner(explainer, Player(pick.player))?,
            (Colour::Partner, None) => Colouring::Guessed,
        };
        Ok(self.overview.coloured_dependence(pick, colouring)?)
    }

    /// What a user means by a name: a player, or else a member of a group.
    pub fn pick(&self, name: &Name) -> Result<Pick> {
        let error = match self.legend.find_player(name) {
            Ok(player) => return Ok(player.0.into()),
            Err(error) => error,
        };
        let Ok(input) = self.legend.find_input(name) else { return Err(error) };
        for player in 0..self.legend.players.len() {
            let member = self.legend.inputs_of(Player(player)).position(|it| it == input);
            if member.is_some() {
                return Ok(Pick { player, member });
            }
        }
        Err(error)
    }

    fn partner(&self, explainer: &Explainer, player: Player) -> Result<Colouring> {
        let numbers = self.overview.sampled_rows(MOST_INTERACTION_ROWS);
        let means = match self.interaction_means(explainer, &numbers) {
            Ok(Some(means)) => means,
            Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
            // The rows have been explained, so what fails is the method's lack of interaction
            // values, or their size.
            Ok(None) | Err(_) => return Ok(Colouring::Guessed),
        };
        let least = ROUNDING * self.overview.importance()[player.0];
        let pairs = means.strongest(self.output, usize::MAX);
        let pair = pairs.iter().find(|pair| pair.players.contains(&player) && pair.value > least);
        let partner = pair.and_then(|pair| pair.players.into_iter().find(|&other| other != player));
        Ok(Colouring::Partner { player: partner.map(|it| it.0), n_rows: numbers.len() })
    }

    fn interaction_means(
        &self,
        explainer: &Explainer,
        numbers: &[usize],
    ) -> Result<Option<InteractionMeans>> {
        let mut means: Option<InteractionMeans> = None;
        for batch in &self.sampled {
            let is_wanted = |&row: &usize| numbers.binary_search(&batch.numbers[row]).is_ok();
            let rows: Vec<usize> = (0..batch.numbers.len()).filter(is_wanted).collect();
            let more = explainer.interaction_means(batch.cases.select(&rows)?)?;
            match &mut means {
                Some(means) => means.add(&more)?,
                None => means = Some(more),
            }
        }
        Ok(means)
    }
}

impl Explainer {
    /// A dependence plot of some rows. To stream the rows, or to draw several, use [`Dependence`].
    pub fn dependence(
        &self,
        explanation: &Explanation,
        feature: impl Into<Name>,
        colour: &Colour,
    ) -> Result<Plot> {
        let scope = &explanation.scope;
        let mut dependence = Dependence::new(scope.legend.clone(), scope.output()?);
        dependence.add(explanation)?;
        dependence.plot(Some(&feature.into()), colour, Some(self))
    }
}

impl Cases {
    /// The inputs of each player that is a group. `rows` are the cases' own values.
    pub fn members<'a>(
        &self,
        legend: &Legend,
        rows: ArrayView2<'a, f64>,
    ) -> BTreeMap<usize, Vec<Member<'a>>> {
        let member = |input: Input| Member {
            name: legend.inputs[input.0].clone(),
            input: self.labelled(input, rows.index_axis_move(Axis(1), input.0)),
        };
        let players = (0..legend.players.len()).map(Player);
        let groups = players.filter(|&player| legend.input_of(player).is_none());
        groups.map(|group| (group.0, legend.inputs_of(group).map(member).collect())).collect()
    }
}
