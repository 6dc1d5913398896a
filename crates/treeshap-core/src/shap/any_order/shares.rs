//! What a leaf of 1 gives each subset of its path, for one row against a background.
//!
//! A row and a background row reach the leaf together if no player fails for both. Those that fail
//! for the row must then be unknown, and those that fail for the other must be known. A subset of
//! these gets the chance that the rest fall that way, with a minus sign for each unknown member.
//!
//! A subset's *rank* is its place among those of the path, sorted by their last position, then by
//! the last but one, and so on. So a longer path only adds ranks at the end.

use std::ops::Range;

use super::compile::n_choices;

/// The most players on a path: one for each bit of a pattern.
pub(super) const MOST_PLAYERS: usize = u64::BITS as usize;
/// Up to this many players, the shares of every pair of patterns are listed beforehand.
const MOST_LISTED_PLAYERS: usize = 6;
/// Lists of shares are padded to a multiple of this, so that they are added in whole vectors.
const CHUNK: usize = 4;

pub(super) struct Shares {
    order: usize,
    most_players: usize,
    /// Entry `[room][n]` counts the choices of up to `room` among `n` positions.
    counts: Vec<[u32; MOST_PLAYERS + 1]>,
    /// By the known players outside a subset, all unknown players, and the unknown ones inside it.
    chances: Vec<f64>,
    /// The shares for each pair of short patterns, by [`Shares::place_in_list`].
    listed: Vec<f64>,
    listed_len: usize,
    /// Each short pattern, read as a number in base 3.
    ternary: [usize; 1 << MOST_LISTED_PLAYERS],
}

/// A subset of the path, with what its members that the row passes make by themselves.
#[derive(Clone, Copy, Default)]
struct Choice {
    rank: u32,
    size: u32,
    known_rank: u32,
    n_known: u32,
}

#[derive(Default)]
pub(super) struct Scratch {
    /// The background's patterns that suit the row, with their weights.
    partners: Vec<(u64, f64)>,
    /// The share of a subset, by the rank of its known members and the number of its unknown ones.
    by_known: Vec<f64>,
    /// The subsets that have room for another member.
    growing: Vec<Choice>,
}

impl Shares {
    pub fn new(order: usize, most_players: usize) -> Self {
        let counts_for =
            |room| std::array::from_fn(|n| n_choices(n.min(most_players), room) as u32);
        let mut shares = Self {
            order,
            most_players,
            counts: (0..=order).map(counts_for).collect(),
            chances: Vec::new(),
            listed: Vec::new(),
            listed_len: 0,
            ternary: std::array::from_fn(|bits| {
                (0..MOST_LISTED_PLAYERS).map(|at| (bits >> at & 1) * 3_usize.pow(at as u32)).sum()
            }),
        };
        for known in 0..=most_players {
            for unknown in 0..=most_players {
                for inside in 0..shares.stride() {
                    let sign = if inside % 2 == 0 { 1.0 } else { -1.0 };
                    let outside = unknown.checked_sub(inside);
                    shares.chances.push(outside.map_or(0.0, |it| sign * chance(known, it)));
                }
            }
        }
        shares.list_short_patterns();
        shares
    }

    fn list_short_patterns(&mut self) {
        let n_players = self.most_players.min(MOST_LISTED_PLAYERS);
        self.listed_len = self.len(n_players);
        let mut listed = vec![0.0; 3_usize.pow(n_players as u32) * self.listed_len];
        let mut scratch = self.scratch();
        for ours in 0..1 << n_players {
            for theirs in (0..1 << n_players).filter(|theirs| theirs & ours == 0) {
                scratch.partners = vec![(theirs, 1.0)];
                let out = &mut listed[self.place_in_list(ours, theirs)..];
                self.work_out(ours, 1, 1.0, out, &mut scratch);
            }
        }
        self.listed = listed;
    }

    pub fn scratch(&self) -> Scratch {
        let by_known = vec![0.0; self.len(self.most_players) * self.stride()];
        Scratch { by_known, ..Scratch::default() }
    }

    /// The length of a list that has a number for each rank on a path with this many players.
    #[inline(always)]
    pub fn len(&self, n_players: usize) -> usize {
        (self.counts[self.order][n_players] as usize).next_multiple_of(CHUNK)
    }

    /// The ranks of the subsets whose last position is this one.
    #[inline(always)]
    pub fn ranks_ending_at(&self, position: usize) -> Range<usize> {
        let counts = &self.counts[self.order];
        counts[position] as usize..counts[position + 1] as usize
    }

    /// Room for each number of unknown members.
    #[inline(always)]
    fn stride(&self) -> usize {
        (self.order + 1).next_multiple_of(CHUNK)
    }

    #[inline(always)]
    fn place_in_list(&self, ours: u64, theirs: u64) -> usize {
        (self.ternary[ours as usize] + 2 * self.ternary[theirs as usize]) * self.listed_len
    }

    /// Adds `value` times the shares to `out`, by rank, for a row with the pattern `ours` on a path
    /// of `n_players`. Gives the positions of the players that got anything, as bits.
    #[inline(always)]
    pub fn add(
        &self,
        n_players: usize,
        ours: u64,
        (patterns, weights): (&[u64], &[f64]),
        value: f64,
        out: &mut [f64],
        scratch: &mut Scratch,
    ) -> u64 {
        if scratch.partners.len() < patterns.len() {
            scratch.partners.resize(patterns.len(), (0, 0.0));
        }
        // Each is written and only some are counted, because a branch here cannot be predicted.
        let mut n_partners = 0;
        for (&theirs, &weight) in patterns.iter().zip(weights) {
            scratch.partners[n_partners] = (theirs, weight);
            n_partners += usize::from(theirs & ours == 0);
        }
        if n_partners == 0 {
            return 0;
        }
        if n_players > MOST_LISTED_PLAYERS {
            return self.work_out(ours, n_partners, value, out, scratch);
        }
        let out = &mut out[..self.len(n_players)];
        let mut involved = ours;
        for &(theirs, weight) in &scratch.partners[..n_partners] {
            add_scaled(out, value * weight, &self.listed[self.place_in_list(ours, theirs)..]);
            involved |= theirs;
        }
        involved
    }

    /// A subset's unknown members matter only by their number, so the partners are first summed for
    /// each choice of known ones.
    #[inline(always)]
    fn work_out(
        &self,
        ours: u64,
        n_partners: usize,
        value: f64,
        out: &mut [f64],
        scratch: &mut Scratch,
    ) -> u64 {
        let Scratch { partners, by_known, growing } = scratch;
        let stride = self.stride();
        let n_unknown = ours.count_ones() as usize;
        let mut all_theirs = 0;
        for &(theirs, weight) in &partners[..n_partners] {
            all_theirs |= theirs;
            self.for_each_choice(
                0,
                theirs,
                growing,
                #[inline(always)]
                |choice| {
                    let outside = (theirs.count_ones() - choice.size) as usize;
                    let start = (outside * (self.most_players + 1) + n_unknown) * stride;
                    let sums = &mut by_known[choice.rank as usize * stride..][..stride];
                    add_scaled(sums, weight, &self.chances[start..]);
                },
            );
        }
        self.for_each_choice(
            ours,
            all_theirs,
            growing,
            #[inline(always)]
            |choice| {
                let n_inside = (choice.size - choice.n_known) as usize;
                let share = by_known[choice.known_rank as usize * stride + n_inside];
                out[choice.rank as usize] += value * share;
            },
        );
        self.for_each_choice(
            0,
            all_theirs,
            growing,
            #[inline(always)]
            |choice| {
                for chunk in by_known[choice.rank as usize * stride..][..stride].as_chunks_mut().0 {
                    *chunk = [0.0; CHUNK];
                }
            },
        );
        ours | all_theirs
    }

    /// Visits each subset of these positions that is within the order, the empty one included.
    #[inline(always)]
    fn for_each_choice(
        &self,
        unknown: u64,
        known: u64,
        growing: &mut Vec<Choice>,
        mut visit: impl FnMut(Choice),
    ) {
        growing.clear();
        growing.push(Choice::default());
        visit(Choice::default());
        let mut left = unknown | known;
        while let Some(position) = left.checked_ilog2() {
            left ^= 1 << position;
            let is_known = (known >> position & 1) as u32;
            let skipped = |size: u32| self.counts[self.order - size as usize][position as usize];
            for at in 0..growing.len() {
                let smaller = growing[at];
                let choice = Choice {
                    rank: smaller.rank + skipped(smaller.size),
                    size: smaller.size + 1,
                    known_rank: smaller.known_rank + is_known * skipped(smaller.n_known),
                    n_known: smaller.n_known + is_known,
                };
                visit(choice);
                if (choice.size as usize) < self.order {
                    growing.push(choice);
                }
            }
        }
    }
}

/// Adds a multiple of the first terms to a list whose length is a multiple of [`CHUNK`].
#[inline(always)]
pub(super) fn add_scaled(sums: &mut [f64], factor: f64, terms: &[f64]) {
    let terms = terms[..sums.len()].as_chunks::<CHUNK>().0;
    for (sums, terms) in sums.as_chunks_mut::<CHUNK>().0.iter_mut().zip(terms) {
        *sums = std::array::from_fn(|at| sums[at] + factor * terms[at]);
    }
}

/// The mean of `t^known (1 - t)^unknown`, as a product of ratios because factorials lose precision.
fn chance(known: usize, unknown: usize) -> f64 {
    let ratios = (1..=unknown).map(|k| k as f64 / (known + k + 1) as f64);
    ratios.product::<f64>() / (known + 1) as f64
}
