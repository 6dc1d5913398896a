//! Cuts a call into tasks. The cuts depend on sizes alone, never on the number of threads, which is
//! why results have the same bits on any pool.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use super::LANES;
use crate::Result;

/// Work below this many cycles is not worth handing to another thread.
const TASK_CYCLES: f64 = 400_000.0;
/// Enough tasks to keep a large machine busy.
const WANTED_TASKS: usize = 64;
/// The most numbers that a block's input and sums may hold together, if it has more than one tile.
const BLOCK_NUMBERS: usize = 1 << 22;

#[derive(Debug, Clone, Copy)]
pub(super) struct Schedule {
    n_rows: usize,
    block_rows: usize,
    threaded: bool,
    /// How many ranges of trees each block is worth cutting into.
    pub n_tree_ranges: usize,
}

impl Schedule {
    /// Each row takes `numbers` of memory and about `cycles` of work.
    pub fn new(n_rows: usize, most_rows: usize, numbers: usize, cycles: f64) -> Self {
        let most_tiles = (most_rows.min(BLOCK_NUMBERS / numbers.max(1)) / LANES).max(1);
        let n_tiles = n_rows.div_ceil(LANES).max(1);
        let n_blocks = n_tiles.div_ceil(most_tiles);
        let block_rows = n_tiles.div_ceil(n_blocks) * LANES;

        let threaded = n_rows > 1 && n_rows as f64 * cycles > 2.0 * TASK_CYCLES;
        // Each range of trees clears and then adds its own sums, which must stay a small part of its work.
        let rows = block_rows.min(n_rows) as f64;
        let affordable = rows * cycles / TASK_CYCLES.max(40.0 * rows * numbers as f64);
        let n_tree_ranges =
            if threaded { (WANTED_TASKS / n_blocks).min(affordable as usize) } else { 1 };
        Self { n_rows, block_rows, threaded, n_tree_ranges: n_tree_ranges.max(1) }
    }

    /// Calls `work` with each block's rows and its part of `out`, which `split` cuts before a row.
    /// The error is that of the earliest block that fails.
    pub fn for_each_block<T: Send>(
        &self,
        out: T,
        split: &(impl Fn(T, usize) -> (T, T) + Sync),
        work: &(impl Fn(Range<usize>, T) -> Result<()> + Sync),
    ) -> Result<()> {
        if self.n_rows == 0 { Ok(()) } else { self.divide(0..self.n_rows, out, split, work) }
    }

    fn divide<T: Send>(
        &self,
        rows: Range<usize>,
        out: T,
        split: &(impl Fn(T, usize) -> (T, T) + Sync),
        work: &(impl Fn(Range<usize>, T) -> Result<()> + Sync),
    ) -> Result<()> {
        if rows.len() <= self.block_rows {
            return work(rows, out);
        }
        let half = rows.len().div_ceil(self.block_rows) / 2 * self.block_rows;
        let (first, second) = split(out, half);
        let (first, second) = join(
            self.threaded,
            || self.divide(rows.start..rows.start + half, first, split, work),
            || self.divide(rows.start + half..rows.end, second, split, work),
        );
        first.and(second)
    }
}

/// Runs both closures, on two threads if `threaded` and one is idle.
pub(super) fn join<A: Send, B: Send>(
    threaded: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if threaded { rayon::join(a, b) } else { (a(), b()) }
}

/// Working memory kept between tasks and calls, so that a warm call allocates nothing.
///
/// It never waits for its lock: a process may have forked while another thread held it.
#[derive(Debug, Default)]
pub(super) struct Pool<T>(Mutex<Vec<Box<T>>>);

impl<T: Default> Pool<T> {
    pub fn take(&self) -> Pooled<'_, T> {
        let spare = self.lock().and_then(|mut spares| spares.pop());
        Pooled { pool: self, item: Some(spare.unwrap_or_default()) }
    }
}

impl<T> Pool<T> {
    fn lock(&self) -> Option<std::sync::MutexGuard<'_, Vec<Box<T>>>> {
        const MOST_TRIES: usize = 100;
        for _ in 0..MOST_TRIES {
            if let Ok(spares) = self.0.try_lock() {
                return Some(spares);
            }
            std::hint::spin_loop();
        }
        None
    }
}

/// An item that returns to its [`Pool`] when dropped.
pub(super) struct Pooled<'a, T> {
    pool: &'a Pool<T>,
    item: Option<Box<T>>,
}

impl<T> Deref for Pooled<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item.as_ref().expect("present until dropped")
    }
}

impl<T> DerefMut for Pooled<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.item.as_mut().expect("present until dropped")
    }
}

impl<T> Drop for Pooled<'_, T> {
    fn drop(&mut self) {
        if let Some(mut spares) = self.pool.lock() {
            spares.extend(self.item.take());
        }
    }
}
