//! Counts and names as the report's sentences have them.

use treeshap_core::{Scale, Unit};
use treeshap_plot::thousands;

use super::Findings;

/// Such as `1,200 rows`.
pub(super) fn rows(count: usize) -> String {
    if count == 1 { "1 row".into() } else { format!("{} rows", thousands(count)) }
}

/// A share, which is 0% or 100% only if it is exactly that.
pub(super) fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.001 {
        "under 0.1%".into()
    } else if share < 1.0 && share > 0.999 {
        "over 99.9%".into()
    } else {
        format!("{:.1}%", 100.0 * share)
    }
}

/// Such as `120 (24.0%)`.
pub(super) fn count_and_share(count: usize, whole: usize) -> String {
    format!("{} ({})", thousands(count), percent(count as f64 / whole as f64))
}

pub(super) fn quoted(name: &str) -> String {
    format!("“{name}”")
}

impl Findings<'_> {
    /// What the model gives for a row, to follow "the".
    pub(super) fn response_noun(&self) -> &'static str {
        let is_probability = self.scope.legend.response_unit == Unit::Probability;
        if is_probability { "probability" } else { "prediction" }
    }

    /// What the contributions add up to, to follow "the".
    pub(super) fn explained_noun(&self) -> &'static str {
        let legend = &self.scope.legend;
        if legend.scale == Scale::Loss {
            "error"
        } else if legend.is_linked() {
            "score"
        } else {
            self.response_noun()
        }
    }

    /// Such as ` for the class "setosa"`, if the report has several outputs.
    pub(super) fn for_output(&self, output: usize) -> String {
        if self.scope.shown.len() == 1 {
            return String::new();
        }
        format!(" for {}", self.scope.outputs.explained(Some(output)))
    }
}
