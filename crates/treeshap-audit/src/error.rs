//! What can go wrong.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model, the background or the rows were refused.
    #[error(transparent)]
    Core(#[from] treeshap_core::Error),
    /// The choices do not fit each other or the model.
    #[error("{0}")]
    Choice(String),
    /// A pinned explainer is not as it was written.
    #[error("this pinned explainer is damaged or was edited: {0}")]
    DamagedPin(String),
    /// A pinned explainer comes from a later release.
    #[error(
        "this pinned explainer is in format version {0}, and this release reads version {v}; upgrade treeshap",
        v = crate::PIN_VERSION
    )]
    PinVersion(u32),
}

impl Error {
    /// Counts rows from `first_row`, for a batch that is part of a larger table.
    pub fn counted_from(self, first_row: usize) -> Self {
        if let Self::Core(error) = self { error.counted_from(first_row).into() } else { self }
    }

    pub(crate) fn choice(problem: impl ToString) -> Self {
        Self::Choice(problem.to_string())
    }
}
