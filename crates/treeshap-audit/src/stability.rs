//! How much a row's reasons owe to the luck of which rows are in the background.

use std::num::NonZeroUsize;

use treeshap_core::{Batch, Explanation, Monitor, Player};

use crate::{Error, Ranker, Result};

/// The most numbers in the values that are held at once.
const MOST_NUMBERS: usize = 1 << 22;

/// How often one row's reasons came back under a resampled background.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stability {
    /// The share of resamples with the same reasons in the same order.
    pub same_order: f64,
    /// For each of the row's reasons, the share of resamples that cite it.
    pub cited: Vec<f64>,
}

/// How the background is resampled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bootstrap {
    /// The number of resamples.
    pub resamples: NonZeroUsize,
    /// The seed of their draws.
    pub seed: u64,
}

impl Bootstrap {
    /// The stability of each row's `reasons`, which `ranker` gave for `batch`.
    ///
    /// Each resample draws as many background rows as there are, with replacement, and within each
    /// key if they are matched. The draws depend neither on the batch nor on the background's order.
    pub fn run(
        self,
        ranker: &Ranker<'_>,
        batch: Batch<'_>,
        reasons: &[Vec<Player>],
    ) -> Result<Vec<Stability>> {
        let recipe = ranker.recipe;
        let against = recipe.rule().against().ok_or(Error::NothingToResample)?.sorted()?;
        let (_, weights) = against.background().table().ok_or(Error::NothingToResample)?;
        let mut strata: Vec<Vec<usize>> = match against.matching() {
            Some(matching) => matching.rows_by_key().values().cloned().collect(),
            None => vec![(0..weights.len()).collect()],
        };
        for rows in &mut strata {
            rows.retain(|&row| weights[row] > 0.0);
        }
        if reasons.is_empty() {
            return Ok(Vec::new());
        }

        let monitor = batch.monitor.map(Monitor::uncounted).unwrap_or_default();
        let batch = batch.watched_by(&monitor);
        let numbers_per_row = batch.rows.dim().1 * recipe.transform().n_outputs();
        let rows_at_once = (MOST_NUMBERS / numbers_per_row.max(1)).max(1);
        let start =
            |reasons: &Vec<Player>| Stability { same_order: 0.0, cited: vec![0.0; reasons.len()] };
        let mut counts: Vec<Stability> = reasons.iter().map(start).collect();
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let mut found = Explanation::default();
        for _ in 0..self.resamples.get() {
            let mut drawn = Vec::with_capacity(weights.len());
            for rows in &strata {
                drawn.extend(rows.iter().map(|_| rows[rng.u64(..rows.len() as u64) as usize]));
            }
            let explainer = recipe.with_against(against.select(&drawn)?).explainer(&monitor)?;
            for first in (0..reasons.len()).step_by(rows_at_once) {
                let rows = first..reasons.len().min(first + rows_at_once);
                explainer.explain_into(batch.slice(rows.clone()), &mut found)?;
                for row in rows {
                    counts[row].count(&reasons[row], &ranker.players(&found, row - first));
                }
            }
        }
        for Stability { same_order, cited } in &mut counts {
            for count in cited.iter_mut().chain([same_order]) {
                *count /= self.resamples.get() as f64;
            }
        }
        Ok(counts)
    }
}

impl Stability {
    fn count(&mut self, reasons: &[Player], resampled: &[Player]) {
        self.same_order += f64::from(reasons == resampled);
        for (count, player) in self.cited.iter_mut().zip(reasons) {
            *count += f64::from(resampled.contains(player));
        }
    }
}
