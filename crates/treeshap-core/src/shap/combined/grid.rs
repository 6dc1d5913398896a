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

use ndarray::Axis;
use rustc_hash::FxHashMap;

use super::{Combined, PAIR_CYCLES, PairWeights};
use crate::Takes;
use crate::engine::{Block, LANES, Sums, WeightedBlock};

const MOST_GRID_PLAYERS: usize = 12;
const MOST_NUMBERS: usize = 1 << 22;
const CELL_CYCLES: f64 = 150.0;
const NONE: u32 = u32::MAX;

/// The block's rows, followed by the references.
#[derive(Clone, Copy)]
struct People<'a>(&'a Block, &'a Block);

impl People<'_> {
    fn len(self) -> usize {
        self.0.n_rows() + self.1.n_rows()
    }

    #[inline]
    fn value(self, person: usize, column: usize) -> f64 {
        match person.checked_sub(self.0.n_rows()) {
            Some(reference) => self.1.value(reference, column),
            None => self.0.value(person, column),
        }
    }

    fn values(self, column: usize) -> impl Iterator<Item = f64> {
        let blocks = [self.0, self.1].into_iter();
        let tiles = blocks.flat_map(|block| (0..block.n_tiles()).map(|tile| block.tile(tile)));
        tiles.flat_map(move |tile| &tile.values[column].0[..tile.n_rows]).copied()
    }
}

/// People, sorted into kinds that are numbered as they first occur.
#[derive(Default)]
struct Kinds {
    of_person: Vec<u32>,
    /// The first person of each kind.
    examples: Vec<usize>,
}

impl Kinds {
    fn reset(&mut self, n_people: usize) {
        self.of_person.clear();
        self.of_person.resize(n_people, 0);
        self.examples.clear();
        self.examples.push(0);
    }

    fn len(&self) -> usize {
        self.examples.len()
    }

    fn tell_all_apart(&mut self) {
        self.examples = (0..self.of_person.len()).collect();
        self.of_person = (0..self.examples.len() as u32).collect();
    }

    /// Also tells people apart by their `traits`, which are below `n_traits`. `places` is scratch.
    fn refine(
        &mut self,
        traits: impl Iterator<Item = u32>,
        n_traits: usize,
        places: &mut Vec<u32>,
    ) {
        places.clear();
        places.resize(self.len() * n_traits, NONE);
        self.examples.clear();
        traits.enumerate().for_each(|(person, own)| {
            let kind = &mut self.of_person[person];
            let place = &mut places[*kind as usize * n_traits + own as usize];
            if *place == NONE {
                *place = self.examples.len() as u32;
                self.examples.push(person);
            }
            *kind = *place;
        });
    }
}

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
        let people = People(rows, &background.rows);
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

    /// Fails if some player has too many.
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
        (background, pair_weights): (&WeightedBlock, Option<PairWeights<'_>>),
        sums: &mut Sums,
    ) {
        self.fill(kernel, tree, People(rows, &background.rows));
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
        // Outputs by targets by kinds of row.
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
                    totals
                        .iter_mut()
                        .zip(values)
                        .for_each(|(total, value)| *total += share * value);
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

fn by_value(people: People<'_>, column: usize) -> Kinds {
    let mut kinds = Kinds::default();
    let mut numbers = FxHashMap::default();
    for (person, value) in people.values(column).enumerate() {
        kinds.of_person.push(*numbers.entry(value.to_bits()).or_insert_with(|| {
            kinds.examples.push(person);
            kinds.examples.len() as u32 - 1
        }));
    }
    kinds
}

/// The sums for one coalition.
struct Coalition {
    /// The references' different halves, each with their weight.
    theirs: Vec<(u32, f64)>,
    values: Vec<f64>,
    /// For each half, its place in the list that is being made. Otherwise all are [`NONE`].
    places: Vec<u32>,
}

impl Coalition {
    fn new(n_cells: usize) -> Self {
        Self { theirs: Vec::new(), values: Vec::new(), places: vec![NONE; n_cells] }
    }

    fn merge(&mut self, halves: &[u32], weights: &[f64]) {
        self.theirs.clear();
        for (&half, &weight) in halves.iter().zip(weights) {
            let place = &mut self.places[half as usize];
            if *place == NONE {
                *place = self.theirs.len() as u32;
                self.theirs.push((half, 0.0));
            }
            self.theirs[*place as usize].1 += weight;
        }
        self.theirs.iter().for_each(|&(half, _)| self.places[half as usize] = NONE);
    }

    /// Its value for each row, where `weights` has a list for each, as long as `theirs`.
    fn own_values(
        &mut self,
        ours: &[u32],
        theirs: &[u32],
        weights: &[f64],
        cells: &[f64],
    ) -> &[f64] {
        let value = |(&half, weights): (&u32, &[f64])| {
            let cells = &cells[half as usize..];
            let terms = theirs.iter().zip(weights);
            terms.fold(0.0_f64, |sum, (&theirs, weight)| {
                sum.algebraic_add(weight * cells[theirs as usize])
            })
        };
        self.values.clear();
        self.values.extend(ours.iter().zip(weights.chunks_exact(theirs.len())).map(value));
        &self.values
    }

    /// The coalition's value for each of the rows' halves.
    fn values(&mut self, ours: &[u32], cells: &[f64]) -> &[f64] {
        self.values.clear();
        for &half in ours {
            let place = &mut self.places[half as usize];
            let value = if *place == NONE {
                *place = self.values.len() as u32;
                let cells = &cells[half as usize..];
                self.theirs.iter().map(|&(theirs, weight)| weight * cells[theirs as usize]).sum()
            } else {
                self.values[*place as usize]
            };
            self.values.push(value);
        }
        ours.iter().for_each(|&half| self.places[half as usize] = NONE);
        &self.values
    }
}
