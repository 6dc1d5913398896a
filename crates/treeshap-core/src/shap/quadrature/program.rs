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
    /// The priors that forks have, starting with the 1 that most share, and each fork's among them.
    pub(super) priors: Vec<f64>,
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
        let mut waiting: Vec<(u16, Step)> = Vec::new();
        for (at, fork) in (0..).zip(&plan.forks) {
            program.prior_of.push(if fork.prior == 1.0 { 0 } else { program.priors.len() as u32 });
            program.priors.extend(Some(fork.prior).filter(|&prior| prior != 1.0));
            if is_folded(fork) {
                continue;
            }
            while let Some((_, step)) = waiting.pop_if(|(depth, _)| *depth >= fork.depth) {
                program.steps.push(step);
            }
            let children = [0, 1].map(|side| match fork.split.has_leaf(side) {
                true => Child::Leaf,
                false if is_folded(&plan.forks[fork.children[side as usize] as usize]) => {
                    Child::Twig
                }
                false => Child::Walked,
            });
            let step = |operation| Step { fork: at, slot: fork.slot, operation };
            program
                .steps
                .extend(children.contains(&Child::Walked).then(|| step(Operation::Descend)));
            waiting.push((fork.depth, step(Operation::Ascend(children[0], children[1]))));
            waiting.extend(interacts.then(|| (fork.depth, step(Operation::Interact))));
        }
        program.steps.extend(waiting.into_iter().rev().map(|(_, step)| step));
        program
    }
}
