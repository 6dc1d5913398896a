//! Our own format, which holds any [`Ensemble`] without loss. `docs/model-format.md` defines it.
//!
//! Users keep these files. A change that an older reader would misread needs a new version number,
//! and every older version must go on loading.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use treeshap_core::{
    Categories, CodeRounding, Combination, Ensemble, EnsembleBuilder, Feature, Habits, InputRules,
    Intervals, Label, Link, Node, Origin, Outputs, Precision, Schema, Side, Split, Task, Test,
    TreeBuilder, Unit, Unseen, Width,
};

use crate::arrays::{check_lengths, split_indices};
use crate::encoding::{Flag, Real, json};
use crate::pipeline::{self, Part, Threshold};
use crate::{Error, LoadOptions, Result, Rounds, habits};

/// The latest version of the format.
pub const FORMAT_VERSION: u32 = 3;
const FORMAT_NAME: &str = "treeshap-model";

#[derive(Debug, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Document {
    format: String,
    version: u32,
    #[serde(default)]
    origin: Origin,
    width: Width,
    feature_names: Option<Vec<String>>,
    #[serde(default)]
    input: Rules,
    #[serde(default)]
    features: BTreeMap<usize, Feature>,
    #[serde(default)]
    unplaced_labels: Vec<Vec<Label>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    combinations: Arc<[Combination]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    habits: Option<Habits>,
    /// Takes the place of `offsets`, `link`, `unit` and `trees`, which are otherwise needed.
    #[serde(skip_serializing)]
    pipeline: Option<Part>,
    #[serde(skip_serializing)]
    threshold: Option<Threshold>,
    offsets: Option<Vec<f64>>,
    link: Option<Link>,
    unit: Option<Unit>,
    output_names: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cutoffs: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trees_per_round: Option<NonZeroUsize>,
    trees: Option<Vec<Tree>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rules {
    precision: Precision,
    zero_band: f64,
    missing_marker: Option<Real>,
    code_rounding: CodeRounding,
    absent_is_missing: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tree {
    output: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    n_outputs: Option<NonZeroUsize>,
    left: Vec<i32>,
    right: Vec<i32>,
    feature: Vec<i32>,
    threshold: Vec<Real>,
    missing_left: Vec<Flag>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    categories: BTreeMap<usize, Vec<u32>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    intervals: BTreeMap<usize, Intervals>,
    cover: Option<Vec<Real>>,
    leaves: Vec<Real>,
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
        json::parse("", bytes)
            .map_or(Ok(()), |Header { format, version }| check_header(&format, version))?;
        Err(error)
    })?;
    read(document, options)
}

pub(crate) fn read(document: Document, options: &LoadOptions) -> Result<EnsembleBuilder> {
    check_header(&document.format, document.version)?;
    let Rules { precision, zero_band, missing_marker, code_rounding, absent_is_missing } =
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
        draft.split(
            Split { feature, test, missing: Side::left_if(tree.missing_left[node].0), children },
            cover,
        );
    }
    Ok(draft)
}

/// The earliest version of the format that holds a model, which is the one that [`to_json`] writes.
pub fn format_version(model: &Ensemble) -> u32 {
    if needs_version_3(model) {
        return 3;
    }
    let schema = model.schema();
    let placed = schema.features.values().filter_map(|feature| match &feature.categories {
        Some(Categories::Labels { labels, .. }) => Some(labels),
        _ => None,
    });
    let mut labels = placed.chain(&schema.unplaced_labels).flatten();
    let has_typed_labels = labels.any(|label| !matches!(label, Label::Plain(_)));
    if has_typed_labels || model.task().classes.is_some() { 2 } else { 1 }
}

fn needs_version_3(model: &Ensemble) -> bool {
    use {Link::*, Unit::*};
    let Task { link, unit, cutoffs, .. } = model.task();
    let has_early_link = matches!(
        link,
        Identity
            | Sigmoid(_)
            | Softmax(_)
            | Exp
            | Softplus
            | SignedSquare
            | Step
            | Sorted
            | Increasing
            | MeanAndVariance
            | IsolationScore(_)
    );
    let has_early_unit = !matches!(unit, UncalibratedProbability | TransformedTarget | Mixed);
    let is_early_feature = |feature: &Feature| {
        let Feature { missing, categories, .. } = feature.clone();
        *feature == Feature { missing, categories, ..Feature::default() }
            && feature.unseen() != Unseen::Other
    };
    let is_early_tree = |tree: &treeshap_core::Tree| {
        [1, model.n_outputs()].contains(&tree.outputs().len()) && !tree.has_intervals()
    };
    !(has_early_link
        && has_early_unit
        && cutoffs.is_none()
        && own_habits(model).is_none()
        && model.schema().features.values().all(is_early_feature)
        && model.trees().iter().all(is_early_tree))
}

/// The model's habits, unless they go without saying for its library.
fn own_habits(model: &Ensemble) -> Option<Habits> {
    Some(model.schema().habits).filter(|&own| own != habits::of(&model.origin().library))
}

/// The model as JSON that [`from_bytes`](crate::from_bytes) reads back to an equal model.
pub fn to_json(model: &Ensemble) -> Vec<u8> {
    let version = format_version(model);
    let model = model.members();
    let schema = model.schema().clone();
    let task = model.task().clone();
    let InputRules { precision, zero_band, missing_marker, code_rounding, absent_is_missing } =
        schema.rules;
    let document = Document {
        format: FORMAT_NAME.into(),
        version,
        origin: model.origin().clone(),
        width: schema.width,
        feature_names: schema.names.map(|names| names.to_vec()),
        input: Rules {
            precision,
            zero_band,
            missing_marker: missing_marker.map(Real),
            code_rounding,
            absent_is_missing,
        },
        features: schema.features,
        unplaced_labels: schema.unplaced_labels,
        combinations: schema.combinations,
        habits: own_habits(model),
        pipeline: None,
        threshold: None,
        offsets: Some(model.offsets().to_vec()),
        link: Some(task.link),
        unit: Some(task.unit),
        output_names: task.output_names,
        classes: task.classes,
        cutoffs: task.cutoffs,
        trees_per_round: None,
        trees: Some(model.trees().iter().map(|tree| write_tree(tree, model.n_outputs())).collect()),
    };
    serde_json::to_vec(&document).expect("these types always serialise")
}

fn write_tree(source: &treeshap_core::Tree, n_outputs: usize) -> Tree {
    let width = source.outputs().len();
    let is_run = (2..n_outputs).contains(&width);
    let mut tree = Tree {
        output: (width == 1 || is_run).then(|| source.outputs().start),
        n_outputs: NonZeroUsize::new(width).filter(|_| is_run),
        cover: source.covers().map(|covers| covers.iter().copied().map(Real).collect()),
        ..Tree::default()
    };
    for (number, node) in source.nodes().iter().enumerate() {
        let mut indices = [-1; 3];
        let mut threshold = 0.0;
        let mut missing_left = false;
        match node {
            &Node::Leaf(leaf) => tree.leaves.extend(source.leaf(leaf).iter().copied().map(Real)),
            Node::Split(split) => {
                indices =
                    [split.children[0], split.children[1], split.feature].map(|index| index as i32);
                missing_left = split.missing == Side::Left;
                match &split.test {
                    Test::AtMost(value) => threshold = *value,
                    Test::OneOf(set) => _ = tree.categories.insert(number, set.codes().to_vec()),
                    Test::Within(set) => _ = tree.intervals.insert(number, set.clone()),
                }
            }
        }
        tree.left.push(indices[0]);
        tree.right.push(indices[1]);
        tree.feature.push(indices[2]);
        tree.threshold.push(Real(threshold));
        tree.missing_left.push(Flag(missing_left));
    }
    tree
}
