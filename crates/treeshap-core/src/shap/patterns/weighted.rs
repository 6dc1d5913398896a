//! Values against a background in which each pair of a row and a background row has a weight of its
//! own, as rescaling needs. Background rows cannot be merged then, but rows with the same pattern
//! still share their partners and what each partner gives them.

use fearless_simd::{f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::distinct::Distinct;
use super::leaves::Leaves;
use crate::engine::{Block, Forest, LANES, Octet, Sums};
use crate::shap::plan::TreePlan;
use crate::shap::planes::add_entries;
use crate::shap::weights::Weights;
use crate::{Monitor, Result, Tree};

/// The background rows that are taken at once.
pub(in crate::shap) const REFERENCES: usize = 2 * LANES;

/// The end of a list of rows.
const NO_ROW: u32 = u32::MAX;

/// Some background rows, and their weights for each row of a block.
#[derive(Clone, Copy)]
pub(in crate::shap) struct WeightedPairs<'a> {
    /// At most [`REFERENCES`].
    pub references: &'a Block,
    /// Outputs by rows.
    pub weights: &'a [[f64; REFERENCES]],
}

/// One tree, which has at most [`PATTERN_BITS`](super::PATTERN_BITS) players on a path.
pub(in crate::shap) struct Job<'a> {
    pub forest: &'a Forest,
    pub plan: &'a TreePlan,
    pub tree: &'a Tree,
    pub rows: &'a Block,
    pub pairs: WeightedPairs<'a>,
    pub weights: &'a Weights,
    pub monitor: &'a Monitor,
}

#[derive(Debug, Default)]
pub(in crate::shap) struct Scratch {
    ours: Leaves,
    theirs: Leaves,
    distinct: Distinct,
    /// Each row's number among the distinct patterns.
    numbers: Vec<u32>,
    /// The rows of each pattern, as a linked list.
    first_rows: Vec<u32>,
    next_rows: Vec<u32>,
    /// For each partner of one pattern, what it gives eight players.
    terms: Vec<Octet>,
    /// For each row, what it gets for eight players.
    entries: Vec<Octet>,
}

#[simd]
pub(in crate::shap) fn add<S: Simd>(
    simd: S,
    job: &Job<'_>,
    sums: &mut Sums,
    scratch: &mut Scratch,
) -> Result<()> {
    let Scratch { ours, theirs, distinct, numbers, first_rows, next_rows, terms, entries } =
        scratch;
    let references = job.pairs.references;
    let n_rows = job.rows.n_rows();
    ours.start(job.tree, job.rows);
    theirs.start(job.tree, references);
    numbers.resize(job.rows.n_tiles() * LANES, 0);
    next_rows.resize(n_rows, NO_ROW);
    entries.resize(numbers.len(), Octet::ZERO);
    terms.resize(REFERENCES, Octet::ZERO);
    let terms = terms.first_chunk_mut().expect("it was resized");
    let mut partners =
        Partners { patterns: [0; _], n_rows: references.n_rows(), rows: [0; _], terms };

    while let Some(leaf) = ours.next(simd, job.forest, job.plan, job.rows) {
        job.monitor.check()?;
        theirs.next(simd, job.forest, job.plan, references);
        theirs.patterns(simd, &mut partners.patterns[..references.n_tiles() * LANES]);
        ours.patterns(simd, numbers);
        let patterns = distinct.number(&mut numbers[..n_rows], ours.players().len());
        first_rows.clear();
        first_rows.resize(patterns.len(), NO_ROW);
        for (row, (next, &number)) in (0..).zip(next_rows.iter_mut().zip(&*numbers)) {
            *next = std::mem::replace(&mut first_rows[number as usize], row);
        }

        for (output, &value) in job.tree.outputs().zip(job.tree.leaf(leaf)) {
            let weights = &job.pairs.weights[output * n_rows..][..n_rows];
            for (plane, players) in ours.players().chunks(8).enumerate() {
                for (number, &first) in first_rows.iter().enumerate() {
                    if first == NO_ROW {
                        continue;
                    }
                    let count = partners.find(simd, job.weights, patterns.get(number), plane);
                    let mut row = first as usize;
                    while let Some(weights) = weights.get(row) {
                        let total = partners.total(simd, count, weights);
                        (total * value).store_array(&mut entries[row].0);
                        row = next_rows[row] as usize;
                    }
                }
                for (tile, entries) in entries.as_chunks::<LANES>().0.iter().enumerate() {
                    let entry = |row: usize| &entries[row % LANES].0;
                    let sums = sums.columns_mut(tile, output);
                    add_entries(simd, job.rows.tile(tile).n_rows, entry, players, sums);
                }
            }
        }
    }
    Ok(())
}

/// The background at one leaf, and the part of it that one pattern can be paired with.
struct Partners<'a> {
    patterns: [u32; REFERENCES],
    n_rows: usize,
    rows: [u8; REFERENCES],
    terms: &'a mut [Octet; REFERENCES],
}

impl Partners<'_> {
    /// Lists the partners of `pattern` and their terms for a plane of eight positions, and counts them.
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, weights: &Weights, pattern: u32, plane: usize) -> usize {
        let mut found = 0_u128;
        for (at, theirs) in self.patterns.chunks_exact(S::u32s::LEN).enumerate() {
            let fits = (S::u32s::from_slice(simd, theirs) & pattern).simd_eq(0);
            found |= u128::from(fits.to_bitmask()) << (at * S::u32s::LEN);
        }
        found &= u128::MAX >> (REFERENCES - self.n_rows);

        let lanes = |pattern: u32| mask64x8::from_bitmask(simd, u64::from(pattern >> (8 * plane)));
        let zero = f64x8::splat(simd, 0.0);
        let losers = lanes(pattern).select(f64x8::splat(simd, -1.0), zero);
        let weights = &weights.0[pattern.count_ones() as usize];
        let count = found.count_ones() as usize;
        for (row, term) in self.rows.iter_mut().zip(&mut *self.terms).take(count) {
            *row = found.trailing_zeros() as u8;
            found &= found.wrapping_sub(1);
            let theirs = self.patterns[usize::from(*row) % REFERENCES];
            let [gain, loss] = weights[theirs.count_ones() as usize];
            lanes(theirs).select(f64x8::splat(simd, gain), losers * loss).store_array(&mut term.0);
        }
        count
    }

    /// The sum of the first `count` terms, each times its background row's weight.
    #[inline(always)]
    fn total<S: Simd>(&self, simd: S, count: usize, weights: &[f64; REFERENCES]) -> f64x8<S> {
        let mut total = f64x8::splat(simd, 0.0);
        for (&row, term) in self.rows.iter().zip(&*self.terms).take(count) {
            total = term.load(simd).mul_add(weights[usize::from(row) % REFERENCES], total);
        }
        total
    }
}
