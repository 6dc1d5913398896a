//! What a row is compared with.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::{Error, Result, Rows};

/// The rows that stand in for unknown features. All of them are used, never a sample.
///
/// Cloning is cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct Background(Option<Arc<WeightedRows>>);

#[derive(Debug, PartialEq)]
struct WeightedRows {
    rows: Array2<f64>,
    weights: Vec<f64>,
    /// The weights before they were scaled, if the caller gave any.
    given: Option<Vec<f64>>,
}

impl Background {
    /// A table whose rows count equally.
    pub fn new<'a>(rows: impl Into<Rows<'a>>) -> Result<Self> {
        Self::from_rows(rows.into(), None)
    }

    /// A table with a weight for each row. Weights are scaled to sum to 1.
    pub fn weighted<'a>(rows: impl Into<Rows<'a>>, weights: &[f64]) -> Result<Self> {
        Self::from_rows(rows.into(), Some(weights.to_vec()))
    }

    /// One row.
    pub fn row(row: &[f64]) -> Self {
        let rows = ArrayView1::from(row).insert_axis(Axis(0)).to_owned();
        Self(Some(Arc::new(WeightedRows { rows, weights: vec![1.0], given: None })))
    }

    /// Each row has a reference of its own, which comes with it in [`Batch::paired`](crate::Batch::paired).
    pub fn paired() -> Self {
        Self(None)
    }

    /// Without `given` weights the rows count equally.
    fn from_rows(rows: Rows<'_>, given: Option<Vec<f64>>) -> Result<Self> {
        let n_rows = rows.dim().0;
        if n_rows == 0 {
            return Err(Error::EmptyBackground);
        }
        let weights = given.clone().unwrap_or_else(|| vec![1.0; n_rows]);
        if weights.len() != n_rows {
            return Err(Error::Count { what: "weights", rows: n_rows, found: weights.len() });
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..=f64::MAX).contains(weight)) {
            return Err(Error::BadWeight { row, weight: weights[row] });
        }
        // Dividing by the largest first keeps the total finite.
        let largest = weights.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Error::ZeroWeights);
        }
        let total = crate::sum::accurate_sum(weights.iter().map(|weight| weight / largest));
        let weights = weights.iter().map(|weight| weight / largest / total).collect();
        Ok(Self(Some(Arc::new(WeightedRows { rows: rows.to_f64(), weights, given }))))
    }

    /// These rows of the table, with their weights. A row may be listed more than once.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let table = self.0.as_ref().ok_or(Error::EmptyBackground)?;
        let given = table.given.as_ref().map(|given| rows.iter().map(|&row| given[row]).collect());
        Self::from_rows(table.rows.select(Axis(0), rows).view().into(), given)
    }

    /// The weights as they were passed to [`Background::weighted`].
    pub fn given_weights(&self) -> Option<&[f64]> {
        self.0.as_ref()?.given.as_deref()
    }

    /// The rows and their weights, which sum to 1; `None` if references are paired.
    pub fn table(&self) -> Option<(ArrayView2<'_, f64>, &[f64])> {
        self.0.as_ref().map(|table| (table.rows.view(), &table.weights[..]))
    }

    /// What kind of background this is.
    pub fn reference(&self) -> Reference {
        match &self.0 {
            Some(table) => {
                Reference::Table { rows: table.weights.len(), weighted: table.given.is_some() }
            }
            None => Reference::Paired,
        }
    }
}

/// What the rows of an [`Explanation`](crate::Explanation) were compared with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Reference {
    /// The training data, as the trees' covers record it.
    Covers,
    /// The covers, with something more to be said of them.
    OtherCovers {
        /// The number of rows that they were counted from, unless they are the training data's.
        counted_rows: Option<usize>,
        /// Whether the value of a combination of features is divided among them by CatBoost's rule.
        divides_combinations: bool,
    },
    /// One background for all rows.
    Table {
        /// Its number of rows.
        rows: usize,
        /// Whether they were given weights.
        weighted: bool,
    },
    /// Each row's own reference.
    Paired,
    /// The background rows that have each row's key.
    Matched,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Covers => f.write_str("the training data"),
            Self::OtherCovers { counted_rows, divides_combinations } => {
                match counted_rows {
                    Some(rows) => write!(f, "covers counted from {rows} rows")?,
                    None => Self::Covers.fmt(f)?,
                }
                if *divides_combinations {
                    f.write_str(", with combinations divided by CatBoost's rule")?;
                }
                Ok(())
            }
            Self::Table { rows: 1, .. } => f.write_str("one background row"),
            Self::Table { rows, weighted: false } => write!(f, "{rows} background rows"),
            Self::Table { rows, weighted: true } => write!(f, "{rows} weighted background rows"),
            Self::Paired => f.write_str("each row's own reference"),
            Self::Matched => f.write_str("the background rows that match each row"),
        }
    }
}
