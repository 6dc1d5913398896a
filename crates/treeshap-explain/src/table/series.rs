//! One column of a table.

use treeshap_core::ndarray::{Array1, ArrayView1, CowArray, Ix1};

use super::Cell;

/// One column of a table. Anything that makes a list of [`Cell`]s makes one, and so does an array.
#[derive(Debug, Clone)]
pub enum Series<'a> {
    /// Numbers in double precision.
    Numbers(CowArray<'a, f64, Ix1>),
    /// Numbers in single precision.
    Singles(CowArray<'a, f32, Ix1>),
    /// Whole numbers.
    Integers(CowArray<'a, i64, Ix1>),
    /// Cells of any types.
    Cells(Vec<Cell<'a>>),
    /// Positions in a list of distinct cells.
    Coded {
        /// The position of each row's cell.
        codes: Vec<u32>,
        /// The cells.
        values: Vec<Cell<'a>>,
        /// What the list means.
        dictionary: Dictionary,
    },
}

/// What the list of a [`Series::Coded`] means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dictionary {
    /// It only saves space.
    Incidental,
    /// The column has a category type, but the order of the list means nothing.
    Category,
    /// The column has a category type, and the positions are its own codes.
    CategoryWithCodes,
}

impl Series<'_> {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Singles(numbers) => numbers.len(),
            Self::Integers(integers) => integers.len(),
            Self::Cells(cells) => cells.len(),
            Self::Coded { codes, .. } => codes.len(),
        }
    }

    /// One row's cell. A code past the end of its list is null.
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(numbers) => numbers[row].into(),
            Self::Singles(numbers) => f64::from(numbers[row]).into(),
            Self::Integers(integers) => integers[row].into(),
            Self::Cells(cells) => cells[row].borrowed(),
            Self::Coded { codes, values, .. } => {
                values.get(codes[row] as usize).map_or(Cell::Null, Cell::borrowed)
            }
        }
    }

    /// One row's cell as a key or an id, where a single-precision 0.1 is the decimal 0.1.
    pub(crate) fn identity(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Singles(numbers) => {
                Cell::Number(numbers[row].to_string().parse().unwrap_or(f64::NAN))
            }
            _ => self.cell(row),
        }
    }

    /// The cells that are not held as bare numbers. Those of a coded column may be in no row.
    pub(crate) fn listed_cells(&self) -> &[Cell<'_>] {
        match self {
            Self::Cells(cells) | Self::Coded { values: cells, .. } => cells,
            _ => &[],
        }
    }

    /// Whether the column has a category type.
    pub(crate) fn is_category(&self) -> bool {
        matches!(self, Self::Coded { dictionary, .. } if *dictionary != Dictionary::Incidental)
    }

    /// The same, borrowing its cells.
    pub fn borrowed(&self) -> Series<'_> {
        let cells = || self.listed_cells().iter().map(Cell::borrowed).collect();
        match self {
            Self::Numbers(numbers) => Series::Numbers(numbers.view().into()),
            Self::Singles(numbers) => Series::Singles(numbers.view().into()),
            Self::Integers(integers) => Series::Integers(integers.view().into()),
            Self::Cells(_) => Series::Cells(cells()),
            Self::Coded { codes, dictionary, .. } => {
                Series::Coded { codes: codes.clone(), values: cells(), dictionary: *dictionary }
            }
        }
    }
}

impl<'a, T: Into<Cell<'a>>> From<Vec<T>> for Series<'a> {
    fn from(cells: Vec<T>) -> Self {
        Self::Cells(cells.into_iter().map(Into::into).collect())
    }
}

impl<'a, T: Into<Cell<'a>>, const N: usize> From<[T; N]> for Series<'a> {
    fn from(cells: [T; N]) -> Self {
        Vec::from(cells).into()
    }
}

impl<'a> From<ArrayView1<'a, f64>> for Series<'a> {
    fn from(numbers: ArrayView1<'a, f64>) -> Self {
        Self::Numbers(numbers.into())
    }
}

impl From<Array1<f64>> for Series<'_> {
    fn from(numbers: Array1<f64>) -> Self {
        Self::Numbers(numbers.into())
    }
}
