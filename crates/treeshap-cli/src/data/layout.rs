//! Which of a file's columns hold the features, and which the extras that options name.

use anyhow::{Context, Result, bail};
use treeshap_core::{ColumnError, Schema, find_columns};

use super::Filter;

/// Columns to read beside the features.
#[derive(Debug, Clone, Default)]
pub struct Extras {
    /// Carried through to the output.
    pub ids: Vec<String>,
    /// Read as numbers, such as weights or labels.
    pub numbers: Vec<String>,
    /// The labels that the first of `numbers` holds in place of their positions.
    pub classes: Option<Vec<String>>,
    /// Columns of a companion file, which are not features if this one has them too.
    pub ignored: Vec<String>,
    /// Lists of columns, each of which makes a key for every row.
    pub keys: Vec<Vec<String>>,
    /// Picks the rows to keep.
    pub filter: Filter,
}

impl Extras {
    /// The columns of the keys and then of the filter, which may be features as well.
    pub fn consulted(&self) -> Vec<String> {
        self.keys
            .iter()
            .flatten()
            .chain(self.filter.0.iter().map(|condition| &condition.column))
            .cloned()
            .collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Header {
    /// Without a header row, the columns' numbers from 1.
    pub names: Vec<String>,
    pub is_present: bool,
    /// The columns that the file types as integers.
    pub integers: Vec<usize>,
}

impl Header {
    pub fn named(names: Vec<String>) -> Self {
        Self { names, is_present: true, integers: Vec::new() }
    }

    pub fn numbered(width: usize) -> Self {
        Self { names: (1..=width).map(|column| column.to_string()).collect(), ..Self::default() }
    }
}

/// The file's column for each feature, id and number.
#[derive(Debug, Clone)]
pub struct Layout {
    pub features: Vec<usize>,
    pub ids: Vec<usize>,
    pub numbers: Vec<usize>,
    pub consulted: Vec<usize>,
    /// Columns that were passed over although the model goes by position.
    pub nameless: Vec<usize>,
}

impl Layout {
    pub fn new(schema: &Schema, header: &Header, extras: &Extras) -> Result<Self> {
        let names = &header.names;
        let find = |wanted: &[String]| {
            wanted
                .iter()
                .map(|name| Ok(find_columns(std::slice::from_ref(name), names)?[0]))
                .collect::<Result<Vec<_>>>()
        };
        let (ids, numbers, consulted) =
            (find(&extras.ids)?, find(&extras.numbers)?, find(&extras.consulted())?);
        if schema.names.is_some() && header.is_present {
            return Ok(Self {
                features: schema.match_columns(names)?,
                ids,
                numbers,
                consulted,
                nameless: Vec::new(),
            });
        }

        let ignored: Vec<usize> = extras
            .ignored
            .chunks(1)
            .filter(|_| header.is_present)
            .flat_map(|name| find(name).unwrap_or_default())
            .collect();
        let is_extra = |column: &usize| {
            [&ids, &numbers, &ignored].iter().any(|extras| extras.contains(column))
        };
        let (nameless, mut features): (Vec<usize>, Vec<usize>) = (0..names.len())
            .filter(|column| !is_extra(column))
            .partition(|&column| is_nameless(&names[column]));
        if !schema.width.admits(features.len()) {
            features.retain(|column| !consulted.contains(column));
        }
        if !schema.width.admits(features.len()) {
            let (expected, found) = (schema.width, features.len());
            if schema.names.is_some() {
                bail!(
                    "without a header, columns go by position: the model takes {expected}, but there are {found}"
                );
            }
            let hint = if found > expected.least() {
                "name the other columns with --id, or remove them"
            } else {
                "too few columns"
            };
            return Err(ColumnError::Count { expected, found }).context(hint);
        }
        Ok(Self { features, ids, numbers, consulted, nameless })
    }
}

/// How pandas and spreadsheets head a row index or a trailing separator.
fn is_nameless(name: &str) -> bool {
    matches!(name.trim(), "" | "Unnamed: 0" | "__index_level_0__")
}
