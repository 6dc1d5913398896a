//! A tree's depth-first walk, written out once so that running it decides nothing.

use super::interactions::{NumberPair, PlayersAbove};
use crate::shap::plan::{Fork, ROOT, TreePlan};

/// How a fork reads a child on the way up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Child {
    Leaf,
    /// A fork over two leaves, which is handled in its parent's loop and never touches a slot.
    Twig,
    /// A subtree that was walked and left its mean in its slot.
    Walked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    /// Shares the fork's reach between its children.
    Descend,
    /// Credits the fork's player, and replaces the fork's reach by its mean.
    Ascend(Child, Child),
    /// Credits the pairs of the fork's player with those above, before it ascends.
    Interact,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub fork: u32,
    /// The slot of the edge into the fork.
    pub slot: u16,
    pub operation: Operation,
}

#[derive(Debug, Default)]
pub(in crate::shap) struct Program {
    pub(super) steps: Vec<Step>,
    /// The priors that forks have, starting with the 1 that most share.
    pub(super) priors: Vec<f64>,
    /// The position of each fork's prior among those.
    pub(super) prior_of: Vec<u32>,
    pub(super) players_above: PlayersAbove,
}

impl Program {
    /// With `pairs`, the walk also finds interactions.
    pub fn new(plan: &TreePlan, pairs: Option<NumberPair<'_>>) -> Self {
        let interacts = pairs.is_some();
        let players_above = pairs.map(|pairs| PlayersAbove::new(plan, pairs)).unwrap_or_default();
        let mut program = Self { priors: vec![1.0], players_above, ..Self::default() };
        program.steps.reserve(plan.forks.len());
        program.prior_of.reserve_exact(plan.forks.len());
        let is_folded = |fork: &Fork| fork.is_twig() && !interacts && fork.edge as usize != ROOT;
        // The steps that come after a subtree, each with its fork's depth.
        let mut waiting: Vec<(u16, Step)> = Vec::new();
        for (at, fork) in (0..).zip(&plan.forks) {
            if fork.prior == 1.0 {
                program.prior_of.push(0);
            } else {
                program.prior_of.push(program.priors.len() as u32);
                program.priors.push(fork.prior);
            }
            if is_folded(fork) {
                continue;
            }
            while let Some((_, step)) = waiting.pop_if(|(depth, _)| *depth >= fork.depth) {
                program.steps.push(step);
            }
            let [left, right] = [0, 1].map(|side| {
                if fork.split.has_leaf(side) {
                    Child::Leaf
                } else if is_folded(&plan.forks[fork.children[side as usize] as usize]) {
                    Child::Twig
                } else {
                    Child::Walked
                }
            });
            let step = |operation| Step { fork: at, slot: fork.slot, operation };
            if left == Child::Walked || right == Child::Walked {
                program.steps.push(step(Operation::Descend));
            }
            waiting.push((fork.depth, step(Operation::Ascend(left, right))));
            if interacts {
                waiting.push((fork.depth, step(Operation::Interact)));
            }
        }
        program.steps.extend(waiting.into_iter().rev().map(|(_, step)| step));
        program
    }
}
