//! Turns [`OperatorNodes`] into our trees.
//!
//! Converters write a set of categories as a chain of equality tests that share their true child.
//! Copying that child would multiply the tree at every such split, so a chain becomes one test.
//! Any other shared child is copied, up to a limit that follows the size of the file.

use std::collections::{BTreeMap, BTreeSet};

use treeshap_core::{
    Categories, EnsembleBuilder, Feature, Intervals, ModelError, Outputs, Schema, Side, Split,
    Test, TreeBuilder, Unseen,
};

use super::forest::{Branch, Condition, Node, OperatorNodes, Root, Weight};
use crate::Result;
use crate::arrays::Translated;

/// How many times over the file's nodes and members may be copied.
const MOST_COPIES: usize = 8;
/// How many values, with the zeros that the file leaves out, leaves may hold for each weight in it.
const MOST_VALUES_PER_WEIGHT: usize = 256;
/// What a small file gets beyond those limits.
const ALLOWANCE: usize = 1 << 16;

/// Makes categories of the numbers of each feature that is only ever tested for equality.
pub(super) fn find_categories(forest: &OperatorNodes, schema: &mut Schema) {
    let mut members = BTreeMap::<usize, Vec<f64>>::new();
    let mut ordered = BTreeSet::new();
    for node in &forest.nodes {
        let Node::Branch(Branch { feature, condition, .. }) = node else { continue };
        if let Condition::OneOf(run) | Condition::NoneOf(run) = condition {
            members.entry(*feature).or_default().extend(&forest.members[run.clone()]);
        } else {
            ordered.insert(*feature);
        }
    }
    members.retain(|feature, _| !ordered.contains(feature));
    for (feature, numbers) in members {
        let description = Feature {
            categories: Some(Categories::Numbers(increasing(numbers))),
            precision: Some(schema.rules.precision),
            unseen_numbers: Unseen::Other,
            lists_only_tested: true,
            ..Feature::default()
        };
        schema.features.insert(feature, description);
    }
}

/// Adds every tree, with its leaves multiplied by `factor`.
pub(super) fn add_all(
    forest: &OperatorNodes,
    factor: f64,
    builder: &mut EnsembleBuilder,
) -> Result<()> {
    let mut converter = Converter {
        forest,
        factor,
        copies_left: ALLOWANCE + MOST_COPIES * (forest.nodes.len() + forest.members.len()),
        values_left: ALLOWANCE
            + MOST_COPIES * forest.nodes.len()
            + MOST_VALUES_PER_WEIGHT.saturating_mul(forest.weights.len()),
    };
    forest.roots.iter().try_for_each(|&root| converter.add(root, builder))
}

struct Converter<'a> {
    forest: &'a OperatorNodes,
    factor: f64,
    copies_left: usize,
    values_left: usize,
}

/// A node of our tree, before the tree's outputs are known.
enum Draft<'a> {
    Split(Split),
    Leaf(&'a [Weight]),
}

/// What is wrong with a node.
type Cause = &'static str;

impl Converter<'_> {
    fn add(&mut self, root: Root, builder: &mut EnsembleBuilder) -> Result<()> {
        let forest = self.forest;
        // The forest's node behind each of ours. Those past the drafts are waiting their turn.
        let mut sources = vec![root.node];
        let mut drafts = Vec::new();
        while let Some(&node) = sources.get(drafts.len()) {
            drafts.push(match &forest.nodes[node] {
                Node::Leaf(run) => Draft::Leaf(&forest.weights[run.clone()]),
                Node::Branch(branch) => {
                    let split = self.split(branch, &builder.schema);
                    let split = split.map_err(|cause| forest.fault(root, node, cause))?;
                    let children = [sources.len(), sources.len() + 1];
                    sources.extend(split.children);
                    Draft::Split(Split { children, ..split })
                }
            });
        }
        let tree =
            self.fill_leaves(drafts).map_err(|cause| forest.fault(root, root.node, cause))?;
        match builder.add_tree(&tree) {
            Ok(_) => Ok(()),
            Err(ModelError::Node { node, fault, .. }) => {
                Err(forest.fault(root, sources[node], fault))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The split for a branch, whose children are still the forest's nodes.
    fn split(&mut self, branch: &Branch, schema: &Schema) -> Result<Split, Cause> {
        self.count_copies(1)?;
        let Branch { feature, if_true, mut if_false, mut tracks_missing, .. } = *branch;
        let condition = match &branch.condition {
            &Condition::AtMost(threshold) => Translated::passing(Test::AtMost(threshold)),
            &Condition::Above(threshold) => Translated::passing(Test::AtMost(threshold)).negated(),
            &Condition::Below(threshold) => Translated::below(threshold),
            &Condition::AtLeast(threshold) => Translated::below(threshold).negated(),
            Condition::NoneOf(run) => {
                // NaN differs from every number.
                tracks_missing = true;
                let members = self.forest.members[run.clone()].to_vec();
                Translated::passing(equality(members, schema.feature(feature))?).negated()
            }
            Condition::OneOf(_) => {
                let mut members = Vec::new();
                let mut next = Some(branch);
                while let Some(link) = next
                    && let Condition::OneOf(run) = &link.condition
                    && link.feature == feature
                    && link.if_true == if_true
                {
                    self.count_copies(1 + run.len())?;
                    members.extend(&self.forest.members[run.clone()]);
                    tracks_missing |= link.tracks_missing;
                    if_false = link.if_false;
                    next = match &self.forest.nodes[if_false] {
                        Node::Branch(branch) => Some(branch),
                        Node::Leaf(_) => None,
                    };
                }
                Translated::passing(equality(members, schema.feature(feature))?)
            }
        };
        Ok(condition.split(feature, Side::left_if(tracks_missing), [if_true, if_false]))
    }

    fn count_copies(&mut self, count: usize) -> Result<(), Cause> {
        self.copies_left = self.copies_left.checked_sub(count).ok_or(
            "the nodes form a cycle, or share children too widely to be written out as trees",
        )?;
        Ok(())
    }

    /// A tree that adds to the shortest run of outputs that holds all of its weights.
    fn fill_leaves(&mut self, drafts: Vec<Draft<'_>>) -> Result<TreeBuilder, Cause> {
        let leaves = drafts.iter().filter_map(|draft| match draft {
            Draft::Leaf(weights) => Some(*weights),
            Draft::Split(_) => None,
        });
        let first = leaves.clone().filter_map(<[_]>::first).map(|weight| weight.output).min();
        let last = leaves.clone().filter_map(<[_]>::last).map(|weight| weight.output).max();
        let first = first.unwrap_or(0);
        let count = (last.unwrap_or(0) - first).saturating_add(1);
        let n_values = leaves.count().saturating_mul(count);
        self.values_left = self.values_left.checked_sub(n_values).ok_or(
            "the leaves below it have too few weights for the number of outputs that they span",
        )?;

        let mut tree = TreeBuilder::new(Outputs::Run { first, count });
        let mut values = vec![0.0; count];
        for draft in drafts {
            match draft {
                Draft::Split(split) => tree.split(split, None),
                Draft::Leaf(weights) => {
                    values.fill(0.0);
                    for weight in weights {
                        values[weight.output - first] = self.factor * weight.value;
                    }
                    tree.leaf(values.iter().copied(), None);
                }
            }
        }
        Ok(tree)
    }
}

/// The test that these numbers pass, and no others: 1.9 is not 1.
fn equality(members: Vec<f64>, feature: &Feature) -> Result<Test, Cause> {
    if members.iter().any(|member| member.abs() >= f64::MAX) {
        return Err("it tests for equality with an infinite or the largest number");
    }
    if let Some(Categories::Numbers(numbers)) = &feature.categories {
        let code = |member: &f64| numbers.partition_point(|number| number < member) as u32;
        return Ok(Test::OneOf(members.iter().map(code).collect()));
    }
    let mut cuts = Vec::new();
    for member in increasing(members) {
        // Neighbouring numbers make one stretch.
        if cuts.pop_if(|end| *end == member.next_down()).is_none() {
            cuts.push(member.next_down());
        }
        cuts.push(member);
    }
    Ok(Test::Within(Intervals { cuts: cuts.into(), starts_inside: false }))
}

fn increasing(mut numbers: Vec<f64>) -> Vec<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    numbers
}
