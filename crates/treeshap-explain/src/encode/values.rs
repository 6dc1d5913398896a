//! The model's numbers for some rows, dense or sparse.

use std::ops::Range;
use std::sync::Arc;

use treeshap_core::ndarray::{ArcArray2, Array2, Axis, CowArray, Ix2, s};
use treeshap_core::{Ensemble, Input, Rows, try_zeros};

use crate::{Error, Result};

/// A matrix in compressed sparse rows. An entry that it leaves out is missing or zero, as the
/// model's library has it.
#[derive(Debug, Clone)]
pub struct Sparse {
    width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    entries: Vec<f64>,
    /// Whether absent entries are known to mean missing values, whatever the library.
    lists_all_but_missing: bool,
}

impl Sparse {
    /// Row `i` has the `entries` and their `columns` from `starts[i]` up to `starts[i + 1]`. A row
    /// may have each column once.
    pub fn new(
        width: usize,
        starts: Vec<usize>,
        columns: Vec<u32>,
        entries: Vec<f64>,
    ) -> Result<Self> {
        let is_sound = starts.is_sorted()
            && starts.last() == Some(&entries.len())
            && columns.len() == entries.len()
            && columns.iter().all(|&column| (column as usize) < width);
        if !is_sound {
            return Err(Error::rows("the parts of the sparse matrix do not fit together"));
        }
        Ok(Self { width, starts, columns, entries, lists_all_but_missing: false })
    }

    /// The same, where every absent entry is a missing value, as in XGBoost's `DMatrix`.
    pub fn with_absent_missing(self) -> Self {
        Self { lists_all_but_missing: true, ..self }
    }

    fn n_rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        (self.starts[row]..self.starts[row + 1])
            .map(|at| (self.columns[at] as usize, self.entries[at]))
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Values {
    Dense(ArcArray2<f64>),
    /// With the value of an absent entry.
    Sparse(Arc<Sparse>, f64),
}

impl Values {
    pub fn of_sparse(matrix: Sparse, model: &Ensemble) -> Self {
        let is_missing = matrix.lists_all_but_missing || model.schema().rules.absent_is_missing;
        Self::Sparse(Arc::new(matrix), if is_missing { f64::NAN } else { 0.0 })
    }

    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Dense(rows) => rows.dim(),
            Self::Sparse(matrix, _) => (matrix.n_rows(), matrix.width),
        }
    }

    pub fn get(&self, row: usize, input: Input) -> f64 {
        match self {
            Self::Dense(rows) => rows[[row, input.0]],
            Self::Sparse(matrix, absent) => matrix
                .row(row)
                .find(|&(column, _)| column == input.0)
                .map_or(*absent, |entry| entry.1),
        }
    }

    /// Some consecutive rows, which are copied only if they are sparse.
    pub fn dense(&self, rows: Range<usize>) -> treeshap_core::Result<CowArray<'_, f64, Ix2>> {
        Ok(match self {
            Self::Dense(all) => all.slice(s![rows, ..]).into(),
            Self::Sparse(..) => self.select(&rows.collect::<Vec<_>>())?.into(),
        })
    }

    pub fn select(&self, rows: &[usize]) -> treeshap_core::Result<Array2<f64>> {
        let (matrix, absent) = match self {
            Self::Dense(all) => return Ok(all.select(Axis(0), rows)),
            Self::Sparse(matrix, absent) => (matrix, *absent),
        };
        let mut dense = try_zeros((rows.len(), matrix.width))?;
        dense.fill(absent);
        for (at, &row) in rows.iter().enumerate() {
            for (column, entry) in matrix.row(row) {
                dense[[at, column]] = entry;
            }
        }
        Ok(dense)
    }

    /// The matrix, if it is sparse and the model would read a zero that it leaves out as missing.
    fn where_absent_differs(&self, model: &Ensemble) -> Option<&Sparse> {
        let Self::Sparse(matrix, _) = self else { return None };
        let rules = model.schema().rules;
        let differs = rules.absent_is_missing && rules.missing_marker != Some(0.0);
        (differs && !matrix.lists_all_but_missing).then_some(matrix)
    }

    /// Whether it leaves out entries that may have been zeros, which the model then reads as missing.
    pub fn loses_zeros(&self, model: &Ensemble) -> bool {
        self.where_absent_differs(model).is_some_and(|it| it.entries.len() < it.n_rows() * it.width)
    }

    /// Whether a zero that was put into it would be left out, and then read as missing.
    pub fn would_lose_zeros(&self, model: &Ensemble) -> bool {
        self.where_absent_differs(model).is_some_and(|matrix| !matrix.entries.contains(&0.0))
    }

    pub fn with_zero_for_missing(self) -> Self {
        match self {
            Self::Sparse(matrix, _) => Self::Sparse(matrix, 0.0),
            Self::Dense(rows) => {
                Self::Dense(rows.mapv_into(|it| if it.is_nan() { 0.0 } else { it }))
            }
        }
    }

    /// Whether it is dense and has a zero that the model looks at.
    pub fn holds_zeros(&self, model: &Ensemble) -> bool {
        matches!(self, Self::Dense(rows) if holds_zeros(rows.view().into(), model))
    }
}

/// Whether the rows have a zero in an input that the model tests.
pub(crate) fn holds_zeros(rows: Rows<'_>, model: &Ensemble) -> bool {
    let mut inputs =
        model.columns().iter().map(|column| column.input().0).filter(|&at| at < rows.dim().1);
    inputs.any(|input| match rows {
        Rows::F32(rows) => rows.column(input).iter().any(|&value| value == 0.0),
        Rows::F64(rows) => rows.column(input).iter().any(|&value| value == 0.0),
    })
}
