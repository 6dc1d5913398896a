//! Which of a table's columns hold the features, and which have other roles.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use treeshap_core::{Schema, Width, loose_name};

use crate::table::names::{count_found, find_column, find_columns, underscored};
use crate::words::some_names;
use crate::{Error, Header, Naming, Remedy, Result, Spec};

/// What a table is read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Rows,
    Background,
    /// A reference for each row.
    References,
}

/// The table's column for each feature and role.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    pub header: Header,
    /// A table need not have a feature that the model drops.
    pub features: Vec<Option<usize>>,
    pub ids: Vec<usize>,
    pub label: Option<usize>,
    pub offsets: Vec<usize>,
    /// The rows' own weights.
    pub weights: Option<usize>,
    /// The background's weights, or the rows' predictions.
    pub numbers: Vec<usize>,
    /// The columns that are matched or filtered on, each with the name that it was asked for by.
    pub consulted: Vec<(String, usize)>,
    pub titles: Option<FeatureTitles>,
    /// Whether the table's spaces differ from the model's underscores in any name.
    pub has_spaces: bool,
    pub notices: Vec<String>,
}

/// What a table calls the features, in the model's order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FeatureTitles {
    pub names: Arc<[String]>,
    /// Whether they are only pandas' numbers for columns, in order.
    pub are_default: bool,
}

impl FeatureTitles {
    /// The names, if they mean anything.
    pub fn meaningful(&self) -> Option<&Arc<[String]>> {
        (!self.are_default).then_some(&self.names)
    }

    /// Columns that go by position must mean the same in two tables.
    pub fn check_same(&self, other: &Self) -> Result<()> {
        let ours = &self.names;
        let theirs = &other.names;
        let is_alike = |(a, b): (&String, &String)| a == b || loose_name(a) == loose_name(b);
        if ours.len() == theirs.len() && ours.iter().zip(theirs.iter()).all(is_alike) {
            return Ok(());
        }
        if (self.are_default || other.are_default) && !is_reordering(ours, theirs) {
            return Ok(());
        }
        Err(Error::columns(format!(
            "the model has no feature names, so every table needs the same header, with its columns \
             in the same order, not {} and {}",
            some_names(ours),
            some_names(theirs)
        )))
    }

    /// Names that were given for the results must not be these in another order.
    pub fn check_order(&self, given: &[String]) -> Result<()> {
        if !is_reordering(&self.names, given) {
            return Ok(());
        }
        Err(Error::columns(format!(
            "the columns {} are the features {} in another order; every table needs the same header",
            some_names(&self.names),
            some_names(given)
        )))
    }
}

fn is_reordering(first: &[String], second: &[String]) -> bool {
    first != second && first.iter().collect::<HashSet<_>>() == second.iter().collect()
}

impl Layout {
    pub fn new(schema: &Schema, header: &Header, spec: &Spec, side: Side) -> Result<Self> {
        let mut layout = Self { header: header.clone(), ..Self::default() };
        layout.find_roles(spec, side)?;
        match &schema.names {
            Some(names) if goes_by_name(header, names)? => {
                layout.find_features(schema, names, spec)?
            }
            None if header.naming == Naming::Keys => layout.find_features(
                schema,
                spec.feature_names.as_ref().ok_or_else(needs_names)?,
                spec,
            )?,
            _ => layout.count_features(schema, spec)?,
        }
        Ok(layout)
    }

    fn find_roles(&mut self, spec: &Spec, side: Side) -> Result<()> {
        let find = |name: &str| find_column(name, &self.header.names);
        let find_all =
            |names: &[String]| names.iter().map(|name| find(name)).collect::<Result<Vec<_>>>();
        let roles = &spec.columns;
        let mut consulted: Vec<&String> = Vec::new();
        match side {
            Side::Rows => {
                self.ids = find_all(&roles.ids)?;
                self.label = roles.label.as_deref().map(find).transpose()?;
                self.weights = roles.weights.as_deref().map(find).transpose()?;
                self.offsets = match find_all(&roles.offsets) {
                    // A program may give the offsets beside its table, and is told if it does not.
                    Err(_) if !self.header.is_written => Vec::new(),
                    found => found?,
                };
                self.numbers = find_all(&roles.predictions)?;
                consulted.extend(spec.key_columns());
            }
            Side::Background => {
                self.numbers.extend(spec.weights_column().map(find).transpose()?);
                consulted.extend(&spec.match_columns);
                let conditions = spec.filter.iter().flat_map(|filter| &filter.conditions);
                consulted.extend(conditions.map(|condition| &condition.column));
            }
            // References need no ids, but are held to any that they have.
            Side::References => self.ids = find_all(&roles.ids).unwrap_or_default(),
        }
        if !consulted.is_empty() && self.header.naming == Naming::Absent && !self.header.is_written
        {
            return Err(needs_columns(&consulted));
        }
        self.consulted =
            consulted.iter().map(|&name| Ok((name.clone(), find(name)?))).collect::<Result<_>>()?;
        Ok(())
    }

    /// The columns among `names` that the table has.
    fn present<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        names.into_iter().filter_map(|name| find_column(name, &self.header.names).ok()).collect()
    }

    fn find_features(&mut self, schema: &Schema, names: &[String], spec: &Spec) -> Result<()> {
        let Header { names: titles, aliases, .. } = &self.header;
        let has_better_aliases =
            !aliases.is_empty() && count_found(names, aliases) > count_found(names, titles);
        let mut titles: Vec<&str> =
            if has_better_aliases { aliases } else { titles }.iter().map(String::as_str).collect();
        for column in self.present(spec.columns.ignore.iter().map(String::as_str)) {
            titles[column] = "";
        }
        self.features = find_columns(names, &titles, |at| schema.feature(at).dropped)?;

        let spelling = |(name, column): (&String, &Option<usize>)| {
            let title = column.map(|column| titles[column]);
            title.filter(|title| underscored(title) == *name).unwrap_or(name).to_owned()
        };
        let spelt: Arc<[String]> = names.iter().zip(&self.features).map(spelling).collect();
        self.has_spaces = *spelt != *names;
        self.titles = Some(FeatureTitles { names: spelt, are_default: false });
        Ok(())
    }

    /// Takes every column by position, except those with a role. Being matched or filtered on is
    /// not a role: such a column is a feature or not, as it would be otherwise.
    fn count_features(&mut self, schema: &Schema, spec: &Spec) -> Result<()> {
        let Header { names, naming, is_written, .. } = &self.header;
        let mut features: Vec<usize> = (0..names.len()).collect();
        let taken = [
            &self.ids[..],
            &self.numbers,
            &self.offsets,
            self.label.as_slice(),
            self.weights.as_slice(),
        ]
        .concat();
        features.retain(|column| !taken.contains(column));

        let roles = &spec.columns;
        let others = [&roles.ids, &roles.offsets, &roles.predictions, &roles.ignore]
            .into_iter()
            .flatten()
            .chain(&roles.label)
            .chain(&roles.weights);
        let others = self.present(others.map(String::as_str).chain(spec.weights_column()));
        let fits = |features: &[usize]| schema.width == Width::Exactly(features.len());
        // Without a header a column's number means the same only in a file of the same width.
        if *naming != Naming::Absent || (*is_written && !fits(&features)) {
            features.retain(|column| !others.contains(column));
        }
        // A frame may have been trained on with its old index among the features.
        if *is_written || !fits(&features) {
            for column in features.extract_if(.., |column| is_nameless(&names[*column])) {
                self.notices.push(format!(
                    "column {} has no name, so it is not read as a feature",
                    column + 1
                ));
            }
        }
        if !schema.width.admits(features.len()) {
            return Err(wrong_count(schema, &self.header, &features));
        }
        self.features = features.into_iter().map(Some).collect();
        if *naming != Naming::Absent && schema.names.is_none() {
            self.take_titles()?;
        }
        Ok(())
    }

    fn take_titles(&mut self) -> Result<()> {
        let title = |&column: &usize| self.header.names[column].trim().to_owned();
        let names: Arc<[String]> = self.features.iter().flatten().map(title).collect();
        let mut seen = HashSet::new();
        if let Some(twice) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::columns(format!(
                "two columns are named {twice:?}, so their results could not be told apart; rename one"
            )));
        }
        let is_numbered = self.header.naming == Naming::Numbers;
        if is_numbered && !counts_up(&self.header.names) {
            self.notices.push(
                "the columns are numbered out of order; the model has no feature names, so they go \
                 by position and not by their numbers"
                    .into(),
            );
        }
        self.titles = Some(FeatureTitles { are_default: is_numbered && counts_up(&names), names });
        Ok(())
    }

    /// A key that cannot be read as a feature was probably not meant to be one.
    pub fn suggest_ignoring(&self, feature: usize, schema: &Schema, error: Error) -> Error {
        let is_key =
            self.consulted.iter().any(|&(_, column)| Some(column) == self.features[feature]);
        if is_key && schema.names.is_none() { error.with_remedy(Remedy::Ignore) } else { error }
    }

    /// Whether the table's columns do not start with the features, in order.
    pub fn is_rearranged(&self) -> bool {
        self.features.iter().enumerate().any(|(feature, &column)| Some(feature) != column)
    }

    /// The column of each feature that has one.
    pub fn feature_columns(&self) -> Vec<usize> {
        self.features.iter().flatten().copied().collect()
    }

    /// The column of a feature that the model reads.
    pub fn column_read(&self, schema: &Schema, feature: usize) -> Option<usize> {
        if schema.feature(feature).dropped { None } else { self.features[feature] }
    }
}

fn counts_up(names: &[String]) -> bool {
    names.iter().enumerate().all(|(at, name)| name.parse() == Ok(at))
}

/// pandas' numbers are names only to a model that was trained with them.
fn goes_by_name(header: &Header, names: &[String]) -> Result<bool> {
    match header.naming {
        Naming::Names | Naming::Keys => Ok(true),
        Naming::Absent => Ok(false),
        Naming::Numbers if count_found(names, &header.names) == names.len() => Ok(true),
        Naming::Numbers if counts_up(&header.names) => Ok(false),
        Naming::Numbers => Err(Error::columns(format!(
            "the columns are numbered out of order, as {}, and the model has other names; sort or \
             rename them",
            some_names(&header.names)
        ))),
    }
}

fn needs_names() -> Error {
    Error::columns(
        "the model has no feature names, and the keys of an object have no order; give each row as \
         a list, or give the feature names",
    )
}

pub(crate) fn needs_columns(names: &[impl AsRef<str>]) -> Error {
    Error::columns(format!("matching needs a table with the columns {}", some_names(names)))
}

fn wrong_count(schema: &Schema, header: &Header, features: &[usize]) -> Error {
    let expected = schema.width;
    let found = features.len();
    let error = if header.naming == Naming::Absent || schema.names.is_some() {
        Error::columns(format!(
            "without a header, columns go by position: the model takes {expected}, but there are {found}"
        ))
    } else {
        let names: Vec<&String> = features.iter().map(|&column| &header.names[column]).collect();
        Error::columns(format!(
            "the model has no feature names, so it takes {expected} columns by position, but there \
             are {found}: {}",
            some_names(&names)
        ))
    };
    if found > expected.least() { error.with_remedy(Remedy::Ignore) } else { error }
}

/// How pandas and spreadsheets head a row index or a trailing separator.
fn is_nameless(name: &str) -> bool {
    matches!(name.trim(), "" | "Unnamed: 0" | "__index_level_0__")
}
