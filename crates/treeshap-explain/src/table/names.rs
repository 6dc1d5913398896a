//! Finds names among a table's columns, whatever their order, letter case or spacing.

use std::collections::{HashMap, HashSet};

use treeshap_core::{closest_name, loose_name};

use crate::{Error, Result};

/// A name as LightGBM stores it.
pub fn underscored(name: &str) -> String {
    name.replace(char::is_whitespace, "_")
}

/// The columns that may hold each name.
struct TitleIndex<'a> {
    exact: HashMap<&'a str, Vec<usize>>,
    loose: HashMap<String, Vec<usize>>,
}

impl<'a> TitleIndex<'a> {
    fn new(wanted: &'a [String], titles: &[impl AsRef<str>]) -> Self {
        let wanted: HashSet<&str> = wanted.iter().map(String::as_str).collect();
        let mut index = Self { exact: HashMap::new(), loose: HashMap::new() };
        for (column, title) in titles.iter().map(AsRef::as_ref).enumerate() {
            // A column that spells one name is never a loose match for another.
            let spelt = wanted
                .get(title)
                .or_else(|| wanted.get(&*underscored(title)))
                .or_else(|| wanted.get(title.trim()))
                .or_else(|| wanted.get(&*underscored(title.trim())));
            match spelt {
                Some(name) => index.exact.entry(name).or_default().push(column),
                None => index.loose.entry(loose_name(title)).or_default().push(column),
            }
        }
        index
    }

    fn candidates(&self, name: &str) -> Vec<usize> {
        let found = self.exact.get(name).into_iter().chain(self.loose.get(&loose_name(name)));
        let mut columns: Vec<usize> = found.flatten().copied().collect();
        columns.sort_unstable();
        columns
    }
}

/// How many of `wanted` occur among `titles`, which tells a header from a title.
pub fn count_found(wanted: &[String], titles: &[impl AsRef<str>]) -> usize {
    let index = TitleIndex::new(wanted, titles);
    wanted.iter().filter(|name| !index.candidates(name).is_empty()).count()
}

/// Those of `wanted` that do not occur among `titles`.
pub fn lacking(wanted: &[String], titles: &[impl AsRef<str>]) -> Vec<String> {
    let index = TitleIndex::new(wanted, titles);
    wanted.iter().filter(|name| index.candidates(name).is_empty()).cloned().collect()
}

/// The column with each of `wanted`. Those at the positions that `may_lack` allows need have none.
pub fn find_columns(
    wanted: &[String],
    titles: &[impl AsRef<str>],
    may_lack: impl Fn(usize) -> bool,
) -> Result<Vec<Option<usize>>> {
    let index = TitleIndex::new(wanted, titles);
    let mut taken = HashMap::new();
    let mut find = |(at, name): (usize, &String)| match index.candidates(name)[..] {
        [column] => match taken.insert(column, name.clone()) {
            None => Ok(Some(column)),
            Some(other) => Err(Error::columns(format!(
                "column {} may be {other:?} or {name:?}; spell the names as the model does",
                column + 1
            ))),
        },
        [first, second, ..] => Err(Error::columns(format!(
            "columns {} and {} both match {name:?}; rename or remove one",
            first + 1,
            second + 1
        ))),
        [] if may_lack(at) => Ok(None),
        [] => {
            let spare = index.loose.values().flatten().map(|&column| titles[column].as_ref());
            let hint = closest_name(name, spare).map(|title| format!("; the closest is {title:?}"));
            Err(Error::columns(format!("no column is named {name:?}{}", hint.unwrap_or_default())))
        }
    };
    wanted.iter().enumerate().map(&mut find).collect()
}

/// The column that a choice names. One that is spelt exactly comes before any other.
pub fn find_column(name: &str, titles: &[String]) -> Result<usize> {
    let mut exact = (0..titles.len()).filter(|&column| titles[column] == name);
    match (exact.next(), exact.next()) {
        (Some(column), None) => Ok(column),
        _ => Ok(find_columns(&[name.to_owned()], titles, |_| false)?[0].expect("it is needed")),
    }
}
