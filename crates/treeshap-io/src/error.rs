//! Why a file did not load.

use treeshap_core::ModelError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file did not load. Trees and nodes count from 0, lines from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The content is no known kind of model.
    #[error(
        "this is not a model file that can be read: expected XGBoost JSON, UBJSON or legacy binary, \
         LightGBM text, CatBoost JSON or .cbm, ONNX, a scikit-learn export or shap's tree dictionary as JSON"
    )]
    UnknownFormat,
    /// The model is recognised but cannot be explained exactly.
    #[error("{what}; {way_out}")]
    Refused {
        /// What the file is, and why that will not do.
        what: String,
        /// What to do instead.
        way_out: &'static str,
    },
    /// XGBoost's objective, quoted here, is unknown, and so the model needs
    /// [`LoadOptions::base_margin`](crate::LoadOptions::base_margin).
    #[error(
        "the objective {0} is unknown, and so is what it does to the base score; supply the base \
         margin, the raw prediction that the trees add to"
    )]
    UnknownObjective(String),
    /// The file breaks its format's rules.
    #[error("{place}: {cause}")]
    Damaged {
        /// The line, tree or field.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// The file describes a model that is not sound.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// A [`LoadOptions`](crate::LoadOptions) field does not fit the model.
    #[error("{0}")]
    Option(String),
    /// The file, or what it decompresses to, is over a limit.
    #[error("the model is larger than the limit of {} MiB; if it is gzipped, decompress it first", limit >> 20)]
    TooLarge {
        /// The limit in bytes.
        limit: u64,
    },
}

impl Error {
    pub(crate) fn refused(what: impl Into<String>, way_out: &'static str) -> Self {
        Self::Refused { what: what.into(), way_out }
    }

    pub(crate) fn damaged(place: impl Into<String>, cause: impl ToString) -> Self {
        Self::Damaged { place: place.into(), cause: cause.to_string() }
    }

    /// The same, of a part of the file.
    pub(crate) fn within(self, part: &str) -> Self {
        match self {
            Self::Damaged { place, cause } => Self::damaged(format!("{part}, {place}"), cause),
            Self::Model(_) | Self::UnknownFormat => Self::damaged(part, self),
            other => other,
        }
    }

    pub(crate) fn in_tree(tree: usize, cause: impl ToString) -> Self {
        Self::damaged(format!("tree {tree}"), cause)
    }

    pub(crate) fn in_node(tree: usize, node: usize, cause: impl ToString) -> Self {
        Self::damaged(format!("tree {tree}, node {node}"), cause)
    }
}

/// The start of some text from a file, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
