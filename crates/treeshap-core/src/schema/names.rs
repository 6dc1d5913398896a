//! The one resolver of names and positions, for features, groups, outputs and columns.

use std::fmt;

use super::{Input, Schema, Width};

/// How a user points at a feature, a group or an output.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(untagged))]
pub enum Name {
    /// A position from 0, or a name that is a number. It is refused where those disagree.
    Number(usize),
    /// A name, in any letter case or spacing. Failing that it may be a position, as `3` or `f3`.
    /// `name:3` and `position:3` say which is meant.
    Text(String),
}

impl Name {
    /// Reads what was typed where nothing tells text from a number, as on a command line.
    pub fn typed(text: &str) -> Self {
        match text.parse::<usize>() {
            Ok(number) if number.to_string() == text => Self::Number(number),
            _ => Self::Text(text.into()),
        }
    }

    /// The position that it means among things of a `kind`, of which there are `count` with these
    /// `names`, or with none.
    pub fn resolve(
        &self,
        kind: &'static str,
        names: &[String],
        count: Width,
    ) -> Result<usize, NameError> {
        let exists = |at: &usize| *at < count.least() || count.admits(at.saturating_add(1));
        let position = |text: &str| text.trim().parse().ok().filter(exists);
        let found = match self {
            Self::Number(number) => match find_name(&number.to_string(), names) {
                Some(named) if named != *number && exists(number) => {
                    let other = names[*number].clone();
                    return Err(NameError::Ambiguous { kind, number: *number, other });
                }
                named => named.or(Some(*number).filter(exists)),
            },
            Self::Text(text) => find_name(text, names).or_else(|| match text.split_once(':') {
                Some(("name", name)) => find_name(name, names),
                Some(("position", number)) => position(number),
                _ => position(text.trim().strip_prefix('f').unwrap_or(text)),
            }),
        };
        found.ok_or_else(|| {
            let name = self.to_string();
            let closest = closest_name(&name, names.iter().map(String::as_str));
            NameError::Unknown { kind, name, closest, count }
        })
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self::Text(name.into())
    }
}

impl From<&&str> for Name {
    fn from(name: &&str) -> Self {
        Self::from(*name)
    }
}

impl From<&String> for Name {
    fn from(name: &String) -> Self {
        Self::from(name.as_str())
    }
}

impl From<String> for Name {
    fn from(name: String) -> Self {
        Self::Text(name)
    }
}

impl From<usize> for Name {
    fn from(number: usize) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Why a [`Name`] means nothing, or two things.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum NameError {
    #[error("the model has no {kind} {name:?}; {}", match closest {
        Some(closest) => format!("the closest is {closest:?}"),
        None => format!("it has {count}, counted from 0"),
    })]
    Unknown { kind: &'static str, name: String, closest: Option<String>, count: Width },
    #[error(
        "{number} is the name of one {kind} and the position of another, {other:?}; write \
         \"name:{number}\" for the first, or \"position:{number}\" for the second"
    )]
    Ambiguous { kind: &'static str, number: usize, other: String },
}

impl Schema {
    /// The input that a user means.
    pub fn find(&self, name: impl Into<Name>) -> Result<Input, NameError> {
        let names = self.names.as_deref().unwrap_or_default();
        name.into().resolve("feature", names, self.width).map(Input)
    }
}

/// A name without the differences that people and LightGBM introduce: letter case, spaces around
/// it, and spaces or underscores inside it.
pub fn loose_name(name: &str) -> String {
    // Capitals first, since those of "größe" are "GRÖSSE".
    name.trim().to_uppercase().to_lowercase().replace(char::is_whitespace, "_")
}

/// The position of the name that is exactly `wanted`, or else of the only one with the same
/// [`loose_name`].
pub fn find_name(wanted: &str, names: &[String]) -> Option<usize> {
    names.iter().position(|name| name == wanted).or_else(|| {
        let wanted = loose_name(wanted);
        let mut alike = (0..names.len()).filter(|&at| loose_name(&names[at]) == wanted);
        let first = alike.next();
        if alike.next().is_some() { None } else { first }
    })
}

/// The candidate that a mistyped name most likely stands for.
pub fn closest_name<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<String> {
    // Edit distance is quadratic, and no real name is this long.
    let short = |text: &str| loose_name(text).chars().take(100).collect::<String>();
    let name = short(name);
    candidates
        .filter(|candidate| !candidate.trim().is_empty())
        .min_by_key(|&candidate| (strsim::levenshtein(&name, &short(candidate)), candidate))
        .map(String::from)
}
