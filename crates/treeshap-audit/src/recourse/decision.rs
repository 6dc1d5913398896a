//! A cutoff on a response.

use treeshap_core::{Ensemble, Task};

use crate::{Error, Result};

/// The decision `response >= cutoff`, on one output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decision {
    output: usize,
    cutoff: f64,
}

impl Decision {
    /// Fails unless `cutoff` is a number that the output's response could be.
    pub fn new(model: &Ensemble, output: usize, cutoff: f64) -> Result<Self> {
        if output >= model.n_outputs() {
            return Err(Error::NoSuchOutput { output, n_outputs: model.n_outputs() });
        }
        let range = model.task().response_range(output);
        if !cutoff.is_finite() || cutoff < range[0] || cutoff > range[1] {
            return Err(Error::Cutoff { cutoff, range });
        }
        Ok(Self { output, cutoff })
    }

    /// The output.
    pub fn output(self) -> usize {
        self.output
    }

    /// The cutoff.
    pub fn cutoff(self) -> f64 {
        self.cutoff
    }

    /// The least response that counts as at the cutoff.
    pub(super) fn boundary(self) -> f64 {
        self.cutoff - Task::CUTOFF_TOLERANCE * self.cutoff.abs()
    }

    /// Whether a response is at or above the cutoff, to within [`Task::CUTOFF_TOLERANCE`].
    pub fn is_high(self, response: f64) -> bool {
        response >= self.boundary()
    }
}
