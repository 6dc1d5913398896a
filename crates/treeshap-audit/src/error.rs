//! What can go wrong.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Core(#[from] treeshap_core::Error),
    #[error("paths are followed only by TreeIG, from baselines that are not matched")]
    NoPaths,
    #[error("TreeIG has no coalitions; its work is shown by a trace")]
    NoCoalitions,
    #[error(
        "interactions are defined for path-dependent and interventional SHAP values of the raw \
         output, with a background that is not matched"
    )]
    NoInteractions,
    #[error("rescaled values are not Shapley values; verify the raw values that they come from")]
    NotVerifiable,
    #[error("a bootstrap resamples a background, whose rows must not be paired")]
    NothingToResample,
    #[error("only explanations with the same rows, features, outputs and unit can be compared")]
    NotComparable,
    #[error("there is no output {output}: the model has {n_outputs}")]
    NoSuchOutput { output: usize, n_outputs: usize },
    #[error("the cutoff is {cutoff}, but {}", describe_range(*range))]
    Cutoff { cutoff: f64, range: [f64; 2] },
    #[error("{feature:?}: {fault}")]
    Action { feature: String, fault: &'static str },
    #[error("{0}")]
    Sweep(&'static str),
    #[error("the curve would have {found} numbers, and the limit is {}", crate::MOST_CURVE_NUMBERS)]
    GridTooLarge { found: usize },
}

fn describe_range(range: [f64; 2]) -> String {
    match range {
        [0.0, 1.0] => "the response runs from 0 to 1; write 30% as 0.3".into(),
        [f64::NEG_INFINITY, _] => "it must be a finite number".into(),
        [least, f64::INFINITY] => format!("it must be finite, and no response is below {least}"),
        [least, greatest] => format!("the response runs from {least} to {greatest}"),
    }
}
