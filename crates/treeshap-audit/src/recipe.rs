//! How a model is explained: every choice, checked once and written in positions.

use std::sync::OnceLock;

use treeshap_core::oracle::Game;
use treeshap_core::{
    Background, Batch, Ensemble, Explainer, Groups, Index, Input, InteractionOptions, Method,
    Monitor, Player, Reference, Scale, ShapInteractions, ShapOptions, SubsetInteractions,
    Transform, TreeShap, Unit,
};
use treeshap_ig::{IgOptions, TreeIg};

use crate::matching::{Matched, Matching};
use crate::{Error, Result};

/// A method, with the options that only it has.
#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    /// An unknown feature follows the trees' covers.
    PathDependent(Index),
    /// An unknown feature takes its value from a background row.
    Interventional(Index, Against),
    /// Raw interventional SHAP values, rescaled to another scale as shap does.
    Rescaled(Against),
    /// TreeIG.
    TreeIg {
        /// Where the paths start.
        baselines: Against,
        /// The inputs that switch instead of moving.
        switching: Vec<Input>,
    },
}

/// What a row is compared with.
#[derive(Debug, Clone, PartialEq)]
pub enum Against {
    /// One table for all rows, or [paired](Background::paired) references.
    Background(Background),
    /// The rows of a table that have the same key.
    Matched(Matching),
}

impl Against {
    /// The table, or [`Background::paired`].
    pub fn background(&self) -> &Background {
        match self {
            Self::Background(background) => background,
            Self::Matched(matching) => matching.background(),
        }
    }

    /// The keys, if rows are matched.
    pub fn matching(&self) -> Option<&Matching> {
        match self {
            Self::Background(_) => None,
            Self::Matched(matching) => Some(matching),
        }
    }

    /// These rows of the table, with their weights and keys.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        Ok(match self {
            Self::Background(background) => Self::Background(background.select(rows)?),
            Self::Matched(matching) => Self::Matched(matching.select(rows)?),
        })
    }

    /// Whether both have the same rows, weights and keys in the same order, missing values included.
    pub fn has_same_rows(&self, other: &Self) -> bool {
        let bits = |it: &Self| it.background().table().map(|(rows, _)| rows.mapv(f64::to_bits));
        bits(self) == bits(other)
            && self.background().given_weights() == other.background().given_weights()
            && self.matching().map(Matching::keys) == other.matching().map(Matching::keys)
    }

    /// The same with the rows in an order that does not depend on how they came.
    pub fn sorted(&self) -> Result<Self> {
        let Some((table, _)) = self.background().table() else { return Ok(self.clone()) };
        // NaN and zero each have several bit patterns.
        let table = table.mapv(|value| if value.is_nan() { f64::NAN } else { value + 0.0 });
        let weights: Option<Vec<f64>> = self
            .background()
            .given_weights()
            .map(|weights| weights.iter().map(|weight| weight + 0.0).collect());
        let weight = |row: usize| weights.as_ref().map(|weights| &weights[row]);
        let numbers = |row: usize| table.row(row).into_iter().chain(weight(row));
        let key = |row: usize| self.matching().map(|matching| &matching.keys()[row]);
        let mut order: Vec<usize> = (0..table.nrows()).collect();
        order.sort_unstable_by(|&a, &b| {
            let mut orders = numbers(a).zip(numbers(b)).map(|(a, b)| a.total_cmp(b));
            orders.find(|order| order.is_ne()).unwrap_or_else(|| key(a).cmp(&key(b)))
        });
        let background = match &weights {
            Some(weights) => Background::weighted(table.view(), weights)?,
            None => Background::new(table.view())?,
        };
        let tidied = match self.matching() {
            Some(matching) => Self::Matched(Matching::new(background, matching.keys().to_vec())?),
            None => Self::Background(background),
        };
        tidied.select(&order)
    }
}

impl Rule {
    /// The method that results report.
    pub fn method(&self) -> Method {
        match self {
            Self::PathDependent(Index::Shapley) => Method::PathDependent,
            Self::PathDependent(Index::Banzhaf) => Method::PathDependentBanzhaf,
            Self::Interventional(Index::Shapley, _) => Method::Interventional,
            Self::Interventional(Index::Banzhaf, _) => Method::InterventionalBanzhaf,
            Self::Rescaled(_) => Method::Rescaled,
            Self::TreeIg { .. } => Method::TreeIg,
        }
    }

    /// What rows are compared with, unless that is the covers.
    pub fn against(&self) -> Option<&Against> {
        match self {
            Self::PathDependent(_) => None,
            Self::Interventional(_, against) | Self::Rescaled(against) => Some(against),
            Self::TreeIg { baselines, .. } => Some(baselines),
        }
    }

    /// The inputs that switch, which only TreeIG has.
    pub fn switching(&self) -> &[Input] {
        match self {
            Self::TreeIg { switching, .. } => switching,
            _ => &[],
        }
    }
}

/// A model with a [`Rule`], a scale and groups that fit it. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Recipe {
    model: Ensemble,
    rule: Rule,
    transform: Transform,
    groups: Option<Groups>,
    table_bytes: Option<usize>,
    raw_bound: OnceLock<f64>,
}

impl Recipe {
    /// Fails if the model has no such scale.
    pub fn new(model: &Ensemble, rule: Rule, scale: Scale, groups: Option<Groups>) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            rule,
            transform: Transform::new(model, scale)?,
            groups,
            table_bytes: None,
            raw_bound: OnceLock::new(),
        })
    }

    /// The same with another [`ShapOptions::table_bytes`].
    pub fn with_table_bytes(self, table_bytes: Option<usize>) -> Self {
        Self { table_bytes, ..self }
    }

    /// The same against other rows. A path-dependent recipe stays as it is.
    pub fn with_against(&self, other: Against) -> Self {
        let mut recipe = self.clone();
        match &mut recipe.rule {
            Rule::PathDependent(_) => {}
            Rule::Interventional(_, against) | Rule::Rescaled(against) => *against = other,
            Rule::TreeIg { baselines, .. } => *baselines = other,
        }
        recipe
    }

    /// The model.
    pub fn model(&self) -> &Ensemble {
        &self.model
    }

    /// The method and its options.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// The quantity that is attributed.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// The inputs that are reported as one.
    pub fn groups(&self) -> Option<&Groups> {
        self.groups.as_ref()
    }

    pub(crate) fn table_bytes(&self) -> Option<usize> {
        self.table_bytes
    }

    /// The player that an input belongs to.
    pub fn player_of(&self, input: Input) -> Player {
        self.groups().map_or(Player(input.0), |groups| groups.player_of(input))
    }

    /// What rows are compared with.
    pub fn reference(&self) -> Reference {
        match self.rule.against() {
            None => self.model.cover_reference(),
            Some(Against::Matched(_)) => Reference::Matched,
            Some(Against::Background(background)) => background.reference(),
        }
    }

    /// [`Ensemble::raw_bound`] of the trees that are explained, worked out once.
    pub fn raw_bound(&self) -> f64 {
        *self.raw_bound.get_or_init(|| self.transform.model().raw_bound())
    }

    /// What rounding errors are relative to, in a row whose base value, prediction and values are
    /// at most `size` in magnitude. They arise in the raw output, and the scale's slope carries them.
    pub fn rounding_scale(&self, size: f64) -> f64 {
        if self.transform.is_identity() {
            // A row's offset may be larger than anything that the trees add.
            return self.raw_bound().max(size);
        }
        match self.transform.unit() {
            Unit::SquaredError => size + 2.0 * size.sqrt() * self.raw_bound(),
            // Tolerances have room for a calibrator that magnifies errors a thousand times.
            _ => size * (1.0 + self.raw_bound()) * (self.transform.steepness() / 1e3).max(1.0),
        }
    }

    /// Compiles the explainer. A matched one needs [`Batch::with_keys`].
    pub fn explainer(&self, monitor: &Monitor) -> Result<Box<dyn Explainer>> {
        Ok(match self.rule.against() {
            Some(Against::Matched(matching)) => Box::new(Matched::new(self, matching, monitor)?),
            against => self.compile(against.map(Against::background), monitor)?,
        })
    }

    /// The same method with this background, whatever its own is.
    pub(crate) fn compile(
        &self,
        background: Option<&Background>,
        monitor: &Monitor,
    ) -> treeshap_core::Result<Box<dyn Explainer>> {
        if let Rule::TreeIg { .. } = self.rule
            && let Some(baselines) = background
        {
            return Ok(Box::new(TreeIg::with_options(&self.model, baselines, &self.ig_options())?));
        }
        let options = ShapOptions {
            scale: self.transform.scale(),
            groups: self.groups.clone(),
            rescale: matches!(self.rule, Rule::Rescaled(_)),
            index: self.rule.method().index(),
            table_bytes: self.table_bytes,
            ..ShapOptions::default()
        };
        Ok(Box::new(TreeShap::with_monitor(&self.model, background, &options, monitor)?))
    }

    pub(crate) fn ig_options(&self) -> IgOptions {
        IgOptions {
            scale: self.transform.scale(),
            switching: self.rule.switching().iter().map(|input| input.0).collect(),
            groups: self.groups.clone(),
        }
    }

    /// The explainer that also gives traces.
    pub fn tree_ig(&self) -> Result<TreeIg> {
        let Rule::TreeIg { baselines: Against::Background(baselines), .. } = &self.rule else {
            return Err(Error::NoPaths);
        };
        Ok(TreeIg::with_options(&self.model, baselines, &self.ig_options())?)
    }

    /// The explainer for interaction values.
    pub fn interactions(&self, monitor: &Monitor) -> Result<ShapInteractions> {
        let (background, options) = self.for_interactions()?;
        Ok(ShapInteractions::with_options(&self.model, background, &options, monitor)?)
    }

    /// The explainer for interactions up to any order.
    pub fn subset_interactions(
        &self,
        order: usize,
        monitor: &Monitor,
    ) -> Result<SubsetInteractions> {
        let (background, options) = self.for_interactions()?;
        Ok(SubsetInteractions::with_options(&self.model, background, order, &options, monitor)?)
    }

    /// Fails unless the method has interactions.
    fn for_interactions(&self) -> Result<(Option<&Background>, InteractionOptions)> {
        if self.transform.scale() != Scale::Raw {
            return Err(Error::NoInteractions);
        }
        let background = match &self.rule {
            Rule::PathDependent(Index::Shapley) => None,
            Rule::Interventional(Index::Shapley, Against::Background(table)) => Some(table),
            _ => return Err(Error::NoInteractions),
        };
        let options = InteractionOptions {
            groups: self.groups.clone(),
            table_bytes: self.table_bytes,
            ..InteractionOptions::default()
        };
        Ok((background, options))
    }

    /// The table that one row of a batch is compared with.
    pub fn background_for(&self, batch: &Batch<'_>, row: usize) -> Result<Option<Background>> {
        let needs = |what| treeshap_core::Error::Needs { what };
        Ok(match self.rule.against() {
            None => None,
            Some(Against::Matched(matching)) => {
                let keys = batch.keys.ok_or(needs("keys"))?;
                Some(matching.background_of(row, &keys[row])?)
            }
            Some(Against::Background(background)) if background.table().is_none() => {
                let references = batch.references.ok_or(needs("paired references"))?;
                Some(Background::row(&references.row(row)))
            }
            Some(Against::Background(background)) => Some(background.clone()),
        })
    }

    /// The game whose values SHAP gives for one row of a batch, for showing its coalitions.
    pub fn game<'a>(&self, batch: &Batch<'a>, row: usize) -> Result<Game<'a>> {
        if matches!(self.rule, Rule::TreeIg { .. }) {
            return Err(Error::NoCoalitions);
        }
        let label = batch.labels.map_or(f64::NAN, |labels| labels[row]);
        let background = self.background_for(batch, row)?;
        let game =
            Game::new(&self.model.for_row(batch, row)?, &batch.rows.row(row), background.as_ref())
                .and_then(|game| game.grouped(self.groups()))
                .and_then(|game| game.on_scale(self.transform.scale(), label))
                .map_err(|error| error.counted_from(row))?;
        Ok(game.watched_by(batch.monitor))
    }
}
