//! Which feature tells most about a player's values, as far as the drawn rows show.
//!
//! Rows are put in bins by their inputs. The less the values spread within the bins, the more those
//! inputs tell.

use std::collections::BTreeMap;

use super::Overview;

/// The bins of a number that is plotted across, and of one that colours the dots.
const FINE: usize = 40;
const COARSE: usize = 3;
/// A colour must take away at least a twentieth of the spread, or it is taken for chance.
const MOST_SPREAD_LEFT: f64 = 0.95;

impl Overview {
    /// Of the features that may stand for a player, the one that tells most about its values.
    pub(super) fn most_telling(&self, player: usize) -> Option<usize> {
        let spread = |feature: usize| self.spread_within(player, self.bins(feature, FINE));
        least(self.players[player].features().map(|feature| (feature, spread(feature))))
    }

    /// Of some features, the one that tells most about what the feature `across` leaves open.
    /// It must do better than chance.
    pub(super) fn most_telling_beside(
        &self,
        player: usize,
        across: usize,
        candidates: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let columns = self.bins(across, FINE);
        let spread_alone = self.spread_within(player, columns.iter());
        let mut useful = Vec::new();
        for feature in candidates.filter(|&feature| feature != across) {
            let cells = columns.iter().zip(self.bins(feature, COARSE));
            let spread = self.spread_within(player, cells);
            if spread < MOST_SPREAD_LEFT * spread_alone {
                useful.push((feature, spread));
            }
        }
        least(useful.into_iter())
    }

    /// The bin of each drawn row: its category, or one of about `count` equally full ranges.
    fn bins(&self, feature: usize, count: usize) -> Vec<u64> {
        let inputs = self.sample.rows().iter().map(|row| row.inputs[feature]);
        if !self.features[feature].is_number() {
            return inputs.map(f64::to_bits).collect();
        }
        let mut sorted: Vec<f64> = inputs.clone().filter(|input| !input.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let count = count.min(sorted.len() / 10).max(2);
        let bin = |input: f64| {
            if input.is_nan() {
                return u64::MAX;
            }
            // A repeated least or greatest value, such as that of a rare flag, gets a bin of its own.
            let first = sorted.partition_point(|&other| other < input);
            let last = sorted.partition_point(|&other| other <= input);
            let is_at_an_end = first == 0 || last == sorted.len();
            let is_tied = last - first > 1;
            if is_at_an_end && is_tied {
                (count + first) as u64
            } else {
                (count * first.midpoint(last) / sorted.len()) as u64
            }
        };
        inputs.map(bin).collect()
    }

    /// The variance of a player's drawn values within bins, corrected for the number of bins.
    fn spread_within<Bin: Ord>(&self, player: usize, bins: impl IntoIterator<Item = Bin>) -> f64 {
        let rows = self.sample.rows();
        let mut by_bin = BTreeMap::<Bin, Vec<f64>>::new();
        for (bin, row) in bins.into_iter().zip(rows) {
            by_bin.entry(bin).or_default().push(row.values[player]);
        }
        if by_bin.len() == rows.len() {
            return f64::INFINITY;
        }
        let mut squares = 0.0;
        for values in by_bin.values() {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            squares += values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        }
        squares / (rows.len() - by_bin.len()) as f64
    }
}

fn least(spreads: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    spreads.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(feature, _)| feature)
}
