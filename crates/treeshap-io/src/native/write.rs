//! Writes a model in the earliest version of the format that holds it.

use std::num::NonZeroUsize;

use treeshap_core::{
    Categories, Ensemble, Feature, Habits, InputRules, Label, Link, Node, Side, Task, Test, Unit,
    Unseen,
};

use super::{Document, FORMAT_NAME, StoredRules, Tree};
use crate::encoding::{Flag, Real};
use crate::habits;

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
        input: StoredRules {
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
        n_outputs: if is_run { NonZeroUsize::new(width) } else { None },
        cover: source.covers().map(|covers| covers.iter().copied().map(Real).collect()),
        ..Tree::default()
    };
    for (number, node) in source.nodes().iter().enumerate() {
        let mut children = [-1; 2];
        let mut feature = -1;
        let mut threshold = 0.0;
        let mut missing_left = false;
        match node {
            &Node::Leaf(leaf) => tree.leaves.extend(source.leaf(leaf).iter().copied().map(Real)),
            Node::Split(split) => {
                children = split.children.map(|child| child as i32);
                feature = split.feature as i32;
                missing_left = split.missing == Side::Left;
                match &split.test {
                    Test::AtMost(value) => threshold = *value,
                    Test::OneOf(set) => _ = tree.categories.insert(number, set.codes().to_vec()),
                    Test::Within(set) => _ = tree.intervals.insert(number, set.clone()),
                }
            }
        }
        tree.left.push(children[0]);
        tree.right.push(children[1]);
        tree.feature.push(feature);
        tree.threshold.push(Real(threshold));
        tree.missing_left.push(Flag(missing_left));
    }
    tree
}
