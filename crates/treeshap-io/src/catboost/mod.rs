//! CatBoost, as JSON or `.cbm`. The raw prediction is `scale * sum of trees + bias`.

mod cbm;
mod columns;
mod document;
mod flat;
mod statistics;
mod trees;

use treeshap_core::{
    Categories, EnsembleBuilder, Feature, Link, Missing, Origin, Precision, Schema, Task, Unit,
    Width, number_label,
};

pub(crate) use self::cbm::MAGIC as CBM_MAGIC;
use self::columns::{Categorical, KnownFeatures};
use self::document::{ClassParams, Document, FeaturesInfo, ModelInfo};
use self::statistics::Statistics;
use self::trees::Converter;
use crate::arrays::for_each_output;
use crate::encoding::json;
use crate::{Error, LoadOptions, Result};

/// The most labels that all features together keep. Beyond it they keep none.
const MOST_COPIED_LABELS: usize = 1 << 22;

/// The losses whose outputs are different targets, and not classes or quantiles of one.
const SEVERAL_TARGETS: [&str; 4] =
    ["MultiRMSE", "MultiRMSEWithMissingValues", "MultiLogloss", "MultiCrossEntropy"];

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    let is_json = !bytes.starts_with(CBM_MAGIC);
    let document = if is_json { json::parse("CatBoost JSON", bytes)? } else { cbm::read(bytes)? };
    let features = &document.features_info;
    let info = &document.model_info;
    let loss = info.params["loss_function"]["type"].as_str().unwrap_or_default();
    if !features.text_features.is_empty() || !features.embedding_features.is_empty() {
        let what =
            "this CatBoost model has text or embedding features, which it turns into hidden ones";
        return Err(Error::refused(what, "train on numeric columns computed from them"));
    }

    let (scale, bias) = match &document.scale_and_bias {
        Some((scale, bias)) => (*scale, &bias.0[..]),
        None => (1.0, &[0.0][..]),
    };
    let n_outputs = leaf_width(&document).unwrap_or(bias.len());
    let offsets =
        for_each_output("scale_and_bias", if bias.is_empty() { &[0.0] } else { bias }, n_outputs)?;
    let has_several_targets = n_outputs > 1 && SEVERAL_TARGETS.contains(&loss);
    if is_json && has_several_targets && !features.ctrs.is_empty() {
        return Err(Error::refused(
            "CatBoost's JSON keeps the target statistics of only one of this model's targets",
            "save the trained model as a .cbm file",
        ));
    }
    let columns = KnownFeatures::new(&document);
    let mut schema = schema(features, &columns)?;
    let (statistics, combinations) = Statistics::new(&document, &columns, schema.width.least())?;
    schema.combinations = combinations.into();
    let mut converter = Converter::new(&columns, statistics, scale);
    let mut builder = EnsembleBuilder::new(schema, offsets);
    match (&document.oblivious_trees, &document.trees) {
        (Some(trees), None) => {
            for (index, tree) in trees.iter().enumerate().take(options.rounds.of(trees.len())?) {
                builder.add_symmetric_tree(&converter.oblivious(index, tree)?)?;
            }
        }
        (None, Some(trees)) => {
            for (index, tree) in trees.iter().enumerate().take(options.rounds.of(trees.len())?) {
                builder.add_tree(&converter.non_symmetric(index, tree)?)?;
            }
        }
        _ => {
            return Err(Error::damaged(
                "CatBoost JSON",
                "should have either oblivious_trees or trees",
            ));
        }
    }

    builder.task = task(info, loss, n_outputs);
    let version = info
        .catboost_version_info
        .split_once("tags/v")
        .and_then(|(_, rest)| rest.split_whitespace().next());
    let version = version.unwrap_or_default().into();
    let objective = loss.into();
    builder.origin = Origin { library: "CatBoost".into(), version, objective, notices: Vec::new() };
    Ok(builder)
}

/// The number of values in the first leaf. Old files have one bias for any number of outputs.
fn leaf_width(document: &Document) -> Option<usize> {
    if let Some(tree) = document.oblivious_trees.as_ref().and_then(|trees| trees.first()) {
        let depth = tree.splits.as_ref().map_or(0, Vec::len);
        return tree
            .leaf_values
            .len()
            .checked_shr(depth.try_into().ok()?)
            .filter(|&width| width > 0);
    }
    let leftmost =
        std::iter::successors(document.trees.as_ref()?.first(), |node| node.left.as_deref())
            .last()?;
    Some(leftmost.value.as_ref()?.0.len())
}

fn schema(features: &FeaturesInfo, known: &KnownFeatures<'_>) -> Result<Schema> {
    let mut columns: Vec<_> =
        features.float_features.iter().chain(&features.categorical_features).collect();
    columns.sort_by_key(|feature| feature.flat_feature_index);
    if let Some(column) = (0..columns.len()).find(|&at| columns[at].flat_feature_index != at) {
        return Err(Error::damaged(
            "features_info",
            format!("should describe column {column} exactly once"),
        ));
    }
    let mut schema = Schema::new(Width::Exactly(columns.len()));
    schema.rules.precision = Precision::F32;
    // CatBoost calls an unnamed feature by its number.
    let name = |at: usize| {
        if columns[at].feature_id.is_empty() {
            at.to_string()
        } else {
            columns[at].feature_id.clone()
        }
    };
    if (0..columns.len()).any(|at| name(at) != at.to_string()) {
        schema.names = Some((0..columns.len()).map(name).collect());
    }
    // One list holds the labels of all features, and each feature keeps a copy.
    let stored = features.cat_features_hash.as_deref().unwrap_or_default();
    let mut labels = Vec::new();
    if stored.len().saturating_mul(known.categoricals.len()) <= MOST_COPIED_LABELS {
        labels.extend(stored.iter().map(|label| label.value.clone()));
    }
    for Categorical { column, hashes } in known.categoricals.values() {
        let categories =
            Some(Categories::Hashes { hashes: hashes.clone(), labels: labels.clone() });
        let feature = Feature {
            missing: Missing::Refused,
            categories,
            keeps_hashes: true,
            ..Feature::default()
        };
        schema.features.insert(*column, feature);
    }
    Ok(schema)
}

fn task(info: &ModelInfo, loss: &str, n_outputs: usize) -> Task {
    let unlinked = |unit| Task { unit, ..Task::default() };
    let mut task = match loss {
        "Logloss" | "CrossEntropy" | "Focal" | "MultiLogloss" | "MultiCrossEntropy"
        | "MultiClassOneVsAll" => Link::Sigmoid(1.0).into(),
        "MultiClass" => Link::Softmax(1.0).into(),
        "Poisson" | "Tweedie" => Link::Exp.into(),
        "RMSEWithUncertainty" => Link::MeanAndVariance.into(),
        "RMSE"
        | "MAE"
        | "MAPE"
        | "Quantile"
        | "MultiQuantile"
        | "Expectile"
        | "Huber"
        | "LogCosh"
        | "Lq"
        | "MultiRMSE"
        | "MultiRMSEWithMissingValues" => Link::Identity.into(),
        // A classifier with its own loss still reports probabilities.
        _ if info.class_params.is_some() && n_outputs == 1 => Link::Sigmoid(1.0).into(),
        _ if info.class_params.is_some() => Link::Softmax(1.0).into(),
        _ => unlinked(Unit::Margin),
    };
    match info.class_params.as_ref().and_then(class_names) {
        Some(names) if names.len() == n_outputs => task.output_names = Some(names),
        Some(names) if names.len() == 2 && n_outputs == 1 && names != ["0", "1"] => {
            task.classes = Some(names);
        }
        _ => {}
    }
    task
}

/// The classes that training saw, in the order of the outputs. Without names they are numbers.
fn class_names(classes: &ClassParams) -> Option<Vec<String>> {
    let name = |&at: &f64| match &classes.class_names[..] {
        [] => Some(number_label(at)),
        names => Some(names.get(at as usize)?.0.spelling().to_owned()),
    };
    classes.class_to_label.iter().map(name).collect()
}
