//! Adds up the weights of background rows by some small number that each row has.

use crate::engine::WeightedBlock;

/// Neighbouring rows are counted apart, so that one common key does not make them wait in line.
const WAYS: usize = 2;
/// Weights are added in runs of at least this length, so that rounding stays small on millions of
/// rows.
const RUN: usize = 4096;

/// Working memory, which is all zeros between calls.
#[derive(Debug, Default)]
pub(super) struct Tally {
    counts: Vec<[u32; WAYS]>,
    sums: Vec<[f64; WAYS]>,
}

impl Tally {
    /// Adds each row's weight to the total of its key. `keys` start at the row `first_row`.
    #[inline(always)]
    pub fn add<K: Copy + Into<u32>>(
        &mut self,
        keys: &[K],
        background: &WeightedBlock,
        first_row: usize,
        totals: &mut [f64],
    ) {
        // Room for any byte spares the bounds checks for keys that are bytes.
        let room = totals.len().max(256);
        if let Some(weight) = background.common_weight {
            self.counts.resize(self.counts.len().max(room), [0; WAYS]);
            for keys in keys.chunks(u32::MAX as usize) {
                count(keys, |_| 1, &mut self.counts[..room]);
                for (total, counts) in totals.iter_mut().zip(&mut self.counts) {
                    *total += weight * f64::from(std::mem::take(counts).iter().sum::<u32>());
                }
            }
            return;
        }
        self.sums.resize(self.sums.len().max(room), [0.0; WAYS]);
        let run = RUN.max(4 * totals.len());
        for (keys, weights) in keys.chunks(run).zip(background.weights[first_row..].chunks(run)) {
            count(keys, |row| weights[row], &mut self.sums[..room]);
            for (total, sums) in totals.iter_mut().zip(&mut self.sums) {
                *total += std::mem::take(sums).iter().sum::<f64>();
            }
        }
    }
}

#[inline(always)]
fn count<K: Copy + Into<u32>, T: std::ops::AddAssign>(
    keys: &[K],
    amount: impl Fn(usize) -> T,
    tallies: &mut [[T; WAYS]],
) {
    const UNROLLED: usize = 4 * WAYS;
    let (whole, rest) = keys.as_chunks::<UNROLLED>();
    for (at, keys) in whole.iter().enumerate() {
        for (nth, &key) in keys.iter().enumerate() {
            tallies[key.into() as usize][nth % WAYS] += amount(at * UNROLLED + nth);
        }
    }
    for (nth, &key) in rest.iter().enumerate() {
        tallies[key.into() as usize][0] += amount(whole.len() * UNROLLED + nth);
    }
}
