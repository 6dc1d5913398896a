//! All the choices behind an explanation, in one value that front ends fill in.

use std::collections::BTreeMap;
use std::sync::Arc;

use treeshap_core::engine::Transform;
use treeshap_core::ndarray::{Array2, Axis};
use treeshap_core::oracle::Game;
use treeshap_core::{
    Background, Batch, Ensemble, Explainer, Groups, Link, Method, Reference, Scale, Schema,
    ShapInteractions, ShapOptions, TreeShap, Unit, Width,
};
use treeshap_ig::{IgOptions, TreeIg};

use crate::matched::Matched;
use crate::{Error, Matching, Result, Wording};

/// A model, and how it is explained. Cloning is cheap.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Setup {
    /// The model.
    pub model: Ensemble,
    /// A name for each column of the rows. They are the model's own, if it has any.
    pub feature_names: Arc<[String]>,
    /// The method. The path-dependent ones take no background, and the others need one.
    pub method: Method,
    /// What rows are compared with.
    pub background: Option<Background>,
    /// Limits each row's background to the rows that have its key.
    pub matching: Option<Matching>,
    /// The quantity to attribute.
    pub scale: Scale,
    /// Features that are reported as one.
    pub groups: Option<Groups>,
    /// For TreeIG, the features that switch instead of moving.
    pub switching: Vec<usize>,
    /// What reasons are called, and which may never be given.
    pub wording: Wording,
    /// The label of each class, for front ends to turn into the numbers that a loss takes; none if
    /// the labels are those numbers.
    pub classes: Option<Vec<String>>,
    /// Words for whoever reads a pin or a report, such as who is in the background.
    pub note: Option<String>,
}

impl Setup {
    /// SHAP values of the raw output: interventional with a background, and else path-dependent.
    pub fn new(model: &Ensemble, background: Option<Background>) -> Self {
        let table = background.as_ref().and_then(Background::table);
        let found =
            table.map(|(rows, _)| rows.ncols()).filter(|&width| model.schema().width.admits(width));
        let names = (0..found.unwrap_or(model.n_features()))
            .map(|feature| model.schema().name(feature).into_owned());
        let (matching, scale, groups, switching, wording, note) = Default::default();
        let is_multiclass = matches!(model.task().link, Link::Softmax(_));
        let setup = Self {
            classes: None,
            model: model.clone(),
            feature_names: names.collect(),
            method: if background.is_some() {
                Method::Interventional
            } else {
                Method::PathDependent
            },
            background,
            matching,
            scale,
            groups,
            switching,
            wording,
            note,
        };
        setup.with_classes(
            model.task().output_names.clone().filter(|_| is_multiclass).unwrap_or_default(),
        )
    }

    /// The same with these [`Setup::classes`].
    pub fn with_classes(self, classes: Vec<String>) -> Self {
        let are_numbers = classes
            .iter()
            .enumerate()
            .all(|(class, label)| crate::match_key([label]) == class.to_string());
        Self { classes: (!are_numbers).then_some(classes), ..self }
    }

    /// The same with other [`Setup::feature_names`].
    pub fn named(self, feature_names: impl Into<Arc<[String]>>) -> Self {
        Self { feature_names: feature_names.into(), ..self }
    }

    /// The model's schema under [`Setup::feature_names`], for finding features and making groups.
    pub fn schema(&self) -> Schema {
        let (width, names) =
            (Width::Exactly(self.feature_names.len()), Some(self.feature_names.clone()));
        Schema { width, names, ..self.model.schema().clone() }
    }

    /// The names of what gets a value: the groups, and the features outside them.
    pub fn player_names(&self) -> &Arc<[String]> {
        self.groups.as_ref().map_or(&self.feature_names, Groups::names)
    }

    /// The names of each group's features.
    pub fn group_members(&self) -> BTreeMap<String, Vec<String>> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for (feature, &player) in
            self.feature_names.iter().zip(self.groups.iter().flat_map(Groups::players))
        {
            lists.entry(self.player_names()[player].clone()).or_default().push(feature.clone());
        }
        lists.retain(|name, members| members != std::slice::from_ref(name));
        lists
    }

    /// The player with this name.
    pub fn find_player(&self, name: &str) -> Result<usize> {
        let names = self.player_names();
        let players =
            Schema { names: Some(names.clone()), ..Schema::new(Width::Exactly(names.len())) };
        players.find(name).map_err(|error| match (self.schema().find(name), &self.groups) {
            (Ok(feature), Some(groups)) => Error::choice(format_args!(
                "{name:?} has no value of its own, as it is in the group {:?}",
                names[groups.players()[feature]]
            )),
            _ => Error::choice(error),
        })
    }

    /// The unit of the values.
    pub fn unit(&self) -> Result<Unit> {
        Ok(Transform::new(&self.model, self.scale)?.unit())
    }

    /// The number of outputs that get values: one for a loss, and else the model's.
    pub fn n_outputs(&self) -> usize {
        if self.scale == Scale::Loss { 1 } else { self.model.n_outputs() }
    }

    /// What rows are compared with.
    pub fn reference(&self) -> Reference {
        match &self.background {
            Some(_) if self.matching.is_some() => Reference::Matched,
            Some(background) => background.reference(),
            None => Reference::Covers,
        }
    }

    /// The size of the quantity explained, which rounding errors are relative to.
    pub(crate) fn magnitude(&self) -> Result<f64> {
        Ok(match Transform::new(&self.model, self.scale)? {
            transform if transform.is_identity() => self.model.raw_bound(),
            transform if transform.unit() == Unit::SquaredError => self.model.raw_bound().powi(2),
            _ => 1.0,
        })
    }

    /// Fails unless the choices fit each other.
    pub fn check(&self) -> Result<()> {
        let n_rows =
            self.background.as_ref().and_then(Background::table).map(|(rows, _)| rows.nrows());
        let (method, width) = (self.method, self.model.schema().width);
        let problem = match &self.background {
            None if method.needs_background() => {
                format!("{method} needs background rows to compare with")
            }
            Some(_) if !method.needs_background() => {
                format!("{method} uses the trees' own counts, and takes no background")
            }
            _ if !self.switching.is_empty() && method != Method::TreeIg => {
                "only TreeIG has switching features".into()
            }
            _ if self
                .matching
                .as_ref()
                .is_some_and(|matching| Some(matching.keys().len()) != n_rows) =>
            {
                "matching needs a background table, with a key for each of its rows".into()
            }
            _ if !width.admits(self.feature_names.len()) => {
                format!(
                    "there are {} feature names, but the model takes {width}",
                    self.feature_names.len()
                )
            }
            _ => {
                let find = |name: &String| {
                    self.find_player(name).map_err(|error| {
                        Error::choice(format_args!("the reason codes or exclusions: {error}"))
                    })
                };
                return self
                    .wording
                    .codes
                    .keys()
                    .chain(&self.wording.never)
                    .try_for_each(|name| find(name).map(drop));
            }
        };
        Err(Error::Choice(problem))
    }

    /// Compiles the explainer. A matched one needs [`Batch::with_keys`].
    pub fn explainer(&self) -> Result<Box<dyn Explainer>> {
        self.check()?;
        Ok(match &self.matching {
            Some(matching) => Box::new(Matched::new(self, matching)?),
            None => self.against(self.background.as_ref())?,
        })
    }

    /// The same method with another background, and no matching.
    pub(crate) fn against(
        &self,
        background: Option<&Background>,
    ) -> treeshap_core::Result<Box<dyn Explainer>> {
        let (scale, groups) = (self.scale, self.groups.clone());
        if let (Method::TreeIg, Some(baselines)) = (self.method, background) {
            return Ok(Box::new(TreeIg::with_options(&self.model, baselines, &self.ig_options())?));
        }
        let options = ShapOptions {
            scale,
            groups,
            rescale: self.method == Method::Rescaled,
            index: self.method.index(),
            ..ShapOptions::default()
        };
        Ok(Box::new(TreeShap::with_options(&self.model, background, &options)?))
    }

    pub(crate) fn ig_options(&self) -> IgOptions {
        IgOptions {
            scale: self.scale,
            switching: self.switching.clone(),
            groups: self.groups.clone(),
        }
    }

    /// The explainer that also gives traces, if the method is TreeIG and the background is not matched.
    pub fn tree_ig(&self) -> Result<TreeIg> {
        self.check()?;
        match (self.method, &self.background, &self.matching) {
            (Method::TreeIg, Some(baselines), None) => {
                Ok(TreeIg::with_options(&self.model, baselines, &self.ig_options())?)
            }
            _ => Err(Error::choice(
                "paths are followed only by TreeIG, from baselines that are not matched",
            )),
        }
    }

    /// The explainer for interaction values, which only Shapley values of the raw output have.
    pub fn interactions(&self) -> Result<ShapInteractions> {
        self.check()?;
        let is_shapley = matches!(self.method, Method::PathDependent | Method::Interventional);
        if !is_shapley || self.scale != Scale::Raw || self.matching.is_some() {
            return Err(Error::choice(
                "interactions are defined for path-dependent and interventional SHAP values of the raw output, \
                 with a background that is not matched",
            ));
        }
        Ok(ShapInteractions::new(&self.model, self.background.as_ref(), self.groups.as_ref())?)
    }

    /// The table that one row of a batch is compared with.
    pub fn background_for(&self, batch: &Batch<'_>, row: usize) -> Result<Option<Background>> {
        let needs = |what| treeshap_core::Error::Needs { what };
        Ok(match (&self.background, &self.matching) {
            (Some(background), Some(matching)) => Some(
                background
                    .select(matching.rows_for(row, &batch.keys.ok_or(needs("keys"))?[row])?)?,
            ),
            (Some(background), None) if background.table().is_none() => {
                Some(Background::row(&batch.references.ok_or(needs("paired references"))?.row(row)))
            }
            (background, _) => background.clone(),
        })
    }

    /// The game whose values SHAP gives for one row of a batch, for showing its coalitions.
    pub fn game(&self, batch: &Batch<'_>, row: usize) -> Result<Game<'_>> {
        if self.method == Method::TreeIg {
            return Err(Error::choice("TreeIG has no coalitions; its work is shown by a trace"));
        }
        let label = batch.labels.map_or(f64::NAN, |labels| labels[row]);
        let game =
            Game::new(&self.model, &batch.rows.row(row), self.background_for(batch, row)?.as_ref());
        let game =
            game.and_then(|game| game.grouped(self.groups.as_ref())?.on_scale(self.scale, label));
        Ok(game.map_err(|error| error.counted_from(row))?)
    }

    /// The same setup with the background's rows in an order that does not depend on how they came.
    pub(crate) fn sorted(&self) -> Result<Self> {
        let Some((table, _)) = self.background.as_ref().and_then(Background::table) else {
            return Ok(self.clone());
        };
        // NaN and zero each have several bit patterns.
        let table: Array2<f64> =
            table.mapv(|value| if value.is_nan() { f64::NAN } else { value + 0.0 });
        let weights = self.background.as_ref().and_then(Background::given_weights);
        let mut order: Vec<usize> = (0..table.nrows()).collect();
        order.sort_unstable_by(|&a, &b| {
            let numbers =
                |row: usize| table.row(row).into_iter().chain(weights.map(|weights| &weights[row]));
            let key = |row: usize| self.matching.as_ref().map(|matching| &matching.keys()[row]);
            let mut orders = numbers(a).zip(numbers(b)).map(|(a, b)| a.total_cmp(b));
            orders.find(|order| order.is_ne()).unwrap_or_else(|| key(a).cmp(&key(b)))
        });
        let table = table.select(Axis(0), &order);
        let background = match weights {
            Some(weights) => Background::weighted(
                table.view(),
                &order.iter().map(|&row| weights[row] + 0.0).collect::<Vec<_>>(),
            ),
            None => Background::new(table.view()),
        };
        let matching = self.matching.as_ref().map(|matching| matching.select(&order));
        Ok(Self { background: Some(background?), matching, ..self.clone() })
    }
}
