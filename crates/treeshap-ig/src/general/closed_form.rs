//! Who gets what of one leaf's raw value.

use super::integral::{beta, chance, integral};
use super::{Condition, Visit};

impl Visit<'_> {
    /// Calls `credit` with each deciding condition and its feature's share of the leaf's value.
    #[inline(always)]
    pub fn share_out(&self, mut credit: impl FnMut(&Condition, f64)) {
        let kind = |condition: &Condition| {
            2 * usize::from(condition.crossing.is_none()) + usize::from(!condition.changed)
        };
        let mut counts = [0; 4];
        for condition in self.deciding() {
            counts[kind(condition)] += 1;
        }
        let [entering, exiting, switched, unswitched] = counts;
        let [start, end] = self.interval;
        // If the path only touches a corner of the leaf, those entering and exiting are one tie.
        let (also_exiting, also_entering) = if start == end { (exiting, entering) } else { (0, 0) };
        let mut shares = [0.0; 4];
        if entering > 0 {
            shares[0] = chance(start, switched, unswitched) * beta(entering - 1, also_exiting);
        }
        if exiting > 0 {
            shares[1] = -chance(end, switched, unswitched) * beta(exiting - 1, also_entering);
        }
        if switched > 0 {
            shares[2] = integral(self.interval, switched - 1, unswitched);
        }
        // The derivative of the chance ties the two integrals together.
        if unswitched > 0 {
            let [first, last] =
                self.interval.map(|time| chance(time.clamp(0.0, 1.0), switched, unswitched));
            shares[3] = (last - first - switched as f64 * shares[2]) / unswitched as f64;
        }
        for condition in self.deciding() {
            credit(condition, shares[kind(condition)]);
        }
    }
}
