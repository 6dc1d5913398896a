//! The delivered numbers, checked against brute force.

use treeshap_audit::{Check, Verifier};
use treeshap_core::ndarray::s;

use super::record::serialize_as_records;
use super::{Explanation, Field, Kind, Records, Scope, Value};
use crate::explainer::Chunking;
use crate::{Error, Explainer, Result, counted};

/// How far a production system's responses may be from ours by default, as a share of their size.
pub const PRODUCTION_TOLERANCE: f64 = 1e-5;

/// The result of checking an explanation.
#[derive(Debug, Clone)]
pub struct Verification {
    /// The rows and outputs.
    pub scope: Scope,
    /// For each of the scope's places.
    checks: Vec<Check>,
    faults: Vec<Option<String>>,
}

impl Explainer {
    /// Computes every number of `explanation` again from its definition. If its rows came with a
    /// production system's responses, they are checked too.
    pub fn verify(&self, explanation: &Explanation) -> Result<Verification> {
        self.verify_within(explanation, PRODUCTION_TOLERANCE)
    }

    /// The same with another tolerance for the production system's responses.
    pub fn verify_within(&self, explanation: &Explanation, tolerance: f64) -> Result<Verification> {
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            return Err(Error::usage("the tolerance must be a number that is not negative"));
        }
        let scope = explanation.scope.clone();
        let production = self.production_faults(&scope, tolerance)?;
        let verifier = Verifier::new(&self.recipe)?;
        let mut checks = Vec::new();
        let mut part = treeshap_core::Explanation::default();
        self.for_each_chunk(&scope.cases, Chunking::Bounded, |first, batch| {
            let all = &explanation.numbers;
            let lengths = [all.values.dim().0, all.base_values.nrows(), all.predictions.nrows()];
            if lengths.iter().any(|&length| length != scope.cases.n_rows()) {
                return Err(treeshap_audit::Error::NotComparable);
            }
            let rows = first..first + batch.n_rows();
            part.values = all.values.slice(s![rows.clone(), .., ..]).to_owned();
            part.base_values = all.base_values.slice(s![rows.clone(), ..]).to_owned();
            part.predictions = all.predictions.slice(s![rows, ..]).to_owned();
            checks.extend(
                verifier.verify(batch, &part)?.slice(s![.., scope.shown.clone()]).iter().cloned(),
            );
            Ok(())
        })?;
        let fault = |(at, check): (usize, &Check)| {
            check.fault(&scope.legend.players).or_else(|| production.get(at).cloned().flatten())
        };
        Ok(Verification { faults: checks.iter().enumerate().map(fault).collect(), checks, scope })
    }

    /// For each place, what is wrong with the production system's response; none if there are none.
    fn production_faults(&self, scope: &Scope, tolerance: f64) -> Result<Vec<Option<String>>> {
        let theirs = &scope.cases.numbers;
        if theirs.ncols() == 0 {
            return Ok(Vec::new());
        }
        let n_outputs = self.model().ensemble().n_outputs();
        if theirs.ncols() != scope.shown.len() || scope.outputs.count != n_outputs {
            let cause = format!(
                "the predictions need {}, one for each output",
                counted(n_outputs, "column")
            );
            return Err(Error::usage(cause).with_remedy(crate::Remedy::Output));
        }
        let ours = self.predict(&scope.cases)?;
        let allowed = self.allowed_error(&scope.cases, tolerance)?;
        let fault = |at @ (row, output): (usize, usize)| {
            let ours = ours.responses[at];
            let theirs = theirs[[row, output - scope.shown.start]];
            let agrees = (ours - theirs).abs() <= allowed[at];
            (!agrees).then(|| {
                format!(
                    "the production system predicted {theirs}, but this model's response is {ours}"
                )
            })
        };
        Ok(scope.places().map(fault).collect())
    }
}

impl Verification {
    /// Whether there were rows, and every number of them was checked and agrees.
    pub fn passed(&self) -> bool {
        !self.checks.is_empty() && self.faults.iter().all(Option::is_none)
    }

    /// The check of each of the scope's places.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// The largest gap between brute force and the explanation, in the rows that could be checked.
    pub fn largest_difference(&self) -> f64 {
        self.checks.iter().fold(0.0, |most, check| check.difference.max(most))
    }

    /// What differs or could not be checked, each with its row.
    pub fn faults(&self) -> Vec<String> {
        let describe = |((row, output), fault): ((usize, usize), &Option<String>)| {
            Some(format!("{}: {}", self.scope.describe(row, output), fault.as_ref()?))
        };
        self.scope.places().zip(&self.faults).filter_map(describe).collect()
    }
}

impl Records for Verification {
    fn fields(&self) -> Vec<Field> {
        self.scope.fields(vec![
            Kind::Text.named("status"),
            Kind::Number.named("difference"),
            Kind::Number.named("tolerance"),
            Kind::Text.named("fault"),
        ])
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for (((row, output), check), fault) in
            self.scope.places().zip(&self.checks).zip(&self.faults)
        {
            let status = match fault {
                None => "ok",
                Some(_) if check.unchecked.is_empty() => "differs",
                Some(_) => "unchecked",
            };
            let mut record = self.scope.record(row, output);
            record.extend([
                status.into(),
                check.difference.into(),
                check.tolerance.into(),
                fault.as_deref().into(),
            ]);
            visit(&record);
        }
    }
}

serialize_as_records!(Verification);
