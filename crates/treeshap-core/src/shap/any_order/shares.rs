//! What a leaf gives each subset of its path, for one row against a background.
//!
//! A row and a background row reach the leaf together if no player fails for both: they are then
//! *partners*. The players that fail for the row must be unknown, and those that fail for its partner
//! must be known. A subset of these gets the chance that the rest fall that way, with a minus sign
//! for each unknown member.

use super::patterns::Partner;
use super::ranks::{Late, Ranks};

/// Up to this many players, the shares of every pair of patterns are listed beforehand.
const MOST_LISTED_PLAYERS: usize = 6;
/// Lists of shares are padded to a multiple of this, so that they are added in whole vectors.
const CHUNK: usize = 4;

pub(super) struct Shares {
    pub ranks: Ranks,
    /// Room for each number of a subset's unknown members, in chunks.
    n_chunks: usize,
    most_players: usize,
    /// By all unknown players, the known ones outside a subset, and the unknown ones inside it.
    chances: Vec<[f64; CHUNK]>,
    /// The shares for each pair of short patterns, by [`Shares::place_in_list`] and by rank.
    listed: Vec<f64>,
    listed_len: usize,
    /// Each short pattern, read as a number in base 3.
    ternary: [usize; 1 << MOST_LISTED_PLAYERS],
}

pub(super) struct Scratch {
    /// The share of a subset, by the rank of its known members and the number of its unknown ones.
    /// Between uses it holds only zeros.
    by_known: Vec<[f64; CHUNK]>,
    growing: Vec<Late>,
}

/// A row at a leaf.
#[derive(Clone, Copy)]
pub(super) struct Meeting<'a> {
    /// The players on the leaf's path.
    pub n_players: usize,
    /// The row's pattern.
    pub failed: u64,
    pub partners: &'a [Partner],
}

impl Shares {
    pub fn new(order: usize, most_players: usize) -> Self {
        let n_chunks = (order + 1).div_ceil(CHUNK);
        let mut chances = Vec::new();
        for unknown in 0..=most_players {
            for known in 0..=most_players {
                let signed = |inside: usize| {
                    let sign = if inside.is_multiple_of(2) { 1.0 } else { -1.0 };
                    unknown.checked_sub(inside).map_or(0.0, |outside| sign * chance(known, outside))
                };
                let chunk = |chunk: usize| std::array::from_fn(|at| signed(chunk * CHUNK + at));
                chances.extend((0..n_chunks).map(chunk));
            }
        }
        let mut shares = Self {
            ranks: Ranks::new(order, most_players),
            n_chunks,
            most_players,
            chances,
            listed: Vec::new(),
            listed_len: 0,
            ternary: std::array::from_fn(|bits| {
                (0..MOST_LISTED_PLAYERS).map(|at| (bits >> at & 1) * 3_usize.pow(at as u32)).sum()
            }),
        };
        shares.list_short_patterns();
        shares
    }

    fn list_short_patterns(&mut self) {
        let n_players = self.most_players.min(MOST_LISTED_PLAYERS);
        self.listed_len = self.len(n_players);
        let mut listed = vec![0.0; 3_usize.pow(n_players as u32) * self.listed_len];
        for ours in 0..1 << n_players {
            for theirs in (0..1 << n_players).filter(|theirs| theirs & ours == 0) {
                let out = &mut listed[self.place_in_list(ours, theirs)..];
                self.add_one(ours, theirs, 1.0, out, &mut Vec::new());
            }
        }
        self.listed = listed;
    }

    pub fn scratch(&self) -> Scratch {
        let by_known = vec![[0.0; CHUNK]; self.ranks.count(self.most_players) * self.n_chunks];
        Scratch { by_known, growing: Vec::new() }
    }

    /// The length of a list that has a number for each rank on a path with this many players.
    #[inline(always)]
    pub fn len(&self, n_players: usize) -> usize {
        self.ranks.count(n_players).next_multiple_of(CHUNK)
    }

    #[inline(always)]
    fn place_in_list(&self, ours: u64, theirs: u64) -> usize {
        (self.ternary[ours as usize] + 2 * self.ternary[theirs as usize]) * self.listed_len
    }

    /// The chances for a row with this pattern, by the known players outside a subset and the
    /// unknown ones inside it.
    #[inline(always)]
    fn chances_for(&self, ours: u64) -> &[[f64; CHUNK]] {
        let len = (self.most_players + 1) * self.n_chunks;
        &self.chances[ours.count_ones() as usize * len..][..len]
    }

    /// Adds `value` times the shares to `out`, by rank. Gives the positions of the players that got
    /// anything, as bits.
    #[inline(always)]
    pub fn add(
        &self,
        meeting: Meeting<'_>,
        value: f64,
        out: &mut [f64],
        scratch: &mut Scratch,
    ) -> u64 {
        let Meeting { n_players, failed: ours, partners } = meeting;
        if partners.is_empty() {
            return 0;
        }
        let all_theirs = partners.iter().fold(0, |all, partner| all | partner.failed);
        if n_players <= MOST_LISTED_PLAYERS {
            let out = &mut out[..self.len(n_players)];
            for partner in partners {
                let shares = &self.listed[self.place_in_list(ours, partner.failed)..];
                add_scaled(out, value * partner.weight, shares);
            }
        } else if let [partner] = partners {
            self.add_one(ours, partner.failed, value * partner.weight, out, &mut scratch.growing);
        } else {
            self.sum_by_known(ours, partners, value, scratch);
            self.add_from_sums(ours, all_theirs, out, scratch);
        }
        ours | all_theirs
    }

    #[inline(always)]
    fn add_one(
        &self,
        ours: u64,
        theirs: u64,
        amount: f64,
        out: &mut [f64],
        growing: &mut Vec<Late>,
    ) {
        let chances = self.chances_for(ours).as_flattened();
        let stride = self.n_chunks * CHUNK;
        self.ranks.for_each_run(
            ours,
            theirs,
            growing,
            #[inline(always)]
            |late, run| {
                let out = &mut out[late.rank..];
                let chances = &chances[late.size - late.n_known..];
                let n_left = theirs.count_ones() as usize - late.n_known;
                for early in run {
                    let known_outside =
                        n_left - (early.members & theirs as u16).count_ones() as usize;
                    let unknown_inside = (early.members & ours as u16).count_ones() as usize;
                    out[usize::from(early.rank)] +=
                        amount * chances[known_outside * stride + unknown_inside];
                }
            },
        );
    }

    /// A subset's unknown members matter only by their number, so the partners can be summed for
    /// each choice of known ones.
    #[inline(always)]
    fn sum_by_known(&self, ours: u64, partners: &[Partner], value: f64, scratch: &mut Scratch) {
        let n_chunks = self.n_chunks;
        for chunk in 0..n_chunks {
            let chances = &self.chances_for(ours)[chunk..];
            let by_known = &mut scratch.by_known[chunk..];
            for partner in partners {
                let amount = value * partner.weight;
                self.ranks.for_each_run(
                    0,
                    partner.failed,
                    &mut scratch.growing,
                    #[inline(always)]
                    |late, run| {
                        let n_left = partner.failed.count_ones() as usize - late.size;
                        for early in run {
                            let chances =
                                chances[(n_left - early.members.count_ones() as usize) * n_chunks];
                            let sums =
                                &mut by_known[(late.rank + usize::from(early.rank)) * n_chunks];
                            *sums = std::array::from_fn(|at| sums[at] + amount * chances[at]);
                        }
                    },
                );
            }
        }
    }

    /// Gives each subset its share from those sums, and clears them.
    #[inline(always)]
    fn add_from_sums(&self, ours: u64, all_theirs: u64, out: &mut [f64], scratch: &mut Scratch) {
        let Scratch { by_known, growing } = scratch;
        let stride = self.n_chunks * CHUNK;
        self.ranks.for_each_run(
            ours,
            all_theirs,
            growing,
            #[inline(always)]
            |late, run| {
                let out = &mut out[late.rank..];
                let sums =
                    &by_known.as_flattened()[late.known_rank * stride + late.size - late.n_known..];
                let known_ranks = self.ranks.early_ranks(late.n_known);
                for early in run {
                    let known_rank = known_ranks[usize::from(early.members & !ours as u16)];
                    let unknown_inside = (early.members & ours as u16).count_ones() as usize;
                    out[usize::from(early.rank)] +=
                        sums[usize::from(known_rank) * stride + unknown_inside];
                }
            },
        );
        for chunk in 0..self.n_chunks {
            self.ranks.for_each_run(
                0,
                all_theirs,
                growing,
                #[inline(always)]
                |late, run| {
                    for early in run {
                        let rank = late.rank + usize::from(early.rank);
                        by_known[rank * self.n_chunks + chunk] = [0.0; CHUNK];
                    }
                },
            );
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
