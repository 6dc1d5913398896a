//! Who gets what of one leaf's raw value.

use super::integral::{beta, chance, integral};
use super::{Condition, ReachedLeaf};

/// How a condition decides whether the path is in the leaf.
#[derive(Clone, Copy)]
enum Role {
    Entering,
    Exiting,
    Switched,
    Unswitched,
}

impl Role {
    /// The position of a condition's role in an array of all four.
    #[inline(always)]
    fn of(condition: &Condition) -> usize {
        let role = match condition.crossing {
            Some(_) if condition.changed => Self::Entering,
            Some(_) => Self::Exiting,
            None if condition.changed => Self::Switched,
            None => Self::Unswitched,
        };
        role as usize
    }
}

impl ReachedLeaf<'_> {
    /// Calls `credit` with each deciding condition and its feature's share of the leaf's value.
    #[inline(always)]
    pub fn share_out(&self, mut credit: impl FnMut(&Condition, f64)) {
        let mut counts = [0; 4];
        for condition in self.deciding() {
            counts[Role::of(condition)] += 1;
        }
        let [entering, exiting, switched, unswitched] = counts;
        let [start, end] = self.interval;
        // If the path only touches a corner of the leaf, those entering and exiting are one tie.
        let is_corner = start == end;
        let also_exiting = if is_corner { exiting } else { 0 };
        let also_entering = if is_corner { entering } else { 0 };
        let mut shares = [0.0; 4];
        if entering > 0 {
            shares[Role::Entering as usize] =
                chance(start, switched, unswitched) * beta(entering - 1, also_exiting);
        }
        if exiting > 0 {
            shares[Role::Exiting as usize] =
                -chance(end, switched, unswitched) * beta(exiting - 1, also_entering);
        }
        if switched > 0 {
            shares[Role::Switched as usize] = integral(self.interval, switched - 1, unswitched);
        }
        // The derivative of the chance ties the two integrals together.
        if unswitched > 0 {
            let [first, last] =
                self.interval.map(|time| chance(time.clamp(0.0, 1.0), switched, unswitched));
            let of_switched = switched as f64 * shares[Role::Switched as usize];
            shares[Role::Unswitched as usize] = (last - first - of_switched) / unswitched as f64;
        }
        for condition in self.deciding() {
            credit(condition, shares[Role::of(condition)]);
        }
    }
}
