//! One tree's game for a whole block of rows, from a grid of the tree's outputs.
//!
//! A player's *symbols* are the kinds of value that the tree can tell apart. The grid has a cell for
//! each choice of one symbol from every player, and a cell's number is a sum with one term from each.
//!
//! ```text
//!   cell of a mixed row  =  the row's terms for the known players
//!                         + the reference's terms for the others
//! ```
//!
//! So a coalition's value needs one sum over the references' different halves for each of the rows'
//! different halves, and there are few of either.
//!
//! With three symbols of `a` and two of `b`, the strides are 1 and 3:
//!
//! ```text
//!            a0  a1  a2
//!      b0  |  0   1   2 |      the row is (a2, b0) and the reference (a0, b1);
//!      b1  |  3   4   5 |      with only a known, they meet in cell 2 + 3
//! ```

use ndarray::Axis;
use rustc_hash::FxHashMap;

use super::coalition::Coalition;
use super::kinds::{Kinds, People, by_value};
use super::{Combined, PAIR_CYCLES, PairWeights};
use crate::Takes;
use crate::engine::{Block, LANES, Sums, WeightedBlock};

const MOST_GRID_PLAYERS: usize = 12;
const MOST_NUMBERS: usize = 1 << 22;
const CELL_CYCLES: f64 = 150.0;

#[derive(Default)]
pub(super) struct Grid {
    /// People by their label, for each column that a combination has needed in this block.
    labels: FxHashMap<usize, Kinds>,
    /// People by each player's symbols, and what one step along those adds to a cell's number.
    symbols: Vec<Kinds>,
    strides: Vec<u32>,
    n_cells: usize,
    /// The rows and the references, by their cells.
    rows: Kinds,
    references: Kinds,
    /// Outputs by cells.
    outputs: Vec<f64>,
    places: Vec<u32>,
}

impl Grid {
    /// Makes it ready for another block.
    pub fn forget(&mut self) {
        self.labels.clear();
    }

    /// Finds the symbols and the kinds of row, and says whether the grid is the quicker way.
    pub fn lay_out(
        &mut self,
        kernel: &Combined,
        tree: usize,
        rows: &Block,
        background: &WeightedBlock,
    ) -> bool {
        let n_players = kernel.trees[tree].players.len();
        let people = People { rows, references: &background.rows };
        if n_players > MOST_GRID_PLAYERS || !self.find_symbols(kernel, tree, people) {
            return false;
        }
        let width = kernel.model.trees()[tree].outputs().len();
        self.strides.clear();
        self.n_cells = 1;
        for symbols in &self.symbols[..n_players] {
            self.strides.push(self.n_cells as u32);
            self.n_cells *= symbols.len();
            if self.n_cells * width > MOST_NUMBERS {
                return false;
            }
        }
        let n_pairs = (rows.n_rows() * background.weights.len()) as f64;
        let n_terms = (self.n_cells as f64).min(n_pairs) + people.len() as f64;
        let cycles = CELL_CYCLES * self.n_cells as f64 + 4.0 * n_terms * (n_players as f64).exp2();
        if cycles > PAIR_CYCLES * n_pairs && kernel.forced.is_none() {
            return false;
        }
        let Self { symbols, strides, rows: row_kinds, references, places, n_cells, .. } = self;
        let cell = |person: usize| {
            symbols.iter().zip(&*strides).map(|(it, stride)| it.of_person[person] * stride).sum()
        };
        row_kinds.reset(rows.n_rows());
        row_kinds.refine((0..rows.n_rows()).map(cell), *n_cells, places);
        references.reset(background.weights.len());
        references.refine((rows.n_rows()..people.len()).map(cell), *n_cells, places);
        (row_kinds.len() + references.len()) << n_players <= MOST_NUMBERS
    }

    /// Sorts people by each player's symbols. Gives false if some player has too many.
    fn find_symbols(&mut self, kernel: &Combined, tree: usize, people: People<'_>) -> bool {
        let tests = &kernel.trees[tree];
        let forest = kernel.model.forest();
        if self.symbols.len() < tests.players.len() {
            self.symbols.resize_with(tests.players.len(), Kinds::default);
        }
        self.symbols[..tests.players.len()].iter_mut().for_each(|it| it.reset(people.len()));
        let player =
            |column: usize| tests.players.partition_point(|&it| it < kernel.players[column]);
        for split in &tests.splits {
            let Some(combiner) = kernel.model.columns()[split.column()].combiner() else {
                let sides =
                    people.values(split.column()).map(|it| forest.goes_right(split, it).into());
                self.symbols[player(split.column())].refine(sides, 2, &mut self.places);
                continue;
            };
            for part in combiner.parts() {
                let symbols = &mut self.symbols[player(part.column)];
                if part.part.takes != Takes::Label {
                    let terms = people.values(part.column).map(|it| u32::from(part.term(it) != 0));
                    symbols.refine(terms, 2, &mut self.places);
                    continue;
                }
                let labels =
                    self.labels.entry(part.column).or_insert_with(|| by_value(people, part.column));
                if symbols.len() * labels.len() > MOST_NUMBERS {
                    return false;
                }
                symbols.refine(labels.of_person.iter().copied(), labels.len(), &mut self.places);
            }
        }
        true
    }

    /// Predicts each cell, from an example of each of its symbols.
    fn fill(&mut self, kernel: &Combined, tree: usize, people: People<'_>) {
        let model = &kernel.model;
        let forest = model.forest();
        let players = &kernel.trees[tree].players;
        let width = model.trees()[tree].outputs().len();
        self.outputs.resize(width * self.n_cells, 0.0);
        let mut chosen = [0; MOST_GRID_PLAYERS];
        // The person that stands for each player, by the player's leading column.
        let mut person_of = vec![0; players.last().map_or(0, |last| last + 1)];
        for cell in 0..self.n_cells {
            let value = |column: usize| people.value(person_of[kernel.players[column]], column);
            let mut node = &forest.nodes[forest.roots[tree] as usize];
            while !node.is_leaf() {
                let seen = match model.columns()[node.column()].combiner() {
                    Some(combiner) => combiner.code(|part| value(part.column)),
                    None => value(node.column()),
                };
                node = &forest.nodes[node.child(forest.goes_right(node, seen)) as usize];
            }
            for (output, &value) in forest.leaf(node, width).iter().enumerate() {
                self.outputs[output * self.n_cells + cell] = value;
            }
            // On to the next cell, as an odometer goes.
            for ((symbol, symbols), &player) in chosen.iter_mut().zip(&self.symbols).zip(players) {
                *symbol = if *symbol + 1 < symbols.len() { *symbol + 1 } else { 0 };
                person_of[player] = symbols.examples[*symbol];
                if *symbol != 0 {
                    break;
                }
            }
        }
    }

    /// For each coalition and then each of `examples`, the sum of its players' terms.
    fn halves(&self, examples: impl Iterator<Item = usize> + Clone) -> Vec<u32> {
        let mut halves = vec![0; examples.clone().count()];
        for (symbols, stride) in self.symbols.iter().zip(&self.strides) {
            let terms: Vec<u32> =
                examples.clone().map(|it| symbols.of_person[it] * stride).collect();
            let n_without = halves.len();
            halves.extend_from_within(..);
            for with in halves[n_without..].chunks_exact_mut(terms.len()) {
                with.iter_mut().zip(&terms).for_each(|(half, term)| *half += term);
            }
        }
        halves
    }

    fn by_kind_of_reference<'a>(&self, weights: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.references.len()];
        for (&kind, weight) in self.references.of_person.iter().zip(weights) {
            totals[kind as usize] += weight;
        }
        totals
    }

    /// Adds the values of the tree that was just laid out.
    pub fn add(
        &mut self,
        kernel: &Combined,
        tree: usize,
        rows: &Block,
        background: &WeightedBlock,
        pair_weights: Option<PairWeights<'_>>,
        sums: &mut Sums,
    ) {
        self.fill(kernel, tree, People { rows, references: &background.rows });
        let players = &kernel.trees[tree].players;
        let outputs = kernel.model.trees()[tree].outputs();
        let everyone = (1_u32 << players.len()) - 1;
        let mut recipients = Vec::new();
        kernel.for_each_recipient(players, everyone, |recipient| recipients.push(recipient));
        let weights = self.by_kind_of_reference(&background.weights);
        // Outputs by rows by kinds of reference. Rows with weights of their own share no sums.
        let own_weights = pair_weights.map(|all| {
            self.rows.tell_all_apart();
            let lists = outputs
                .clone()
                .flat_map(|output| all.index_axis_move(Axis(0), output).into_outer_iter());
            lists.flat_map(|list| self.by_kind_of_reference(list)).collect::<Vec<f64>>()
        });
        let our_halves = self.halves(self.rows.examples.iter().copied());
        let their_halves =
            self.halves(self.references.examples.iter().map(|it| it + rows.n_rows()));

        let n_kinds = self.rows.len();
        // Outputs by recipients by kinds of row.
        let mut totals = vec![0.0; outputs.len() * recipients.len() * n_kinds];
        let mut game = Coalition::new(self.n_cells);
        for known in 0..=everyone {
            let unknown = everyone & !known;
            let theirs = &their_halves[unknown as usize * weights.len()..][..weights.len()];
            game.merge(theirs, &weights);
            let ours = &our_halves[known as usize * n_kinds..][..n_kinds];
            let by_output = totals.chunks_exact_mut((recipients.len() * n_kinds).max(1));
            let by_output = by_output.zip(self.outputs.chunks_exact(self.n_cells));
            for (output, (totals, cells)) in by_output.enumerate() {
                let values = match &own_weights {
                    Some(own) => {
                        let own = &own[output * n_kinds * theirs.len()..];
                        game.own_values(ours, theirs, own, cells)
                    }
                    None => game.values(ours, cells),
                };
                for (totals, &recipient) in totals.chunks_exact_mut(n_kinds).zip(&recipients) {
                    let share = kernel.share(recipient, known, unknown);
                    for (total, value) in totals.iter_mut().zip(values) {
                        *total += share * value;
                    }
                }
            }
        }
        let places =
            outputs.flat_map(|output| recipients.iter().map(move |it| (output, it.column)));
        for ((output, column), totals) in places.zip(totals.chunks_exact(n_kinds)) {
            for (tile, kinds) in self.rows.of_person.chunks(LANES).enumerate() {
                let lanes = &mut sums.columns_mut(tile, output)[column].0;
                lanes.iter_mut().zip(kinds).for_each(|(sum, &kind)| *sum += totals[kind as usize]);
            }
        }
    }
}
