//! Finds a model's features among a table's columns.

use std::collections::{HashMap, HashSet};

use super::{Schema, Width};

/// Why a table's columns do not give the model's features.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ColumnError {
    #[error(
        "no column is named {feature:?}{}",
        closest.as_ref().map_or(String::new(), |name| format!("; the closest is {name:?}"))
    )]
    Missing { feature: String, closest: Option<String> },
    #[error(
        "the model has no feature {name:?}{}",
        closest.as_ref().map_or(String::new(), |name| format!("; the closest is {name:?}"))
    )]
    NoSuchFeature { name: String, closest: Option<String> },
    #[error(
        "columns {} and {} both match {feature:?}; rename or remove one",
        columns[0] + 1,
        columns[1] + 1
    )]
    Ambiguous { feature: String, columns: [usize; 2] },
    #[error(
        "the model has no feature names, so it takes {expected} columns by position, but there are \
         {found}"
    )]
    Count { expected: Width, found: usize },
}

/// A name without the differences that people and LightGBM introduce: letter case, spaces around
/// it, and spaces or underscores inside it.
fn loosely(name: &str) -> String {
    name.trim().to_lowercase().replace(char::is_whitespace, "_")
}

/// The columns that may hold each name.
struct Index<'a> {
    exact: HashMap<&'a str, Vec<usize>>,
    loose: HashMap<String, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(names: &[String], header: &'a [impl AsRef<str>]) -> Self {
        let names: HashSet<&str> = names.iter().map(String::as_str).collect();
        let mut index = Self { exact: HashMap::new(), loose: HashMap::new() };
        for (column, title) in header.iter().map(AsRef::as_ref).enumerate() {
            // A column that spells one feature exactly is never a loose match for another.
            match [title, title.trim()].into_iter().find(|title| names.contains(title)) {
                Some(name) => index.exact.entry(name).or_default().push(column),
                None => index.loose.entry(loosely(title)).or_default().push(column),
            }
        }
        index
    }

    fn candidates(&self, name: &str) -> Vec<usize> {
        let found = self.exact.get(name).into_iter().chain(self.loose.get(&loosely(name)));
        let mut columns: Vec<usize> = found.flatten().copied().collect();
        columns.sort_unstable();
        columns
    }
}

impl Schema {
    /// The column that holds each feature. A model with names takes columns by name, whatever their
    /// order, letter case or spacing, and ignores the others. One without takes them by position.
    pub fn match_columns(&self, header: &[impl AsRef<str>]) -> Result<Vec<usize>, ColumnError> {
        let Some(names) = &self.names else {
            if !self.width.admits(header.len()) {
                return Err(ColumnError::Count { expected: self.width, found: header.len() });
            }
            return Ok((0..header.len()).collect());
        };
        find_columns(names, header)
    }

    /// The feature that a user means by a name, or by a position such as `3` or `f3`.
    pub fn find(&self, name: &str) -> Result<usize, ColumnError> {
        let names = self.names.as_deref().unwrap_or_default();
        let position = || name.trim().trim_start_matches('f').parse().ok();
        let exists =
            |&at: &usize| at < self.width.least() || self.width.admits(at.saturating_add(1));
        let exact = names.iter().position(|other| other == name);
        let loose = || find_columns(&[name.to_owned()], names).ok().map(|columns| columns[0]);
        exact.or_else(loose).or_else(|| position().filter(exists)).ok_or_else(|| {
            let closest = closest(name, names.iter().map(String::as_str));
            ColumnError::NoSuchFeature { name: name.into(), closest }
        })
    }

    /// How many of the model's feature names occur in `cells`, which tells a header from a title.
    pub fn count_names(&self, cells: &[impl AsRef<str>]) -> usize {
        let names = self.names.as_deref().unwrap_or_default();
        let index = Index::new(names, cells);
        names.iter().filter(|name| !index.candidates(name).is_empty()).count()
    }
}

/// The column of `header` with each of `names`, whatever its letter case or spacing.
pub fn find_columns(
    names: &[String],
    header: &[impl AsRef<str>],
) -> Result<Vec<usize>, ColumnError> {
    let index = Index::new(names, header);
    let find = |name: &String| match index.candidates(name)[..] {
        [column] => Ok(column),
        [first, second, ..] => {
            Err(ColumnError::Ambiguous { feature: name.clone(), columns: [first, second] })
        }
        [] => {
            let spare = index.loose.values().flatten().map(|&column| header[column].as_ref());
            Err(ColumnError::Missing { feature: name.clone(), closest: closest(name, spare) })
        }
    };
    names.iter().map(find).collect()
}

fn closest<'a>(name: &str, titles: impl Iterator<Item = &'a str>) -> Option<String> {
    // Edit distance is quadratic, and no real name is this long.
    let short = |text: &str| loosely(text).chars().take(100).collect::<String>();
    let name = short(name);
    let titles = titles.filter(|title| !title.trim().is_empty());
    titles.min_by_key(|&title| (strsim::levenshtein(&name, &short(title)), title)).map(String::from)
}
