//! The few leaves with more players than a pattern has bits. Each row meets each background row.

use super::profile::LeafProfile;
use super::{Job, PATTERN_BITS};
use crate::engine::Sums;
use crate::shap::weights::MOST_PLAYERS;

/// Whole patterns from a list of their low halves, followed by one of their high halves.
fn joined(halves: &[u32]) -> impl Iterator<Item = u64> {
    let (low, high) = halves.split_at(halves.len() / 2);
    low.iter().zip(high).map(|(&low, &high)| u64::from(high) << PATTERN_BITS | u64::from(low))
}

fn positions(pattern: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(pattern), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize % MOST_PLAYERS)
}

/// `rows` and the background's patterns are lists of halves.
#[inline(always)]
pub(super) fn add(
    job: &Job<'_>,
    leaf: usize,
    players: &[u32],
    rows: &[u32],
    background: LeafProfile<'_>,
    sums: &mut Sums,
) {
    for (row, ours) in joined(rows).take(job.rows.n_rows()).enumerate() {
        let (mut shares, mut loss, weights) =
            ([0.0; MOST_PLAYERS], 0.0, &job.weights.0[ours.count_ones() as usize]);
        for (theirs, weight) in joined(background.patterns)
            .zip(background.weights)
            .filter(|(theirs, _)| ours & theirs == 0)
        {
            let [gain, lost] = weights[theirs.count_ones() as usize];
            positions(theirs).for_each(|position| shares[position] += weight * gain);
            loss += weight * lost;
        }
        positions(ours).for_each(|position| shares[position] = -loss);
        for (output, value) in job.tree.outputs().zip(job.tree.leaf(leaf)) {
            players
                .iter()
                .zip(shares)
                .for_each(|(&player, share)| sums.add(row, output, player as usize, value * share));
        }
    }
}
