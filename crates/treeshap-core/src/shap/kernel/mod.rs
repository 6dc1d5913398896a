//! The kernel for raw outputs: a model compiled for one game, with a walk for each tree.
//!
//! [`compile`] makes the plans, [`keep`] works out what stays of a background, [`choose`] gives each
//! tree the walk with the least [`costs`] for a block, and [`drive`] runs the walks, the pieces
//! through [`look_up`].
//!
//! ```text
//!   tree -+- whole:  one part, or several layers     each part takes Lanes, Pairs, Crowd or Patterns
//!         |
//!         +- cut -+- sheets of pieces                take Pieces
//!                 +- rest: leaves in no piece        parts again, as above
//! ```
//!
//! A block takes each tree either whole or cut. Under the covers a few rows take neither, but
//! [`Walk::OneRow`] for the whole model.

mod choose;
mod compile;
mod costs;
mod drive;
mod keep;
mod look_up;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use once_cell::race::OnceBox;

pub use self::choose::Walk;
use self::choose::{Assignment, Extent};
use self::costs::Costs;
pub(super) use self::drive::Scratch;
use super::pair_numbers::PairNumbers;
use super::patterns::Profile;
use super::pieces::{RowLookups, Sheet, Tables, Work};
use super::plan::TreePlan;
use super::quadrature::Program;
use super::quadrature::gauss::GaussRule;
use super::quadrature::one_row::{PlannedTree, RowProgram};
use super::weights::{Order, Weights};
use crate::engine::{Kernel, Portion, Sums, WeightedBlock};
use crate::{Ensemble, Index, Result};

/// What stands in for an unknown feature.
pub(super) enum Against {
    /// A row goes both ways at its splits, in proportion to the covers.
    Covers,
    /// Each of these rows in turn.
    Background(WeightedBlock),
    /// The row's own reference.
    Paired,
}

impl Against {
    fn background(&self) -> Option<&WeightedBlock> {
        match self {
            Self::Background(background) => Some(background),
            Self::Covers | Self::Paired => None,
        }
    }
}

/// All that a kernel is compiled for, besides the model and what it is [`Against`].
#[derive(Debug, Clone)]
pub(super) struct Settings {
    pub index: Index,
    /// [`Order::Pairs`] finds the interactions as well as the values.
    pub order: Order,
    /// The leading column of each column's player.
    pub players: Vec<u32>,
    pub table_bytes: usize,
    pub forced: Option<Walk>,
}

pub(super) struct ShapKernel {
    model: Ensemble,
    against: Against,
    settings: Settings,
    trees: Vec<CompiledTree>,
    /// The rule for each number of points, made when first needed.
    rules: Vec<OnceBox<GaussRule>>,
    weights: Weights,
    /// For the pair walk, the position of each of the forest's splits.
    positions: Vec<u8>,
    pairs: Option<PairNumbers>,
    /// The tables of the trees that keep theirs.
    tables: Tables,
    /// What is left of the budget for tables that are kept later.
    spare_bytes: AtomicUsize,
    /// What a call on one row does, decided once.
    row_lookups: RowLookups,
    row_assignments: Vec<Assignment>,
    /// What a call on a few rows does under the covers, made when first needed.
    row_program: OnceBox<RowProgram>,
    block_rows: usize,
    cycles_per_row: f64,
}

/// A tree is walked either whole, or as its pieces and the rest.
struct CompiledTree {
    /// Nothing for a tree that is one leaf, and several parts for one that is cut into layers.
    whole: Vec<TreePart>,
    /// The fewest rows for which the tree is cut, to see whether its pieces are cheaper.
    cut_from_rows: usize,
    /// Made when first needed. Threads that race each make their own, so none ever waits.
    cut: OnceBox<CutTree>,
    /// Which leaves' view of the background is kept, if any.
    profiled: Option<Extent>,
    /// That view, made when first needed. The profile of a rest is made at construction.
    profile: OnceBox<Profile>,
}

/// A tree with some of its leaves; the others count as zero.
struct TreePart {
    plan: TreePlan,
    /// Made when first needed, unless it numbers pairs.
    program: OnceBox<Program>,
    costs: Costs,
    n_points: usize,
}

impl TreePart {
    fn program(&self) -> &Program {
        self.program.get_or_init(|| Box::new(Program::new(&self.plan, None)))
    }
}

/// A tree as its pieces and the rest.
struct CutTree {
    sheets: Vec<Sheet>,
    work: Work,
    /// Whether its tables would serve even one row best, and so are kept if they fit.
    wants_tables: bool,
    kept: Kept,
    /// Whether some block has filled its tables, after which the next one keeps them.
    was_filled: AtomicBool,
    late_tables: OnceBox<Tables>,
    /// The leaves that are in no piece.
    rest: Vec<TreePart>,
}

/// What stays with the explainer for a tree's pieces. A block works out whatever is lacking, with
/// the same bits.
enum Kept {
    Nothing,
    /// The background's histogram for each sheet in turn.
    Histograms(Vec<f64>),
    /// The table of each sheet in turn, in the kernel's tables.
    Tables {
        first_entry: usize,
    },
}

impl ShapKernel {
    /// The players of each pair whose interaction is found.
    pub fn pairs(&self) -> &[[u32; 2]] {
        self.pairs.as_ref().map_or(&[], PairNumbers::pairs)
    }

    /// The mean raw prediction under the covers.
    pub fn mean_prediction(&self) -> Vec<f64> {
        let mut means = self.model.offsets().to_vec();
        for (compiled, tree) in self.trees.iter().zip(self.model.trees()) {
            for (nth, mean) in means[tree.outputs()].iter_mut().enumerate() {
                if compiled.whole.is_empty() {
                    *mean += tree.leaf(0)[nth];
                }
                for part in &compiled.whole {
                    *mean += part.plan.mean(nth);
                }
            }
        }
        means
    }

    fn rule(&self, part: &TreePart) -> &GaussRule {
        self.rules[part.n_points].get_or_init(|| Box::new(GaussRule::new(part.n_points)))
    }

    fn row_program(&self) -> &RowProgram {
        self.row_program.get_or_init(|| {
            let planned = self.trees.iter().zip(self.model.trees()).flat_map(|(compiled, tree)| {
                let parts = compiled.whole.iter();
                parts.map(move |part| PlannedTree {
                    tree,
                    plan: &part.plan,
                    n_points: part.n_points,
                    with_interactions: if self.pairs.is_some() {
                        Some(part.program())
                    } else {
                        None
                    },
                })
            });
            Box::new(RowProgram::new(planned, self.model.columns().len(), self.pairs().len()))
        })
    }

    fn cut_tree(&self, tree: usize) -> &CutTree {
        self.trees[tree].cut.get_or_init(|| Box::new(self.cut(tree)))
    }
}

impl Kernel for ShapKernel {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        self.block_rows
    }

    fn cycles_per_row(&self) -> f64 {
        self.cycles_per_row
    }

    fn n_pairs(&self) -> usize {
        self.pairs().len()
    }

    fn add(
        &self,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.drive(portion, trees, sums, scratch)
    }
}
