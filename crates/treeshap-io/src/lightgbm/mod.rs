//! LightGBM 2 to 4, as text. Leaves already hold the learning rate, DART's weights and the initial
//! score.

mod labels;
mod syntax;
mod trees;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use treeshap_core::{
    CodeRounding, EnsembleBuilder, Link, Missing, Origin, Schema, Task, Unit, Width,
};

use self::syntax::{Document, Field};
use crate::arrays::for_each_output;
use crate::error::excerpt;
use crate::{Error, LoadOptions, Result};

/// LightGBM reads anything this close to zero as zero. Its negative is a common threshold.
const ZERO_BAND: f32 = 1e-35;

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
        Error::damaged(format!("line {line}"), "is not UTF-8 text")
    })?;
    let document = syntax::parse(text)?;
    let header = &document.header;
    let per_round =
        header.get("num_tree_per_iteration").map_or_else(|| header.require("num_class"), Ok)?;
    let n_outputs = per_round.one::<NonZeroUsize>()?.get();
    let n_trees = document.trees.len();
    if n_trees % n_outputs != 0 {
        return Err(
            per_round.error(format!("is {n_outputs}, which does not divide the {n_trees} trees"))
        );
    }
    if let Some(sizes) = header.get("tree_sizes") {
        let declared = sizes.value.split_ascii_whitespace().count();
        if declared != n_trees {
            return Err(sizes.error(format!("lists {declared} trees, but the file has {n_trees}")));
        }
    }
    let rounds = options.rounds.of(n_trees / n_outputs)?;
    let divisor = if header.get("average_output").is_some() { rounds as f64 } else { 1.0 };

    let offsets = for_each_output("num_tree_per_iteration", &[0.0], n_outputs)?;
    let mut builder = EnsembleBuilder::new(schema(&document, options)?, offsets);
    let mut zero_uses = BTreeMap::new();
    for (index, tree) in document.trees.iter().enumerate().take(rounds * n_outputs) {
        let (draft, n_nodes) =
            trees::convert(index, tree, index % n_outputs, divisor, &mut zero_uses)?;
        if builder.add_tree(&draft)?.nodes().len() != n_nodes {
            return Err(Error::in_tree(index, "some of its nodes cannot be reached from the root"));
        }
    }
    for (feature, uses) in zero_uses {
        if !uses.as_missing {
            continue;
        }
        if uses.as_number {
            let what = format!(
                "some trees read a zero in {:?} as missing and others as a number",
                builder.schema.name(feature)
            );
            return Err(Error::refused(what, "train every round with the same zero_as_missing"));
        }
        builder.schema.features.entry(feature).or_default().missing = Missing::IncludesZero;
    }

    let objective = header.get("objective");
    builder.task = objective.map_or(Ok(unlinked(Unit::Margin)), task)?;
    builder.origin = Origin {
        library: "LightGBM".into(),
        version: header
            .get("version")
            .map_or("", |version| version.value.trim_start_matches('v'))
            .into(),
        objective: objective.map_or("custom", |objective| objective.value).into(),
        notices: Vec::new(),
    };
    Ok(builder)
}

fn schema(document: &Document<'_>, options: &LoadOptions) -> Result<Schema> {
    let last_feature = document.header.require("max_feature_idx")?.one::<u32>()? as usize;
    let n_features = last_feature.saturating_add(1);
    let field = document.header.require("feature_names")?;
    let names: Vec<String> =
        field.value.split(' ').filter(|name| !name.is_empty()).map(String::from).collect();
    if names.len() != n_features {
        return Err(field.error(format!("has {} names for {n_features} features", names.len())));
    }
    let mut schema = Schema::new(Width::Exactly(n_features));
    let unnamed = names.iter().enumerate().all(|(at, name)| *name == format!("Column_{at}"));
    schema.names = (!unnamed).then(|| names.into());
    schema.rules.zero_band = ZERO_BAND.into();
    schema.rules.code_rounding = CodeRounding::TowardZero;
    labels::describe(document, &mut schema, options)?;
    Ok(schema)
}

fn unlinked(unit: Unit) -> Task {
    Task { unit, ..Task::default() }
}

fn task(objective: Field<'_>) -> Result<Task> {
    let words = || objective.value.split(' ');
    let sigmoid = || {
        let factor = words().find_map(|word| word.strip_prefix("sigmoid:")?.parse().ok());
        factor.map(Link::Sigmoid).ok_or_else(|| objective.error("lacks its sigmoid factor"))
    };
    Ok(match words().next().unwrap_or_default() {
        "regression" | "regression_l1" | "fair" | "quantile" | "mape"
            if words().any(|word| word == "sqrt") =>
        {
            Link::SignedSquare.into()
        }
        "regression" | "regression_l1" | "fair" | "quantile" | "mape" | "huber" => {
            Link::Identity.into()
        }
        "lambdarank" | "rank_xendcg" => unlinked(Unit::Score),
        "custom" => unlinked(Unit::Margin),
        "poisson" | "gamma" | "tweedie" => Link::Exp.into(),
        "binary" | "multiclassova" => sigmoid()?.into(),
        "multiclass" => Link::Softmax(1.0).into(),
        "cross_entropy" | "xentropy" => Link::Sigmoid(1.0).into(),
        "cross_entropy_lambda" | "xentlambda" => Link::Softplus.into(),
        unknown => {
            let what = format!(
                "line {}: the objective {} is unknown, and so is its link",
                objective.line,
                excerpt(unknown)
            );
            return Err(Error::refused(what, "remove that line to explain the raw score"));
        }
    })
}
