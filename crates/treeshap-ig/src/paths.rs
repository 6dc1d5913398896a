//! The paths from baselines to rows, as the walks are given them.

use std::ops::Range;

use treeshap_core::engine::{LANES, References, Tile};

use crate::plan::IgPlan;

/// The paths from a tile's baselines to its rows.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub rows: Tile<'a>,
    /// The tile that the baselines are in.
    pub starts: Tile<'a>,
    /// The lane of `starts` that serves every row, unless each has its own.
    pub shared: Option<usize>,
}

impl<'a> Paths<'a> {
    #[inline(always)]
    pub fn baselines(&self) -> References<'a> {
        match self.shared {
            Some(lane) => References::shared(self.starts, lane),
            None => References::paired(self.starts),
        }
    }

    /// Where one path starts and ends in one column.
    #[inline(always)]
    pub fn ends(&self, lane: usize, column: usize) -> [f64; 2] {
        [self.baselines().value(lane, column), self.rows.values[column].0[lane % LANES]]
    }
}

/// Some trees with leaves of one width, and the paths to take through them.
pub(crate) struct Job<'a> {
    pub plan: &'a IgPlan,
    pub trees: Range<usize>,
    pub paths: Paths<'a>,
    pub weight: f64,
}

impl Job<'_> {
    /// Whether any feature is declared as switching, is a category, or has a missing end.
    pub fn meets_switches(&self) -> bool {
        let starts = self.paths.shared.map_or(u64::MAX, |lane| 1 << lane);
        let columns = self.paths.rows.missing.iter().zip(self.paths.starts.missing);
        self.plan.has_switching || columns.fold(0, |any, (to, from)| any | to | from & starts) != 0
    }
}

/// A subtree that a fast walk left to the general one, because a path meets something hard at its
/// root. Leaves contribute independently, so the fast walk simply counts those below as zero.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deferred {
    pub node: u32,
    pub lane: u32,
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn lanes_of(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
