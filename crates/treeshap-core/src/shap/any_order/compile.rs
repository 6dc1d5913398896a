//! Lists a model's subsets and builds the walks, or refuses an order that is too high for it.

use super::by_background::ByBackground;
use super::by_covers::ByCovers;
use super::trees::ListedTree;
use super::{Subsets, Walks};
use crate::engine::{Base, WeightedBlock};
use crate::groups::{leading_columns, player_of};
use crate::shap::combined::Combined;
use crate::shap::kernel::Settings;
use crate::shap::subset_numbers::{EMPTY, SubsetNumbers};
use crate::shap::weights::Order;
use crate::shap::{DEFAULT_TABLE_BYTES, InteractionOptions, prepare};
use crate::{Background, Ensemble, Error, Index, Monitor, Result};

/// The most interactions that one row may have: subsets that share a path, times outputs.
pub const MAX_SUBSET_VALUES: usize = 1 << 22;
/// The most subsets that all splits may add to, counting each once for every split.
const MOST_LISTED: usize = 1 << 27;

pub(super) struct Compiled {
    pub walks: Walks,
    pub subsets: Subsets,
    pub base: Base,
}

struct Compiler<'a> {
    model: &'a Ensemble,
    options: &'a InteractionOptions,
    /// The leading column of each column's player.
    players: Vec<u32>,
    budget: Budget<'a>,
}

/// Ends the listing when it grows too large, or the caller stops it.
pub(super) struct Budget<'a> {
    order: usize,
    n_outputs: usize,
    monitor: &'a Monitor,
}

pub(super) fn compile(
    model: &Ensemble,
    background: Option<&Background>,
    order: usize,
    options: &InteractionOptions,
    monitor: &Monitor,
) -> Result<Compiled> {
    let compiler = Compiler {
        model,
        options,
        players: leading_columns(model, options.groups.as_ref(), background)?,
        budget: Budget { order, n_outputs: model.n_outputs(), monitor },
    };
    let Some(background) = background else { return compiler.by_covers() };
    let (table, base) = prepare(model, background, monitor)?;
    if model.has_combinations() {
        return compiler.with_combinations(table, base);
    }
    compiler.by_background(table, base)
}

impl Compiler<'_> {
    fn by_covers(&self) -> Result<Compiled> {
        self.model.check_plain_covers("interactions")?;
        self.model.check_covers()?;
        let mut trees = ListedTree::all_of(self.model, &self.players, self.budget.monitor)?;
        let subsets = self.list(&mut trees)?;
        let walks = ByCovers::new(trees);
        let base = Base::from_covers(self.model, walks.mean_prediction(self.model));
        Ok(Compiled { walks: Walks::Covers(walks), subsets, base })
    }

    fn by_background(&self, table: Option<WeightedBlock>, base: Base) -> Result<Compiled> {
        let monitor = self.budget.monitor;
        let mut trees = ListedTree::all_of(self.model, &self.players, monitor)?;
        ByBackground::check_paths(most_players(&trees))?;
        let subsets = self.list(&mut trees)?;
        let order = self.budget.order_within(most_players(&trees));
        let walks =
            ByBackground::new(self.model, trees, order, table, self.table_bytes(), monitor)?;
        Ok(Compiled { walks: Walks::Background(walks), subsets, base })
    }

    /// Any of the players that such a tree reads may meet on a path.
    fn with_combinations(&self, table: Option<WeightedBlock>, base: Base) -> Result<Compiled> {
        let settings = Settings {
            index: Index::Shapley,
            order: Order::Values,
            players: self.players.clone(),
            table_bytes: self.table_bytes(),
            forced: self.options.walk,
        };
        let kernel = Combined::new(self.model, table, &settings)?;
        let order = self.budget.order;
        let mut numbers = SubsetNumbers::new();
        for players in kernel.players_of_trees() {
            self.budget.check_subsets(n_choices(players.len(), order) - 1)?;
            let players: Vec<u32> = players.iter().map(|&player| player as u32).collect();
            numbers.insert_choices(EMPTY, &players, order, &mut Vec::new());
            self.budget.check_subsets(numbers.len() - 1)?;
        }
        let (subsets, places) = self.sorted(&numbers);
        let walks = Walks::Combinations(kernel.for_subsets(numbers, order), places);
        Ok(Compiled { walks, subsets, base })
    }

    /// Gives each split the list of its subsets.
    fn list(&self, trees: &mut [ListedTree]) -> Result<Subsets> {
        let most_players = most_players(trees);
        let order = self.budget.order_within(most_players);
        self.budget.check_subsets(n_choices(most_players, order) - 1)?;
        let counts = trees.iter().flat_map(|tree| &tree.n_players);
        let n_listed = counts.map(|&count| n_choices(usize::from(count) - 1, order - 1));
        if n_listed.fold(0, usize::saturating_add) > MOST_LISTED {
            let excess =
                format!("its splits add to more than {MOST_LISTED} sets of features in all");
            return Err(self.budget.refusal(&excess));
        }
        let mut numbers = SubsetNumbers::new();
        for tree in trees.iter_mut() {
            tree.list(order, &mut numbers, &self.budget)?;
        }
        let (subsets, renumbered) = self.sorted(&numbers);
        trees.iter_mut().for_each(|tree| tree.renumber(&renumbered));
        Ok(subsets)
    }

    fn sorted(&self, numbers: &SubsetNumbers) -> (Subsets, Vec<u32>) {
        let groups = self.options.groups.as_ref();
        let columns = self.model.columns();
        Subsets::sorted(numbers, |column| player_of(groups, columns[column as usize].input()))
    }

    fn table_bytes(&self) -> usize {
        self.options.table_bytes.unwrap_or(DEFAULT_TABLE_BYTES)
    }
}

impl Budget<'_> {
    /// An order above the longest path changes no value.
    fn order_within(&self, most_players: usize) -> usize {
        self.order.min(most_players).max(1)
    }

    pub fn check_subsets(&self, n_subsets: usize) -> Result<()> {
        if n_subsets.saturating_mul(self.n_outputs) > MAX_SUBSET_VALUES {
            let excess = format!("each row has more than {MAX_SUBSET_VALUES} interactions");
            return Err(self.refusal(&excess));
        }
        self.monitor.check()
    }

    fn refusal(&self, excess: &str) -> Error {
        Error::Unsupported(format!(
            "order {} is too high for this model: {excess}; ask for a lower order, or put features \
             in groups",
            self.order
        ))
    }
}

fn most_players(trees: &[ListedTree]) -> usize {
    trees.iter().map(|tree| tree.plan.most_players).max().unwrap_or(0)
}

/// The ways to choose up to `room` of `n` things, or some number above every limit.
pub(super) fn n_choices(n: usize, room: usize) -> usize {
    let mut total = 1;
    let mut of_size = 1;
    for size in 1..=room.min(n) {
        of_size = of_size * (n + 1 - size) as u64 / size as u64;
        total += of_size;
        if total > MOST_LISTED as u64 {
            return MOST_LISTED + 1;
        }
    }
    total as usize
}
