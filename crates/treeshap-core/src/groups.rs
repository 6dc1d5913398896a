//! Features that act as one.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Ensemble, Error, Input, Result, Schema};

/// What gets a value, by its position in a result: an [`Input`], or a group of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Player(pub usize);

/// A division of the features into *players*: named groups, and the features left single.
///
/// A group's Shapley value is that of learning all of its features at once, which is not the sum
/// of their own values. Each player stands where its first feature does. Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Groups {
    names: Arc<[String]>,
    players: Arc<[usize]>,
}

impl Groups {
    /// Each group is a name and its members, as [`Schema::find`] takes them.
    pub fn new<N: AsRef<str>, M: IntoIterator<Item: AsRef<str>>>(
        schema: &Schema,
        groups: impl IntoIterator<Item = (N, M)>,
    ) -> Result<Self> {
        let (mut group_of, mut titles) = (vec![None; schema.width.least()], Vec::<String>::new());
        for (name, members) in groups {
            let refuse = |fault: String| Error::Group { name: name.as_ref().into(), fault };
            let mut is_empty = true;
            for member in members {
                let member = member.as_ref();
                let feature = schema.find(member).map_err(|error| refuse(error.to_string()))?;
                let slot = group_of.get_mut(feature);
                let slot = slot.ok_or_else(|| refuse(format!("no tree reaches {member:?}")))?;
                if let Some(other) = slot.replace(titles.len()).and_then(|other| titles.get(other))
                {
                    return Err(refuse(format!("{member:?} is already in the group {other:?}")));
                }
                is_empty = false;
            }
            if is_empty {
                return Err(refuse("it has no features".into()));
            }
            titles.push(name.as_ref().into());
        }

        let (mut names, mut placed) = (Vec::new(), vec![None; titles.len()]);
        let mut add = |name: String| {
            names.push(name);
            names.len() - 1
        };
        let player = |(feature, group): (usize, Option<usize>)| match group {
            Some(group) => *placed[group].get_or_insert_with(|| add(titles[group].clone())),
            None => add(schema.name(feature).into_owned()),
        };
        let players = group_of.into_iter().enumerate().map(player).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            let fault = "another group, or a feature outside it, has the same name".into();
            return Err(Error::Group { name: name.clone(), fault });
        }
        Ok(Self { names: names.into(), players })
    }

    /// The players' names.
    pub fn names(&self) -> &Arc<[String]> {
        &self.names
    }

    /// The number of inputs.
    pub fn n_inputs(&self) -> usize {
        self.players.len()
    }

    /// The player that an input belongs to.
    pub fn player_of(&self, input: Input) -> Player {
        Player(self.players[input.0])
    }

    /// The player of each feature.
    pub fn players(&self) -> &[usize] {
        &self.players
    }

    /// A player's feature, unless it has several.
    pub fn single_feature(&self, player: usize) -> Option<usize> {
        let mut members =
            (0..self.players.len()).filter(|&feature| self.players[feature] == player);
        members.next().filter(|_| members.next().is_none())
    }

    /// Fails unless they were made for a table that `model` takes.
    pub(crate) fn check(&self, model: &Ensemble) -> Result<()> {
        match (model.schema().width, self.players.len()) {
            (expected, found) if expected.admits(found) => Ok(()),
            (expected, found) => Err(Error::Width { what: "groups", expected, found }),
        }
    }
}

/// For each of the model's columns, the first column of its player, which kernels credit.
pub(crate) fn leading_columns(model: &Ensemble, groups: Option<&Groups>) -> Result<Vec<u32>> {
    let Some(groups) = groups else { return Ok((0..model.columns().len() as u32).collect()) };
    groups.check(model)?;
    let mut leaders = vec![None; groups.names.len()];
    let lead = |(number, column): (u32, &crate::Column)| {
        *leaders[groups.player_of(column.input()).0].get_or_insert(number)
    };
    Ok((0..).zip(model.columns()).map(lead).collect())
}
