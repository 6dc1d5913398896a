//! Trees whose splits know the subsets that they add to, so that no walk looks a subset up.

use std::ops::Range;

use super::compile::Budget;
use crate::shap::plan::{Fork, ROOT, Tested, TreePlan};
use crate::shap::subset_numbers::{EMPTY, SubsetNumbers};
use crate::{Ensemble, Monitor, Result};

/// A tree with at least one split.
pub(super) struct ListedTree {
    pub plan: TreePlan,
    pub outputs: Range<usize>,
    /// For each fork, the distinct players on the path down to it, its own included.
    pub n_players: Vec<u16>,
    /// The most players in a listed subset.
    pub order: usize,
    /// Where each fork's list starts, and then where the last one ends.
    starts: Vec<u32>,
    lists: Vec<u32>,
}

/// Whether no split above a fork tests its player.
#[inline(always)]
pub(super) fn is_first_test(fork: &Fork) -> bool {
    fork.earlier == ROOT as u32
}

impl ListedTree {
    /// The model's trees that have a split, as yet without their lists.
    pub fn all_of(model: &Ensemble, players: &[u32], monitor: &Monitor) -> Result<Vec<Self>> {
        let forest = model.forest();
        let mut tested = vec![Tested::NEVER; players.len()];
        let mut trees = Vec::new();
        for (tree, &root) in model.trees().iter().zip(&forest.roots) {
            monitor.check()?;
            if tree.n_leaves() == 1 {
                continue;
            }
            let plan = TreePlan::new(forest, root, tree, players, &mut tested);
            let mut n_players: Vec<u16> = Vec::with_capacity(plan.forks.len());
            for fork in &plan.forks {
                let parent = (fork.edge as usize).checked_sub(1).map(|edge| edge / 2);
                let above = parent.map_or(0, |parent| n_players[parent]);
                n_players.push(above + u16::from(is_first_test(fork)));
            }
            let outputs = tree.outputs();
            trees.push(Self {
                plan,
                outputs,
                n_players,
                order: 0,
                starts: vec![0],
                lists: Vec::new(),
            });
        }
        Ok(trees)
    }

    /// Lists each fork's subsets of up to `order` players.
    pub fn list(
        &mut self,
        order: usize,
        numbers: &mut SubsetNumbers,
        budget: &Budget<'_>,
    ) -> Result<()> {
        self.order = order;
        let mut path = vec![0; self.plan.most_players];
        let mut others = Vec::new();
        for (fork, &n_players) in self.plan.forks.iter().zip(&self.n_players) {
            path[usize::from(fork.position)] = fork.player;
            others.clear();
            others.extend(&path[..n_players.into()]);
            others.swap_remove(fork.position.into());
            let own = numbers.insert(EMPTY, fork.player);
            numbers.insert_choices(own, &others, order - 1, &mut self.lists);
            self.starts.push(self.lists.len() as u32);
            budget.check_subsets(numbers.len() - 1)?;
        }
        Ok(())
    }

    pub fn renumber(&mut self, renumbered: &[u32]) {
        self.lists.iter_mut().for_each(|subset| *subset = renumbered[*subset as usize]);
    }

    /// The subsets of the path down to a fork that hold its player, in the order of
    /// [`SubsetNumbers::insert_choices`]. The others are the path's players by position, with the
    /// last in place of the fork's own.
    #[inline(always)]
    pub fn subsets(&self, fork: usize) -> &[u32] {
        &self.lists[self.starts[fork] as usize..self.starts[fork + 1] as usize]
    }
}
