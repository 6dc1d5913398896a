//! Numbers the subsets of a path's positions, and lists those within any set of positions.
//!
//! A subset's *rank* is its place when subsets are sorted by their last position, then by the last
//! but one, and so on. So a longer path only adds ranks at the end:
//!
//! ```text
//!   order 2:   {}   {0}   {1} {0,1}   {2} {0,2} {1,2}   {3} {0,3} {1,3} {2,3}
//! ```

use std::ops::Range;

use super::compile::n_choices;

/// The most players on a path: one for each bit of a pattern.
pub(super) const MOST_PLAYERS: usize = u64::BITS as usize;
/// The subsets of the first positions, up to this many, are listed beforehand.
const MOST_EARLY: usize = 11;

pub(super) struct Ranks {
    order: usize,
    n_early: usize,
    /// By the most members that a subset may have.
    by_room: Vec<WithinRoom>,
}

/// The subsets with up to some number of members, ranked among themselves.
struct WithinRoom {
    /// How many there are on a path of each length.
    counts: [u32; MOST_PLAYERS + 1],
    /// The rank of each set of early positions that is small enough.
    early_ranks: Vec<u16>,
    /// For each set of early positions, where its subsets start, and then where the last ones end.
    starts: Vec<u32>,
    lists: Vec<Early>,
}

/// A subset's early members.
#[derive(Clone, Copy)]
pub(super) struct Early {
    /// What they add to the rank.
    pub rank: u16,
    /// Their positions, as bits.
    pub members: u16,
}

/// A subset's later members, and the same of those among them that are known.
#[derive(Clone, Copy, Default)]
pub(super) struct Late {
    pub rank: usize,
    pub size: usize,
    pub known_rank: usize,
    pub n_known: usize,
}

impl Ranks {
    pub fn new(order: usize, most_players: usize) -> Self {
        let n_early = most_players.min(MOST_EARLY);
        let mut by_room: Vec<WithinRoom> = Vec::new();
        for room in 0..=order {
            by_room.push(WithinRoom::new(room, most_players, n_early, by_room.last()));
        }
        Self { order, n_early, by_room }
    }

    /// The number of subsets of a path with this many players, the empty one included.
    #[inline(always)]
    pub fn count(&self, n_players: usize) -> usize {
        self.by_room[self.order].counts[n_players] as usize
    }

    /// The ranks of the subsets whose last position is this one.
    #[inline(always)]
    pub fn ending_at(&self, position: usize) -> Range<usize> {
        self.count(position)..self.count(position + 1)
    }

    /// What each set of early positions adds to the rank of a subset with `n_late` later members.
    #[inline(always)]
    pub fn early_ranks(&self, n_late: usize) -> &[u16] {
        &self.by_room[self.order - n_late].early_ranks
    }

    /// Visits each subset of the `unknown` and `known` positions, in runs that share their later
    /// members. `growing` is scratch.
    #[inline(always)]
    pub fn for_each_run(
        &self,
        unknown: u64,
        known: u64,
        growing: &mut Vec<Late>,
        mut visit: impl FnMut(Late, &[Early]),
    ) {
        let early = (unknown | known) & ((1 << self.n_early) - 1);
        let run = |size: usize| self.by_room[self.order - size].list(early as usize);
        visit(Late::default(), run(0));
        let mut later = (unknown | known) ^ early;
        if later == 0 {
            return;
        }
        growing.clear();
        growing.push(Late::default());
        while let Some(position) = later.checked_ilog2() {
            later ^= 1 << position;
            let is_known = (known >> position & 1) as usize;
            let skipped =
                |size: usize| self.by_room[self.order - size].counts[position as usize] as usize;
            for at in 0..growing.len() {
                let smaller = growing[at];
                let late = Late {
                    rank: smaller.rank + skipped(smaller.size),
                    size: smaller.size + 1,
                    known_rank: smaller.known_rank + is_known * skipped(smaller.n_known),
                    n_known: smaller.n_known + is_known,
                };
                visit(late, run(late.size));
                if late.size < self.order {
                    growing.push(late);
                }
            }
        }
    }
}

impl WithinRoom {
    /// `smaller` has room for one member less.
    fn new(room: usize, most_players: usize, n_early: usize, smaller: Option<&Self>) -> Self {
        let mut within = Self {
            counts: std::array::from_fn(|n| n_choices(n.min(most_players), room) as u32),
            early_ranks: vec![0; 1 << n_early],
            starts: vec![0, 1],
            lists: vec![Early { rank: 0, members: 0 }],
        };
        // A set's subsets are those without its last position, and then those with it.
        for positions in 1..1_usize << n_early {
            let last = positions.ilog2() as usize;
            let others = positions ^ 1 << last;
            within.lists.extend_from_within(within.span(others));
            if let Some(smaller) = smaller {
                let skipped = within.counts[last] as u16;
                within.early_ranks[positions] = skipped + smaller.early_ranks[others];
                within.lists.extend(smaller.list(others).iter().map(|early| Early {
                    rank: skipped + early.rank,
                    members: early.members | 1 << last,
                }));
            }
            within.starts.push(within.lists.len() as u32);
        }
        within
    }

    #[inline(always)]
    fn span(&self, positions: usize) -> Range<usize> {
        self.starts[positions] as usize..self.starts[positions + 1] as usize
    }

    #[inline(always)]
    fn list(&self, positions: usize) -> &[Early] {
        &self.lists[self.span(positions)]
    }
}
