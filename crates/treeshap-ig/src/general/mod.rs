//! The walk that follows every rule: ties, switching features and ends that overflow.
//!
//! It describes each leaf that one path can reach as a [`Visit`]. For the raw output, a visit's
//! credits have a closed form. Any other scale needs all trees at once, in a [`Timeline`].

mod closed_form;
mod integral;
mod outline;
mod timeline;

use treeshap_core::engine::FlatNode;

pub(crate) use self::integral::beta;
pub(crate) use self::outline::{Jump, Outline};
pub use self::timeline::MAX_ENUMERATED;
pub(crate) use self::timeline::Timeline;
use crate::plan::{Paths, Plan};
use crate::time::{AFTER_END, BEFORE_START, crossing_time};
use crate::trace::Crossing;

/// What a leaf needs of a feature that changes sides at one of the splits above it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Condition {
    pub column: usize,
    /// Whether the feature must have changed sides, or must not have yet.
    pub changed: bool,
    /// None for a feature that switches.
    pub crossing: Option<Crossing>,
}

/// A leaf that a path can reach.
pub(crate) struct Visit<'a> {
    pub leaf: &'a FlatNode,
    /// The latest time that a condition must be past, and the earliest that one must not be.
    pub interval: [f64; 2],
    conditions: &'a [Condition],
}

impl Visit<'_> {
    /// The conditions that decide when the leaf is entered and left: those at the two ends of its
    /// interval, and those that switch. No feature is among them twice at one time.
    pub fn deciding(&self) -> impl Iterator<Item = &Condition> + Clone {
        let decides = |condition: &&Condition| {
            condition.crossing.is_none_or(|crossing| {
                crossing.time == self.interval[usize::from(!condition.changed)]
            })
        };
        self.conditions.iter().filter(decides)
    }
}

#[derive(Debug, Clone, Copy)]
struct Branch {
    node: u32,
    interval: [f64; 2],
    /// How many conditions lie above its parent, and the one that its own edge adds.
    inherited: usize,
    added: Option<Condition>,
}

#[derive(Debug, Default)]
pub(crate) struct Walker {
    ancestors: Vec<u32>,
    pending: Vec<Branch>,
    conditions: Vec<Condition>,
}

impl Walker {
    /// Visits the leaves under `top` that the path in `lane` can reach.
    pub fn walk(
        &mut self,
        plan: &Plan,
        paths: &Paths<'_>,
        lane: usize,
        top: u32,
        mut visit: impl FnMut(&Visit<'_>),
    ) {
        let forest = plan.forest();
        self.ancestors.clear();
        let mut node = top;
        while plan.parents[node as usize] != node {
            self.ancestors.push(node);
            node = plan.parents[node as usize];
        }
        self.pending.push(Branch {
            node,
            interval: [BEFORE_START, AFTER_END],
            inherited: 0,
            added: None,
        });

        while let Some(branch) = self.pending.pop() {
            self.conditions.truncate(branch.inherited);
            self.conditions.extend(branch.added);
            let mut node = &forest.nodes[branch.node as usize];
            // Follows the splits that both ends pass alike, up to a leaf or one that they do not.
            let crossed = loop {
                if node.is_leaf() {
                    break None;
                }
                let (ends, only) = (paths.ends(lane, node.column()), self.ancestors.pop());
                let [from_right, to_right] = ends.map(|end| forest.goes_right(node, end));
                if from_right != to_right {
                    break Some((ends, from_right, only));
                }
                node = &forest.nodes[node.child(from_right) as usize];
            };
            let Some(([from, to], from_right, only)) = crossed else {
                visit(&Visit {
                    leaf: node,
                    interval: branch.interval,
                    conditions: &self.conditions,
                });
                continue;
            };
            let (column, threshold) = (node.column(), node.threshold);
            let moves = !plan.switching[column] && from.is_finite() && to.is_finite();
            let crossing =
                moves.then(|| Crossing { time: crossing_time(threshold, from, to), threshold });
            for changed in [true, false] {
                let child = node.child(from_right != changed);
                if only.is_none_or(|only| only == child) {
                    self.offer(child, branch.interval, Condition { column, changed, crossing });
                }
            }
        }
    }

    /// Queues a child, unless the condition on its edge contradicts those above it.
    fn offer(&mut self, node: u32, [mut enters, mut leaves]: [f64; 2], condition: Condition) {
        let time = |condition: &Condition| condition.crossing.map(|crossing| crossing.time);
        match time(&condition) {
            Some(time) if condition.changed => enters = enters.max(time),
            Some(time) => leaves = leaves.min(time),
            None => {}
        }
        // One feature at one time is one player, which is either before or after it.
        let same = |other: &&Condition| {
            other.column == condition.column && time(other) == time(&condition)
        };
        let earlier = self.conditions.iter().find(same);
        if enters <= leaves && earlier.is_none_or(|earlier| earlier.changed == condition.changed) {
            let (inherited, added) =
                (self.conditions.len(), earlier.is_none().then_some(condition));
            self.pending.push(Branch { node, interval: [enters, leaves], inherited, added });
        }
    }
}
