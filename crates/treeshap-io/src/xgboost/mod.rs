//! XGBoost 0.8 to 3.4.

mod document;
mod labels;
pub(crate) mod legacy;
mod objective;
mod trees;

use std::borrow::Borrow;

use treeshap_core::{Categories, EnsembleBuilder, Origin, Precision, Schema, Unseen, Width};

pub(crate) use self::document::Document;
use self::document::{Attributes, Booster, Learner, Model, StoredTree};
use self::objective::Version;
use self::trees::Strays;
use crate::encoding::{Real, Single, json};
use crate::error::excerpt;
use crate::{Error, LoadOptions, Result, Rounds};

pub(crate) fn build(
    mut document: Document<impl StoredTree>,
    options: &LoadOptions,
) -> Result<EnsembleBuilder> {
    if let Some(model) = document.snapshot.take() {
        document = *model;
    }
    let learner = document.learner.ok_or(Error::UnknownFormat)?;
    let &[major, minor, patch] = &document.version[..] else {
        return Err(Error::damaged("version", "should be three numbers"));
    };
    let booster = BoosterTrees::new(&learner.gradient_booster)?;
    let params = &learner.learner_model_param;
    let name = &learner.objective.name;
    let n_outputs = params.num_class.0.max(params.num_target.0).max(1);
    let margin = options.base_margin.as_deref();
    let (offsets, task) =
        objective::interpret(name, (major, minor), &params.base_score, n_outputs, margin)?;

    let strays = Strays::in_version([major, minor, patch]);
    let mut notices = Vec::new();
    let round_ends = booster.round_ends(n_outputs)?;
    let rounds =
        choose_rounds(options.rounds, &learner.attributes, round_ends.len(), &mut notices)?;
    let n_trees = rounds.checked_sub(1).map_or(0, |last| round_ends[last]);
    let schema = schema(&learner, booster.model, (major, minor), &mut notices)?;
    let mut builder = EnsembleBuilder::new(schema, offsets);
    for (index, tree) in booster.trees.iter().enumerate().take(n_trees) {
        let output = booster.model.tree_info[index];
        let weight = booster.weights.get(index).map_or(1.0, |weight| weight.get());
        let draft = trees::convert(index, tree.arrays().borrow(), output, weight, strays)?;
        builder.add_tree(&draft)?;
    }
    builder.task = task;
    let version = format!("{major}.{minor}.{patch}");
    builder.origin =
        Origin { library: "XGBoost".into(), version, objective: name.clone(), notices };
    Ok(builder)
}

struct BoosterTrees<'a, T> {
    model: &'a Model<T>,
    trees: &'a [T],
    /// DART's factor for each tree.
    weights: &'a [Single],
}

impl<'a, T: StoredTree> BoosterTrees<'a, T> {
    fn new(booster: &'a Booster<T>) -> Result<Self> {
        if booster.name == "gblinear" {
            let way_out =
                "a linear model explains itself: each value is weight times (input - mean)";
            return Err(Error::refused("this gblinear model has no trees", way_out));
        }
        if !matches!(booster.name.as_str(), "gbtree" | "dart") {
            return Err(Error::damaged(
                "gradient_booster.name",
                format!("{} is unknown", excerpt(&booster.name)),
            ));
        }
        let Some(model) = &booster.gbtree.as_deref().unwrap_or(booster).model else {
            let what = "this is XGBoost's configuration, from save_config(), which has no trees";
            return Err(Error::refused(what, "save the model with save_model() instead"));
        };
        let (Some(trees), Some(params)) = (&model.trees, &model.gbtree_model_param) else {
            return Err(Error::damaged(
                "gradient_booster.model",
                "lacks trees or gbtree_model_param",
            ));
        };
        let declared = params.num_trees.0;
        let classed = model.tree_info.len();
        if trees.len() != declared || classed != declared {
            let cause = format!(
                "has {} trees and {classed} in tree_info, but declares {declared}",
                trees.len()
            );
            return Err(Error::damaged("gradient_booster.model", cause));
        }
        // Three releases keep the weights in three places.
        let weights = booster.weight_drop.as_deref().or(model.weight_drop.as_deref());
        if booster.name == "dart" && weights.map_or(0, <[_]>::len) != declared {
            return Err(Error::damaged(
                "weight_drop",
                format!("should have a weight for each of {declared} trees"),
            ));
        }
        Ok(Self { model, trees, weights: weights.unwrap_or_default() })
    }

    /// The number of trees after each round.
    fn round_ends(&self, n_outputs: usize) -> Result<Vec<usize>> {
        let classes = &self.model.tree_info;
        let n_trees = self.trees.len();
        let has_vectors = self.trees.iter().any(T::has_vector_leaves);
        if !has_vectors && classes.iter().max().is_some_and(|&last| last < n_outputs - 1) {
            return Err(Error::damaged(
                "tree_info",
                format!("has no tree for the last of {n_outputs} outputs"),
            ));
        }
        match self.model.iteration_indptr.as_deref() {
            Some([0, ends @ ..]) if ends.is_sorted() && ends.last().unwrap_or(&0) == &n_trees => {
                Ok(ends.to_vec())
            }
            Some(_) => {
                Err(Error::damaged("iteration_indptr", format!("should rise from 0 to {n_trees}")))
            }
            None => {
                let params = self.model.gbtree_model_param.as_ref();
                let n_parallel = match params.and_then(|params| params.num_parallel_tree) {
                    Some(declared) => declared.0,
                    // Before 1.6 only the classes of the trees show how many grew in parallel.
                    None if n_outputs > 1 => {
                        classes.iter().take_while(|&&class| class == 0).count()
                    }
                    None => 1,
                };
                let per_round = n_parallel.max(1).saturating_mul(n_outputs);
                let rounds = 1..=n_trees.div_ceil(per_round);
                Ok(rounds.map(|round| n_trees.min(round * per_round)).collect())
            }
        }
    }
}

fn choose_rounds(
    wanted: Rounds,
    attributes: &Attributes,
    available: usize,
    notices: &mut Vec<String>,
) -> Result<usize> {
    let best = attributes.best_iteration.map_or(available, |best| best.0.saturating_add(1));
    if wanted != Rounds::AsSaved || best == available {
        return wanted.of(available);
    }
    if attributes.scikit_learn.is_some() {
        notices.push(format!(
            "using the first {best} of {available} rounds, as the scikit-learn wrapper that saved this \
             model does after early stopping"
        ));
        return Rounds::First(best).of(available);
    }
    notices.push(format!(
        "using all {available} rounds, as Booster.predict does; early stopping found {best} best"
    ));
    Ok(available)
}

fn schema<T>(
    learner: &Learner<T>,
    model: &Model<T>,
    version: Version,
    notices: &mut Vec<String>,
) -> Result<Schema> {
    /// Before 2.0 the wrapper saved its parameters.
    #[derive(serde::Deserialize)]
    struct Wrapper {
        missing: Option<Real>,
    }

    let mut schema = Schema::new(Width::Exactly(learner.learner_model_param.num_feature.0));
    if !learner.feature_names.is_empty() {
        schema.names = Some(learner.feature_names.clone().into());
    }
    schema.rules.precision = Precision::F32;
    schema.rules.absent_is_missing = true;
    if let Some(wrapper) = &learner.attributes.scikit_learn {
        let Wrapper { missing } = json::parse("attributes.scikit_learn", wrapper.as_bytes())?;
        schema.rules.missing_marker =
            missing.map(|marker| marker.0).filter(|marker| !marker.is_nan());
    }
    for (feature, kind) in learner.feature_types.iter().enumerate() {
        if kind == "c" {
            schema.features.entry(feature).or_default().categories = Some(Categories::Codes);
        }
    }
    for (feature, stored) in model.cats.iter().flat_map(|cats| &cats.enc).enumerate() {
        if stored.values.is_empty() && stored.offsets.len() <= 1 {
            continue;
        }
        let categories = match labels::decode(stored, version) {
            Some(labels) => Categories::Labels { labels, unseen: Unseen::Refused },
            None => {
                let name = schema.name(feature);
                notices.push(format!(
                    "the stored labels of {name:?} are corrupt, so it takes category codes"
                ));
                Categories::Codes
            }
        };
        schema.features.entry(feature).or_default().categories = Some(categories);
    }
    Ok(schema)
}
