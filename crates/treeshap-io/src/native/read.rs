//! Reads any version of the format.

use std::num::NonZeroUsize;

use serde::Deserialize;
use treeshap_core::{
    EnsembleBuilder, InputRules, Origin, Outputs, Schema, Side, Split, Task, Test, TreeBuilder,
};

use super::{Document, FORMAT_NAME, FORMAT_VERSION, StoredRules, Tree};
use crate::arrays::{check_lengths, split_indices};
use crate::encoding::json;
use crate::{Error, LoadOptions, Result, Rounds, habits, pipeline};

#[derive(Debug, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

fn check_header(format: &str, version: u32) -> Result<()> {
    match (format, version) {
        (FORMAT_NAME, 1..=FORMAT_VERSION) => Ok(()),
        (FORMAT_NAME, _) => {
            let what = format!(
                "this model is in format version {version}, and this release reads up to version {FORMAT_VERSION}"
            );
            Err(Error::refused(what, "upgrade treeshap"))
        }
        ("treeshap-pin", _) => Err(Error::refused(
            "this is a pinned explainer, or an edited copy of one",
            "open the file as it was written, with the treeshap command, Python or the crate treeshap-explain",
        )),
        _ => Err(Error::UnknownFormat),
    }
}

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    let document: Document = json::parse("exported model", bytes).or_else(|error| {
        // A later version's new fields are not damage.
        if let Ok(Header { format, version }) = json::parse("", bytes) {
            check_header(&format, version)?;
        }
        Err(error)
    })?;
    from_document(document, options)
}

pub(crate) fn from_document(document: Document, options: &LoadOptions) -> Result<EnsembleBuilder> {
    check_header(&document.format, document.version)?;
    let StoredRules { precision, zero_band, missing_marker, code_rounding, absent_is_missing } =
        document.input;
    let missing_marker = missing_marker.map(|marker| marker.0).filter(|marker| !marker.is_nan());
    let schema = Schema {
        width: document.width,
        names: document.feature_names.map(Into::into),
        rules: InputRules {
            precision,
            zero_band,
            missing_marker,
            code_rounding,
            absent_is_missing,
        },
        features: document.features,
        unplaced_labels: document.unplaced_labels,
        combinations: document.combinations,
        habits: document.habits.unwrap_or_else(|| habits::of(&document.origin.library)),
    };
    if let Some(root) = document.pipeline {
        let mut builder = pipeline::build(root, schema, options)?;
        if let Some(threshold) = document.threshold {
            builder.task.cutoffs = Some(pipeline::cutoffs(&builder, threshold)?);
        }
        builder.origin = Origin { notices: builder.origin.notices, ..document.origin };
        return Ok(builder);
    }

    let lacks = |field: &str| Error::damaged("exported model", format!("missing field `{field}`"));
    let offsets = document.offsets.ok_or_else(|| lacks("offsets"))?;
    let trees = document.trees.ok_or_else(|| lacks("trees"))?;
    let n_trees = match (options.rounds, document.trees_per_round) {
        (Rounds::AsSaved | Rounds::All, _) => trees.len(),
        (first, Some(per_round)) => first.of(trees.len() / per_round)? * per_round.get(),
        (_, None) => {
            return Err(Error::Option("this model has no boosting rounds to choose among".into()));
        }
    };
    let n_outputs = offsets.len();
    let mut builder = EnsembleBuilder::new(schema, offsets);
    builder.task = Task {
        link: document.link.ok_or_else(|| lacks("link"))?,
        unit: document.unit.ok_or_else(|| lacks("unit"))?,
        output_names: document.output_names,
        classes: document.classes,
        cutoffs: document.cutoffs,
    };
    builder.origin = document.origin;
    for (index, tree) in trees.into_iter().enumerate().take(n_trees) {
        builder.add_tree(&read_tree(index, &tree, n_outputs)?)?;
    }
    Ok(builder)
}

fn read_tree(index: usize, tree: &Tree, n_outputs: usize) -> Result<TreeBuilder> {
    let arrays = [
        ("right", Some(tree.right.len())),
        ("feature", Some(tree.feature.len())),
        ("threshold", Some(tree.threshold.len())),
        ("missing_left", Some(tree.missing_left.len())),
        ("cover", tree.cover.as_ref().map(Vec::len)),
    ];
    check_lengths(index, tree.left.len(), &arrays)?;
    let is_leaf =
        |node: usize| tree.left.get(node).is_none_or(|&left| left == -1 && tree.right[node] == -1);
    let width = tree.output.map_or(n_outputs, |_| tree.n_outputs.map_or(1, NonZeroUsize::get));
    let outputs = tree.output.map_or(Outputs::All, |first| Outputs::Run { first, count: width });
    let n_leaves = (0..tree.left.len()).filter(|&node| is_leaf(node)).count();
    if tree.leaves.len() != n_leaves.saturating_mul(width) {
        return Err(Error::in_tree(
            index,
            format!("leaves has {} entries for {n_leaves} leaves of {width}", tree.leaves.len()),
        ));
    }
    if let Some(&node) =
        tree.categories.keys().chain(tree.intervals.keys()).find(|&&node| is_leaf(node))
    {
        return Err(Error::in_node(
            index,
            node,
            "it has categories or intervals but is not a split",
        ));
    }
    let mut draft = TreeBuilder::new(outputs);
    let mut values = tree.leaves.iter().map(|value| value.0);
    for node in 0..tree.left.len() {
        let cover = tree.cover.as_ref().map(|covers| covers[node].0);
        if is_leaf(node) {
            draft.leaf(values.by_ref().take(width), cover);
            continue;
        }
        let children = [tree.left[node].into(), tree.right[node].into()];
        let (feature, children) = split_indices(index, node, tree.feature[node].into(), children)?;
        let test = match (tree.categories.get(&node), tree.intervals.get(&node)) {
            (Some(codes), _) => Test::OneOf(codes.iter().copied().collect()),
            (None, Some(intervals)) => Test::Within(intervals.clone()),
            (None, None) => Test::AtMost(tree.threshold[node].0),
        };
        let missing = Side::left_if(tree.missing_left[node].0);
        draft.split(Split { feature, test, missing, children }, cover);
    }
    Ok(draft)
}
