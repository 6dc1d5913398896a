//! shap's tree dictionary, as JSON: summed trees with numeric splits and no stated width.

use serde::Deserialize;
use treeshap_core::{
    EnsembleBuilder, Link, Origin, Outputs, Precision, Schema, Side, Split, Task, Test,
    TreeBuilder, Unit, Width,
};

use crate::arrays::{check_lengths, for_each_output, split_indices};
use crate::encoding::{OneOrMany, Real, json};
use crate::error::excerpt;
use crate::{Error, LoadOptions, Result};

#[derive(Debug, Deserialize)]
struct Document {
    trees: Vec<Tree>,
    base_offset: Option<OneOrMany>,
    tree_output: Option<String>,
    objective: Option<String>,
    input_dtype: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Tree {
    children_left: Vec<i64>,
    children_right: Vec<i64>,
    children_default: Vec<i64>,
    #[serde(alias = "feature")]
    features: Vec<i64>,
    #[serde(alias = "threshold")]
    thresholds: Vec<Real>,
    #[serde(alias = "value")]
    values: Vec<OneOrMany>,
    node_sample_weight: Option<Vec<Real>>,
}

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    let document: Document = json::parse("tree dictionary", bytes)?;
    let offsets = document.base_offset.map_or(vec![0.0], |offsets| offsets.0);
    let first_values = document.trees.first().and_then(|tree| tree.values.first());
    let n_outputs = first_values.map_or(offsets.len(), |values| values.0.len());

    let mut schema = Schema::new(Width::AtLeast(0));
    schema.rules.precision = match document.input_dtype.as_deref() {
        None | Some("float64") => Precision::F64,
        Some("float32") => Precision::F32,
        Some(other) => {
            return Err(Error::damaged(
                "input_dtype",
                format!("{} is not float32 or float64", excerpt(other)),
            ));
        }
    };
    let mut builder =
        EnsembleBuilder::new(schema, for_each_output("base_offset", &offsets, n_outputs)?);
    for (index, tree) in
        document.trees.iter().enumerate().take(options.rounds.of(document.trees.len())?)
    {
        builder.add_tree(&convert(index, tree)?)?;
    }
    builder.task = match document.tree_output.as_deref() {
        None | Some("raw_value") => Task::default(),
        Some("probability") => Task { unit: Unit::Probability, ..Task::default() },
        Some("log_odds") if n_outputs == 1 => Link::Sigmoid(1.0).into(),
        Some("log_odds") => Link::Softmax(1.0).into(),
        Some(other) => {
            let cause = format!("{} is not raw_value, probability or log_odds", excerpt(other));
            return Err(Error::damaged("tree_output", cause));
        }
    };
    let objective = document.objective.unwrap_or_default();
    builder.origin =
        Origin { library: "shap tree dictionary".into(), objective, ..Origin::default() };
    Ok(builder)
}

fn convert(index: usize, tree: &Tree) -> Result<TreeBuilder> {
    let arrays = [
        ("children_right", Some(tree.children_right.len())),
        ("children_default", Some(tree.children_default.len())),
        ("features", Some(tree.features.len())),
        ("thresholds", Some(tree.thresholds.len())),
        ("values", Some(tree.values.len())),
        ("node_sample_weight", tree.node_sample_weight.as_ref().map(Vec::len)),
    ];
    check_lengths(index, tree.children_left.len(), &arrays)?;
    let mut draft = TreeBuilder::new(Outputs::All);
    for (node, (&left, &right)) in tree.children_left.iter().zip(&tree.children_right).enumerate() {
        let cover = tree.node_sample_weight.as_ref().map(|covers| covers[node].0);
        if [left, right] == [-1; 2] {
            draft.leaf(tree.values[node].0.iter().copied(), cover);
            continue;
        }
        let (feature, children) = split_indices(index, node, tree.features[node], [left, right])?;
        let default = tree.children_default[node];
        // A child that is out of range is the likelier fault, and the builder names that.
        if default != left
            && default != right
            && children.iter().all(|&child| child < tree.features.len())
        {
            return Err(Error::in_node(
                index,
                node,
                format!(
                    "its default child {default} is not one of its children, {left} and {right}"
                ),
            ));
        }
        let test = Test::AtMost(tree.thresholds[node].0);
        let missing = Side::left_if(default == left);
        draft.split(Split { feature, test, missing, children }, cover);
    }
    Ok(draft)
}
