//! The same integral for one row, with the points in the lanes instead.
//!
//! A service meets each tree once a call, so the processor could never learn its shape. The trees
//! are therefore written out as flat lists, several small ones together, and swept without a branch:
//!
//! ```text
//! cells:  | leaf | stem 0, stem 1, ... | twig 0, twig 1, ... |
//!
//! 1. down the stems (forks with a fork below):  each shares its cell's reach among its children's
//! 2. along the twigs (forks over two leaves):   each credits its player, and leaves its mean
//! 3. back up the stems:                         each does the same from its children's means
//! 4. for interactions, along the pair terms:    each fork's credit times another player's slope
//! ```

mod run;

use std::collections::BTreeMap;

pub(in crate::shap) use self::run::Scratch;
use super::Program;
use super::gauss::GaussRule;
use crate::Tree;
use crate::engine::FlatNode;
use crate::shap::plan::{ROOT, TreePlan, left_of};
use crate::shap::row::RowValues;

/// A list with this many forks takes no more trees, so that its cells stay in the nearest cache.
const LIST_FORKS: usize = 160;
/// The cell of every leaf. Its mean is zero, and its value is added apart.
const LEAF_CELL: u32 = 0;

/// A tree or a layer of one, and the points that it needs.
#[derive(Clone, Copy)]
pub(in crate::shap) struct PlannedTree<'a> {
    pub tree: &'a Tree,
    pub plan: &'a TreePlan,
    pub n_points: usize,
    /// Its program, if interactions are wanted too.
    pub with_interactions: Option<&'a Program>,
}

/// A whole model, compiled for one row at a time.
#[derive(Debug, Default)]
pub(in crate::shap) struct RowProgram {
    n_columns: usize,
    /// The totals of each output: one for each column, and then for each pair.
    n_totals: usize,
    lists: Vec<ForkList>,
    rules: BTreeMap<usize, GaussRule>,
    /// The splits on categories, whose outcomes follow the row's own values.
    categorical: Vec<FlatNode>,
    /// The place among those of each set, by its number in the forest.
    places_of_sets: BTreeMap<u64, usize>,
}

/// Trees with the same numbers of points and of outputs.
#[derive(Debug)]
struct ForkList {
    n_points: usize,
    width: usize,
    roots: Vec<u32>,
    /// Each with its children's cells.
    stems: Vec<(ListedFork, [u32; 2])>,
    twigs: Vec<ListedFork>,
    /// For each output and cell but the first: the left leaf less the right one, and the right one.
    leaves: Vec<[f64; 2]>,
    pair_terms: Vec<PairTerm>,
}

/// A fork, and the latest edge above it of another player.
#[derive(Debug, Clone, Copy)]
struct PairTerm {
    cell: u32,
    edge: u32,
    /// The pair's place among the totals, for the tree's first output.
    total: u32,
}

/// A [`Fork`](crate::shap::plan::Fork), with every place worked out.
#[derive(Debug, Clone, Copy)]
struct ListedFork {
    threshold: f64,
    share: f64,
    prior: f64,
    /// Its place among the row's values.
    value: u32,
    /// The nearest edge above that tests the same player. Edges are numbered by the list's stems.
    earlier: u32,
    /// Its place among the totals, for the tree's first output.
    total: u32,
}

impl RowProgram {
    pub fn new<'a>(
        planned: impl Iterator<Item = PlannedTree<'a>>,
        n_columns: usize,
        n_pairs: usize,
    ) -> Self {
        let mut program = Self { n_columns, n_totals: n_columns + n_pairs, ..Self::default() };
        let mut waiting: BTreeMap<_, (usize, Vec<PlannedTree<'a>>)> = BTreeMap::new();
        let mut cells = Vec::new();
        for tree in planned {
            let kind = (tree.n_points, tree.tree.outputs().len());
            let (n_forks, planned) = waiting.entry(kind).or_default();
            planned.push(tree);
            *n_forks += tree.plan.forks.len();
            if *n_forks >= LIST_FORKS {
                program.add_list(planned, &mut cells);
                planned.clear();
                *n_forks = 0;
            }
        }
        for (_, planned) in waiting.values().filter(|(n_forks, _)| *n_forks > 0) {
            program.add_list(planned, &mut cells);
        }
        program
    }

    /// `cells` is room for the cell of each fork of a member.
    fn add_list(&mut self, planned: &[PlannedTree<'_>], cells: &mut Vec<u32>) {
        let n_points = planned[0].n_points;
        let width = planned[0].tree.outputs().len();
        self.rules.entry(n_points).or_insert_with(|| GaussRule::new(n_points));
        let forks = || planned.iter().flat_map(|tree| &tree.plan.forks);
        let n_twigs = forks().filter(|fork| fork.is_twig()).count();
        let n_forks = forks().count();
        let n_stems = n_forks - n_twigs;
        let mut list = ForkList {
            n_points,
            width,
            roots: Vec::with_capacity(planned.len()),
            stems: Vec::with_capacity(n_stems),
            twigs: Vec::with_capacity(n_twigs),
            leaves: vec![[0.0; 2]; width * n_forks],
            pair_terms: Vec::new(),
        };
        let mut next_stem = 1;
        let mut next_twig = 1 + n_stems as u32;
        for PlannedTree { tree, plan, with_interactions, .. } in planned {
            cells.clear();
            for fork in &plan.forks {
                let next = if fork.is_twig() { &mut next_twig } else { &mut next_stem };
                cells.push(*next);
                *next += 1;
            }
            list.roots.push(cells[0]);
            let renumber = |edge: u32| match edge.checked_sub(1) {
                Some(edge) => left_of(cells[edge as usize / 2] as usize - 1) as u32 + edge % 2,
                None => ROOT as u32,
            };
            let first_total = (tree.outputs().start * self.n_totals) as u32;
            for (at, fork) in plan.forks.iter().enumerate() {
                if let Some(program) = with_interactions {
                    for &(edge, column) in program.players_above.of(at) {
                        let total = first_total + column;
                        list.pair_terms.push(PairTerm {
                            cell: cells[at],
                            edge: renumber(edge),
                            total,
                        });
                    }
                }
                let node = ListedFork {
                    threshold: fork.split.threshold,
                    share: fork.share,
                    prior: fork.prior,
                    value: self.place_of_value(&fork.split),
                    earlier: renumber(fork.earlier),
                    total: first_total + fork.player,
                };
                let cell = |side: usize| {
                    if fork.split.has_leaf(side as u32) {
                        LEAF_CELL
                    } else {
                        cells[fork.children[side] as usize]
                    }
                };
                if fork.is_twig() {
                    list.twigs.push(node)
                } else {
                    list.stems.push((node, [cell(0), cell(1)]))
                }
            }
            for (nth, leaves) in list.leaves.chunks_mut(n_forks).enumerate() {
                for (&cell, [left, right]) in cells.iter().zip(plan.leaves(nth)) {
                    leaves[cell as usize - 1] = [left - right, *right];
                }
            }
        }
        self.lists.push(list);
    }

    fn place_of_value(&mut self, split: &FlatNode) -> u32 {
        if !split.tests_set() {
            return RowValues::place_of_value(split) as u32;
        }
        let next = self.categorical.len();
        let place = *self.places_of_sets.entry(split.threshold.to_bits()).or_insert(next);
        if place == next {
            self.categorical.push(*split);
        }
        (2 * self.n_columns + place) as u32
    }
}
