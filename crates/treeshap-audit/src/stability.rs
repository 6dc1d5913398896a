//! How much a row's reasons owe to the luck of which rows are in the background.

use treeshap_core::ndarray::Array2;
use treeshap_core::{Background, Batch, Explainer, Explanation};

use crate::{Error, Ranker, Result, Setup};

/// How often one row's reasons came back under a resampled background.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stability {
    /// The share of resamples with the same reasons in the same order.
    pub same_order: f64,
    /// For each of the row's reasons, the share of resamples that cite it.
    pub cited: Vec<f64>,
}

/// The stability (rows by outputs) of the reasons in `explanation`, which `setup` gave for `batch`.
///
/// Each resample draws as many background rows as there are, with replacement, and within each key
/// if they are matched. The draws depend on the seed, and not on the batch or the background's order.
pub fn bootstrap(
    setup: &Setup,
    ranker: &Ranker,
    batch: Batch<'_>,
    explanation: &Explanation,
    resamples: usize,
    seed: u64,
) -> Result<Array2<Stability>> {
    setup.check()?;
    let setup = setup.sorted()?;
    let background = setup.background.as_ref();
    let (Some(background), Some((_, weights)), 1..) =
        (background, background.and_then(Background::table), resamples)
    else {
        return Err(Error::choice(
            "a bootstrap needs a background table, and at least one resample",
        ));
    };
    let mut classes: Vec<Vec<usize>> = match &setup.matching {
        Some(matching) => matching.classes().cloned().collect(),
        None => vec![(0..weights.len()).collect()],
    };
    classes.iter_mut().for_each(|rows| rows.retain(|&row| weights[row] > 0.0));

    let reasons = Array2::from_shape_fn(explanation.base_values.dim(), |(row, output)| {
        ranker.players(explanation, row, output)
    });
    let mut counts =
        reasons.map(|reasons| Stability { same_order: 0.0, cited: vec![0.0; reasons.len()] });
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..resamples {
        let mut drawn = Vec::with_capacity(weights.len());
        for rows in &classes {
            drawn.extend(rows.iter().map(|_| rows[rng.u64(..rows.len() as u64) as usize]));
        }
        let matching = setup.matching.as_ref().map(|matching| matching.select(&drawn));
        let resampled =
            Setup { background: Some(background.select(&drawn)?), matching, ..setup.clone() };
        let other = resampled.explainer()?.explain(batch)?;
        for (((row, output), counts), reasons) in counts.indexed_iter_mut().zip(&reasons) {
            let theirs = ranker.players(&other, row, output);
            counts.same_order += f64::from(theirs == *reasons);
            counts
                .cited
                .iter_mut()
                .zip(reasons)
                .for_each(|(count, player)| *count += f64::from(theirs.contains(player)));
        }
    }
    for Stability { same_order, cited } in &mut counts {
        cited.iter_mut().chain([same_order]).for_each(|count| *count /= resamples as f64);
    }
    Ok(counts)
}
