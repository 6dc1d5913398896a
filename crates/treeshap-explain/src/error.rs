//! What can go wrong: its kind, its place, its cause and the ways out.

use std::fmt;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused.
#[derive(Debug, Clone, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq)]
struct Details {
    kind: ErrorKind,
    place: Place,
    cause: String,
    remedies: Vec<Remedy>,
}

/// What an [`Error`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io(std::io::ErrorKind),
    /// The model or the pin is damaged, or cannot be explained exactly.
    Model,
    /// The choices contradict each other, whatever the files hold.
    Usage,
    /// A choice does not fit the model.
    Choice,
    /// A data file is damaged or ambiguous.
    File,
    /// A table's columns do not give the model's features.
    Columns,
    /// A cell cannot be read.
    Cell,
    /// The rows do not fit the background, or each other.
    Rows,
    /// The result would not fit in memory.
    TooLarge,
    /// A [`Monitor`](crate::Monitor) stopped the call.
    Stopped,
    /// The values do not add up to the prediction, which is a fault of ours.
    NotAdditive,
}

/// Where an [`Error`] is, as far as that is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// The file, or the choice.
    pub source: Option<String>,
    /// The row.
    pub row: Option<RowPlace>,
    /// The column's name.
    pub column: Option<String>,
}

/// Where a row is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowPlace {
    /// Among a table's data rows, from 0.
    Row(usize),
    /// In a text file, from 1.
    Line(u64),
}

/// A choice that gets past an [`Error`]. Each front end has its own way to spell it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is documented by its advice")]
pub enum Remedy {
    Adverse,
    Background,
    BaseMargin,
    Categories,
    Codes,
    Cost,
    Cutoff,
    DecimalComma,
    DecimalPoint,
    EmptyRows,
    FeatureNames,
    Grid,
    Groups,
    Header,
    Ignore,
    InteractionMeans,
    Known,
    LabelColumns,
    Labels,
    NoTotals,
    Match,
    MatchInstead,
    NoHeader,
    Offsets,
    Output,
    ProbabilityScale,
    References,
    Rescale,
    ResponseScale,
    Separator,
    Sparse,
    Top,
    TreeIg,
}

impl Remedy {
    /// What to do, in words that suit any front end.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Adverse => "say whether a high or a low one is",
            Self::Background => "give rows to compare with",
            Self::BaseMargin => "supply the base margin, the raw prediction that the trees add to",
            Self::Categories => "give the labels in the order of their codes",
            Self::Codes => "if the cells hold category codes, say so",
            Self::Cost => "give its cost",
            Self::Cutoff => "give the response from which the decision changes",
            Self::DecimalComma => "if the file has decimal commas, say so",
            Self::DecimalPoint => "if the file has decimal points, say so",
            Self::EmptyRows | Self::Header => "say which",
            Self::FeatureNames => "name the features",
            Self::Grid => "set the feature to fewer values",
            Self::Groups => "put features in groups",
            Self::Ignore => "name the columns that are not features",
            Self::InteractionMeans => "ask for their mean over the rows",
            Self::Known => "pick one subset",
            Self::LabelColumns => "name the columns that were categories in training",
            Self::Labels => "give the true labels",
            Self::NoTotals => "remove it or, if it is data, say so",
            Self::Match => "put them in one order, or match them by that column",
            Self::MatchInstead => "match each with its own by a key",
            Self::NoHeader => "to take the columns by position, say so",
            Self::Offsets => "give each row's offset",
            Self::Output => "pick one output",
            Self::ProbabilityScale => "explain the probability scale, against a background",
            Self::References => "give a reference for each row",
            Self::Rescale => "ask for shap's rescaling",
            Self::ResponseScale => "explain the response",
            Self::Separator => "check the separator, or give it",
            Self::Sparse => "if that means a missing value, say so",
            Self::Top => "show fewer features",
            Self::TreeIg => "use TreeIG",
        }
    }
}

impl Error {
    /// An error without a place or a remedy yet.
    pub fn new(kind: ErrorKind, cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Details { kind, place: Place::default(), cause, remedies: Vec::new() }))
    }

    pub(crate) fn usage(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub(crate) fn choice(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Choice, cause)
    }

    pub(crate) fn file(cause: impl ToString) -> Self {
        Self::new(ErrorKind::File, cause)
    }

    pub(crate) fn columns(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Columns, cause)
    }

    pub(crate) fn rows(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Rows, cause)
    }

    /// The same with one more way out.
    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedies.push(remedy);
        self
    }

    /// The same in a file or a choice, unless it already names one.
    pub fn within(mut self, source: impl ToString) -> Self {
        self.0.place.source.get_or_insert_with(|| source.to_string());
        self
    }

    /// The same in one cell.
    pub fn at_cell(mut self, row: RowPlace, column: &str) -> Self {
        self.0.place.row = Some(row);
        self.0.place.column = Some(column.into());
        self
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where it is.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// The choices that get past it.
    pub fn remedies(&self) -> &[Remedy] {
        &self.0.remedies
    }

    /// The message, with each remedy as `option` spells it. One that it cannot spell is left out.
    pub fn message(&self, option: impl Fn(Remedy) -> Option<&'static str>) -> String {
        let spell = |&remedy: &Remedy| Some(format!("{} ({})", remedy.advice(), option(remedy)?));
        self.with_advice(self.remedies().iter().filter_map(spell).collect())
    }

    fn with_advice(&self, advice: Vec<String>) -> String {
        let Place { source, row, column } = self.place();
        let mut cell = Vec::new();
        cell.extend(row.map(|row| row.to_string()));
        cell.extend(column.as_ref().map(|column| format!("column {column:?}")));

        let mut parts: Vec<String> = source.iter().cloned().collect();
        if !cell.is_empty() {
            parts.push(cell.join(", "));
        }
        parts.push(self.0.cause.clone());
        let text = parts.join(": ");
        if advice.is_empty() { text } else { format!("{text}; {}", advice.join(", or ")) }
    }
}

impl fmt::Display for RowPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row) => write!(f, "row {row}"),
            Self::Line(line) => write!(f, "line {line}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = self.remedies().iter().map(|remedy| remedy.advice().into()).collect();
        f.write_str(&self.with_advice(advice))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error)
    }
}

impl From<treeshap_core::NameError> for Error {
    fn from(error: treeshap_core::NameError) -> Self {
        Self::choice(error)
    }
}

impl From<treeshap_core::ModelError> for Error {
    fn from(error: treeshap_core::ModelError) -> Self {
        Self::choice(error)
    }
}

impl From<treeshap_core::Error> for Error {
    fn from(error: treeshap_core::Error) -> Self {
        use treeshap_core::Error::*;
        let kind = match &error {
            TooManyToEnumerate { players, limit, unit } => {
                let cause = format!(
                    "exact SHAP values of the {unit} need every coalition of {players} players, and \
                     the limit is {limit}"
                );
                let remedies = [Remedy::Groups, Remedy::TreeIg, Remedy::Rescale];
                return remedies.into_iter().fold(Self::choice(cause), Self::with_remedy);
            }
            MissingCover { tree } => {
                let cause = format!(
                    "tree {tree} has no sample counts (covers), which path-dependent SHAP needs \
                     unless it is given rows to count them from"
                );
                return Self::choice(cause).with_remedy(Remedy::Background);
            }
            CombinationsNeedRows { what } => {
                let cause = format!(
                    "this model splits on combinations of features, for which its covers define no {what}"
                );
                return Self::choice(cause).with_remedy(Remedy::Background);
            }
            NoRawScale(treeshap_core::Unit::Probability) => {
                return Self::choice(error).with_remedy(Remedy::ProbabilityScale);
            }
            NoRawScale(_) => return Self::choice(error).with_remedy(Remedy::ResponseScale),
            Stopped => ErrorKind::Stopped,
            TooLarge { .. } => ErrorKind::TooLarge,
            Model(_) => ErrorKind::Model,
            Width { .. } => ErrorKind::Columns,
            MissingValue { .. } | RefusedValue { .. } | BadOffset { .. } => ErrorKind::Cell,
            BadLabel { .. } | BadWeight { .. } => ErrorKind::Cell,
            NoMatch { .. } | Count { .. } | EmptyBackground | ZeroWeights => ErrorKind::Rows,
            _ => ErrorKind::Choice,
        };
        Self::new(kind, error)
    }
}

impl From<treeshap_audit::Error> for Error {
    fn from(error: treeshap_audit::Error) -> Self {
        use treeshap_audit::Error::*;
        match error {
            Core(error) => error.into(),
            NoCoalitions | NothingToResample | Sweep(_) => Self::usage(error),
            GridTooLarge { .. } => Self::new(ErrorKind::TooLarge, error).with_remedy(Remedy::Grid),
            _ => Self::choice(error),
        }
    }
}

impl From<treeshap_io::Error> for Error {
    fn from(error: treeshap_io::Error) -> Self {
        match error {
            treeshap_io::Error::Io(error) => error.into(),
            treeshap_io::Error::Option(cause) => Self::choice(cause),
            treeshap_io::Error::UnknownObjective(objective) => {
                let cause = format!(
                    "the objective {objective} is unknown, and so is what it does to the base score"
                );
                Self::new(ErrorKind::Model, cause).with_remedy(Remedy::BaseMargin)
            }
            error => Self::new(ErrorKind::Model, error),
        }
    }
}

impl From<treeshap_plot::Error> for Error {
    fn from(error: treeshap_plot::Error) -> Self {
        match error {
            treeshap_plot::Error::TooLarge { .. } => Self::choice(error).with_remedy(Remedy::Top),
            _ => Self::choice(error),
        }
    }
}
