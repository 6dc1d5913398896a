//! Verifies the rows that a report shows.

use treeshap_audit::Verifier;

use crate::explainer::Chunking;
use crate::{ErrorKind, Explainer, Explanation, Result};

/// The most sums that a report spends on listing coalitions, which is about a second's work.
const MOST_LISTING_WORK: f64 = 5e8;

#[derive(Default)]
pub(super) struct Checks {
    pub n_verified: usize,
    pub largest_difference: f64,
    /// Why rows are not verified, as sentences.
    pub doubts: Vec<String>,
    pub has_wrong_values: bool,
}

pub(super) fn run<'a>(
    explainer: &Explainer,
    rows: impl Iterator<Item = &'a Explanation>,
) -> Result<Checks> {
    let mut checks = Checks::default();
    let verifier = match Verifier::new(&explainer.recipe) {
        Ok(verifier) => verifier,
        Err(error) => {
            return Ok(Checks { doubts: vec![format!("Not verified: {error}.")], ..checks });
        }
    };
    let mut work = 0.0;
    for row in rows {
        explainer.for_each_chunk(row.cases(), Chunking::Whole, |_, batch| {
            work += verifier.listing_work(&batch, 0, row.scope.legend.players.len())?;
            Ok(())
        })?;
        let name = row.scope.describe(0, row.scope.shown.start);
        if work > MOST_LISTING_WORK {
            checks.doubts.push(format!(
                "Not verified: {name}: listing every coalition takes too long for a report; verify it separately."
            ));
            continue;
        }
        match explainer.verify(row) {
            Ok(verification) if verification.passed() => {
                checks.n_verified += 1;
                checks.largest_difference =
                    checks.largest_difference.max(verification.largest_difference());
            }
            Ok(verification) => {
                let is_wrong =
                    |check: &treeshap_audit::Check| !check.passed() && check.unchecked.is_empty();
                checks.has_wrong_values |= verification.checks().iter().any(is_wrong);
                checks.doubts.extend(
                    verification.faults().iter().map(|fault| format!("Not verified: {fault}.")),
                );
            }
            Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
            Err(error) => checks.doubts.push(format!("Not verified: {name}: {error}.")),
        }
    }
    Ok(checks)
}
