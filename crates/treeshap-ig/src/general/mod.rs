//! The walk that follows every rule: ties, switching features and ends that overflow.
//!
//! It describes each leaf that one path can reach as a [`ReachedLeaf`]. For the raw output, a
//! leaf's credits have a closed form. Any other scale needs all trees at once, in a [`Timeline`].

mod closed_form;
mod integral;
mod outline;
mod timeline;

use treeshap_core::engine::FlatNode;
use treeshap_core::{ColumnPart, Combiner, Takes};

pub(crate) use self::integral::beta;
pub(crate) use self::outline::{Jump, Outline};
pub use self::timeline::MAX_ENUMERATED;
pub(crate) use self::timeline::Timeline;
use crate::paths::Paths;
use crate::plan::IgPlan;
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

impl Condition {
    fn time(&self) -> Option<f64> {
        self.crossing.map(|crossing| crossing.time)
    }

    /// Whether both are about one player, which is one feature changing sides at one time.
    fn has_player_of(&self, other: &Self) -> bool {
        self.column == other.column && self.time() == other.time()
    }
}

/// A leaf that a path can reach.
pub(crate) struct ReachedLeaf<'a> {
    pub leaf: &'a FlatNode,
    /// The latest time that a condition must be past, and the earliest that one must not be.
    pub interval: [f64; 2],
    conditions: &'a [Condition],
}

impl ReachedLeaf<'_> {
    /// The conditions that decide when the leaf is entered and left: those at the two ends of its
    /// interval, and those that switch. No feature is among them twice at one time.
    pub fn deciding(&self) -> impl Iterator<Item = &Condition> + Clone {
        let decides = |condition: &&Condition| {
            let [enters, leaves] = self.interval;
            let end = if condition.changed { enters } else { leaves };
            condition.crossing.is_none_or(|crossing| crossing.time == end)
        };
        self.conditions.iter().filter(decides)
    }
}

#[derive(Debug, Clone, Copy)]
struct PendingNode {
    node: u32,
    interval: [f64; 2],
    /// How many conditions lie above its parent.
    inherited: usize,
    /// The conditions that its own edge adds.
    added: [Option<Condition>; 2],
}

#[derive(Debug, Default)]
pub(crate) struct Walker {
    /// The nodes that are still to come on the way from the root to the top of the walk, last first.
    ancestors: Vec<u32>,
    pending: Vec<PendingNode>,
    conditions: Vec<Condition>,
    /// Where the path changes sides at the current split, in order; none for a switch.
    changes: Vec<Option<Crossing>>,
}

impl Walker {
    /// Visits the leaves under `top` that the path in `lane` can reach.
    pub fn walk(
        &mut self,
        plan: &IgPlan,
        paths: &Paths<'_>,
        lane: usize,
        top: u32,
        mut visit: impl FnMut(&ReachedLeaf<'_>),
    ) {
        let forest = plan.forest();
        self.ancestors.clear();
        let mut node = top;
        while plan.parents[node as usize] != node {
            self.ancestors.push(node);
            node = plan.parents[node as usize];
        }
        self.pending.push(PendingNode {
            node,
            interval: [BEFORE_START, AFTER_END],
            inherited: 0,
            added: [None; 2],
        });

        while let Some(next) = self.pending.pop() {
            self.conditions.truncate(next.inherited);
            self.conditions.extend(next.added.into_iter().flatten());
            let mut at = next.node;
            let mut node = &forest.nodes[at as usize];
            // Follows the splits that the path never crosses, up to a leaf or one that it does.
            while !node.is_leaf() {
                let only = self.ancestors.pop();
                if node.tests_set()
                    && let Some(combiner) = plan.model.columns()[node.column()].combiner()
                {
                    let ends = |part: &ColumnPart| paths.ends(lane, part.column);
                    let Some(code) = self.combine(plan, combiner, ends, at, next.interval) else {
                        break;
                    };
                    at = node.child(forest.goes_right(node, code));
                    node = &forest.nodes[at as usize];
                    continue;
                }
                let ends = paths.ends(lane, node.column());
                let from_right = forest.goes_right(node, ends[0]);
                self.find_changes(plan, node, ends, from_right);
                if !self.changes.is_empty() {
                    self.part(node, from_right, only, next.interval);
                    break;
                }
                at = node.child(from_right);
                node = &forest.nodes[at as usize];
            }
            if node.is_leaf() {
                visit(&ReachedLeaf {
                    leaf: node,
                    interval: next.interval,
                    conditions: &self.conditions,
                });
            }
        }
    }

    /// The value of a combination, if the conditions so far settle all its parts. Otherwise it queues
    /// the node `at` again, for before and for after the change of the first open part.
    fn combine(
        &mut self,
        plan: &IgPlan,
        combiner: &Combiner,
        ends: impl Fn(&ColumnPart) -> [f64; 2],
        at: u32,
        interval: [f64; 2],
    ) -> Option<f64> {
        let mut open = None;
        let code = combiner.code(|part| {
            let [from, to] = ends(part);
            if !part.tells_apart(from, to) {
                return from;
            }
            let crossing = match part.part.takes {
                Takes::Above(threshold) if plan.moves(part.column, [from, to]) => {
                    Some(Crossing { time: crossing_time(threshold, from, to), threshold })
                }
                _ => None,
            };
            let change = Condition { column: part.column, changed: true, crossing };
            let settled = self.conditions.iter().find(|it| it.has_player_of(&change));
            if open.is_none() && settled.is_none() {
                open = Some(change);
            }
            if settled.is_some_and(|it| it.changed) { to } else { from }
        });
        let Some(change) = open else { return Some(code) };
        for changed in [true, false] {
            self.offer(at, interval, [Some(Condition { changed, ..change }), None]);
        }
        None
    }

    #[inline]
    fn find_changes(&mut self, plan: &IgPlan, node: &FlatNode, ends: [f64; 2], from_right: bool) {
        let [from, to] = ends;
        let forest = plan.forest();
        self.changes.clear();
        if !plan.moves(node.column(), ends) {
            if forest.goes_right(node, to) != from_right {
                self.changes.push(None);
            }
            return;
        }
        for &threshold in forest.cuts(node) {
            if (from <= threshold) != (to <= threshold) {
                let time = crossing_time(threshold, from, to);
                // Into an interval and out of it at one time is no change.
                let is_now =
                    |change: &mut Option<Crossing>| change.is_some_and(|it| it.time == time);
                if self.changes.pop_if(is_now).is_none() {
                    self.changes.push(Some(Crossing { time, threshold }));
                }
            }
        }
        if to < from {
            self.changes.reverse();
        }
    }

    /// Queues a child for each part of the path between two changes, or only the child `only`.
    fn part(&mut self, node: &FlatNode, from_right: bool, only: Option<u32>, interval: [f64; 2]) {
        let column = node.column();
        for n_past in (0..=self.changes.len()).rev() {
            let child = node.child(from_right != (n_past % 2 == 1));
            let past = self.changes[..n_past].last();
            let ahead = self.changes.get(n_past);
            let latest = past.map(|&crossing| Condition { column, changed: true, crossing });
            let next = ahead.map(|&crossing| Condition { column, changed: false, crossing });
            if only.is_none_or(|only| only == child) {
                self.offer(child, interval, [latest, next]);
            }
        }
    }

    /// Queues a child, unless the conditions on its edge contradict those above it.
    fn offer(&mut self, node: u32, interval: [f64; 2], mut added: [Option<Condition>; 2]) {
        let [mut enters, mut leaves] = interval;
        for slot in &mut added {
            let Some(condition) = *slot else { continue };
            match condition.time() {
                Some(time) if condition.changed => enters = enters.max(time),
                Some(time) => leaves = leaves.min(time),
                None => {}
            }
            match self.conditions.iter().find(|it| it.has_player_of(&condition)) {
                Some(earlier) if earlier.changed != condition.changed => return,
                Some(_) => *slot = None,
                None => {}
            }
        }
        if enters <= leaves {
            let inherited = self.conditions.len();
            self.pending.push(PendingNode { node, interval: [enters, leaves], inherited, added });
        }
    }
}
