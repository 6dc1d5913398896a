//! Picks a background by what the model itself says of its rows.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use treeshap_audit::Decision;
use treeshap_core::Name;

use crate::explainer::{Chunking, for_each_run};
use crate::{Cases, Error, Outputs, Result};

/// The responses from one number up to, but not including, another. So each end parts rows as a
/// cutoff does. Parse one from text such as `0.25..0.3`, `..0.3` or `default=0.25..0.3`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResponseRange {
    /// The least response that is kept.
    pub from: Option<f64>,
    /// The least that is too high.
    pub below: Option<f64>,
    /// The output, if the model has several.
    pub output: Option<Name>,
}

impl ResponseRange {
    pub(crate) const NOT_WITH_OFFSETS: &str = "a background is read without offsets, so its responses \
        are not known; filter it on a column that holds them";

    /// Those of `rows` whose responses it holds. `outputs` are the model's own.
    pub(super) fn keep(
        &self,
        cases: &Cases,
        rows: &[usize],
        outputs: &Outputs,
    ) -> Result<Vec<usize>> {
        let output = outputs.one(self.output.as_ref()).map_err(|_| self.no_such_output(outputs))?;
        if self.from.is_none() && self.below.is_none() {
            return Err(Error::usage("a range of responses needs at least one end"));
        }
        let end = |end: Option<f64>| {
            let decision = end.map(|end| Decision::new(&cases.model, output, end)).transpose();
            decision
                .map_err(|it| Error::choice(format!("a range of responses ends at cutoffs; {it}")))
        };
        let from = end(self.from)?;
        let below = end(self.below)?;
        let holds = |response: f64| {
            from.is_none_or(|it| it.is_high(response))
                && below.is_none_or(|it| !it.is_high(response))
        };
        let mut kept = Vec::new();
        for_each_run(&cases.select(rows)?, Chunking::Bounded, cases.n_inputs(), |first, batch| {
            let responses = cases.model.predict(batch)?;
            let inside =
                rows[first..].iter().zip(responses.column(output)).filter(|it| holds(*it.1));
            kept.extend(inside.map(|(row, _)| row));
            Ok(())
        })?;
        Ok(kept)
    }

    fn no_such_output(&self, outputs: &Outputs) -> Error {
        match self.output.as_ref().map(|name| outputs.find(name)) {
            Some(Err(error)) => error,
            _ => Error::choice(format!(
                "the range of responses must name one of {}",
                outputs.explained(None)
            )),
        }
    }
}

impl FromStr for ResponseRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a range such as 0.25..0.3, ..0.3 or CLASS=0.25..0.3";
        let (output, ends) = match text.rsplit_once('=') {
            Some((output, ends)) => (Some(Name::typed(output)), ends),
            None => (None, text),
        };
        let end = |text: &str| match text.trim() {
            "" => Ok(None),
            number => number.parse().map(Some).map_err(|_| EXPECTED),
        };
        let (from, below) = ends.split_once("..").ok_or(EXPECTED)?;
        Ok(Self { from: end(from)?, below: end(below)?, output })
    }
}

impl fmt::Display for ResponseRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a response")?;
        if let Some(output) = &self.output {
            write!(f, " for {output}")?;
        }
        match (self.from, self.below) {
            (Some(from), Some(below)) => write!(f, " of at least {from} and below {below}"),
            (Some(from), None) => write!(f, " of at least {from}"),
            (None, Some(below)) => write!(f, " below {below}"),
            (None, None) => Ok(()),
        }
    }
}
