//! Users' tables, whatever holds them: columns of typed [`Cell`]s under a [`Header`].

mod cell;
pub(crate) mod decimals;
mod filter;
mod frame;
pub(crate) mod names;
mod series;
mod spelling;

pub use self::cell::{Cell, DecimalMark, Dialect};
pub use self::filter::Filter;
pub use self::frame::{Entry, Frame};
pub use self::series::{Dictionary, Series};
pub(crate) use self::spelling::{Spellings, plain_number, plain_time, truth_word};
use crate::{Result, RowPlace};

/// Columns that are fetched only if they are needed. [`Frame`] is the ready-made one.
pub trait Table {
    /// The columns' names.
    fn header(&self) -> &Header;

    /// The number of rows.
    fn n_rows(&self) -> usize;

    /// One column, with a cell for each row.
    fn series(&self, column: usize) -> Result<Series<'_>>;

    /// Where a row is, for messages.
    fn locate(&self, row: usize) -> RowPlace {
        RowPlace::Row(row)
    }

    /// How its [`Cell::Written`] cells are written.
    fn dialect(&self) -> Dialect {
        Dialect::default()
    }
}

/// The names of a table's columns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Header {
    /// A name for each column. Without any, they are the columns' numbers from 1.
    pub names: Vec<String>,
    /// What the names are.
    pub naming: Naming,
    /// Other spellings of all the names, or none. Libraries join the levels of a name differently.
    pub aliases: Vec<String>,
    /// The columns that the table types as integers.
    pub integers: Vec<usize>,
    /// Whether the cells are [written](Cell::Written), as in CSV, and have no types.
    pub is_written: bool,
}

/// What a [`Header`]'s names are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    /// Names.
    #[default]
    Names,
    /// Names whose order is not the user's, as the keys of a JSON value are.
    Keys,
    /// The numbers from 0, in any order, that pandas gives to columns without names.
    Numbers,
    /// The table has none, and its columns go by position.
    Absent,
}

impl Header {
    /// A header with these names.
    pub fn named(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    /// The header of a table that has none.
    pub fn absent(width: usize) -> Self {
        let names = (1..=width).map(|column| column.to_string()).collect();
        Self { names, naming: Naming::Absent, ..Self::default() }
    }
}
