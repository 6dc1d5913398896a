//! Features that act as one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::{Background, Column, Ensemble, Error, Input, Name, Result, Schema};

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
    players: Arc<[Player]>,
}

impl Groups {
    /// Each group is a name and its members.
    pub fn new<N: AsRef<str>, M: IntoIterator<Item: Into<Name>>>(
        schema: &Schema,
        groups: impl IntoIterator<Item = (N, M)>,
    ) -> Result<Self> {
        let mut titles: Vec<String> = Vec::new();
        let mut group_of: Vec<Option<usize>> = vec![None; schema.width.least()];
        for (title, members) in groups {
            let title = title.as_ref();
            let refuse = |fault: String| Error::Group { name: title.into(), fault };
            let group = titles.len();
            let mut is_empty = true;
            for member in members {
                let member: Name = member.into();
                let text = member.to_string();
                let input = schema.find(member).map_err(|error| refuse(error.to_string()))?;
                let Some(slot) = group_of.get_mut(input.0) else {
                    return Err(refuse(format!("no tree reaches {text:?}")));
                };
                if let Some(other) = slot.replace(group).and_then(|other| titles.get(other)) {
                    return Err(refuse(format!("{text:?} is already in the group {other:?}")));
                }
                is_empty = false;
            }
            if is_empty {
                return Err(refuse("it has no features".into()));
            }
            titles.push(title.into());
        }
        Self::in_order(schema, &titles, &group_of)
    }

    /// Numbers the players by their first inputs.
    fn in_order(schema: &Schema, titles: &[String], group_of: &[Option<usize>]) -> Result<Self> {
        let mut names = Vec::new();
        let mut player_of_group = vec![None; titles.len()];
        let mut players = Vec::with_capacity(group_of.len());
        for (input, &group) in group_of.iter().enumerate() {
            let next = Player(names.len());
            let player = group.map_or(next, |group| *player_of_group[group].get_or_insert(next));
            if player == next {
                names.push(match group {
                    Some(group) => titles[group].clone(),
                    None => schema.name(input).into_owned(),
                });
            }
            players.push(player);
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            let fault = "another group, or a feature outside it, has the same name".into();
            return Err(Error::Group { name: name.clone(), fault });
        }
        Ok(Self { names: names.into(), players: players.into() })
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
        self.players[input.0]
    }

    /// Each player's inputs.
    pub fn members(&self) -> Vec<Vec<Input>> {
        let mut members = vec![Vec::new(); self.names.len()];
        for (input, player) in self.players.iter().enumerate() {
            members[player.0].push(Input(input));
        }
        members
    }

    /// Fails unless they were made for a table that `model` takes.
    pub(crate) fn check(&self, model: &Ensemble) -> Result<()> {
        let expected = model.schema().width;
        let found = self.players.len();
        if !expected.admits(found) {
            return Err(Error::Width { what: "groups", expected, found });
        }
        Ok(())
    }
}

/// The player of an input, which is the input itself without groups.
pub(crate) fn player_of(groups: Option<&Groups>, input: Input) -> Player {
    groups.map_or(Player(input.0), |groups| groups.player_of(input))
}

/// The players among whom a column's path-dependent value is divided equally, in order. They are
/// several only for a combination, where that is CatBoost's rule.
pub fn owners(column: &Column, groups: Option<&Groups>) -> Vec<Player> {
    let Some(combiner) = column.combiner() else { return vec![player_of(groups, column.input())] };
    let mut owners: Vec<_> =
        combiner.label_parts().map(|it| player_of(groups, it.part.input)).collect();
    owners.sort_unstable();
    owners.dedup();
    owners
}

/// For each of the model's columns, the first column of its player, which kernels credit. Under the
/// covers each set of [`owners`] is a player. Otherwise a combination is credited with nothing.
pub(crate) fn leading_columns(
    model: &Ensemble,
    groups: Option<&Groups>,
    background: Option<&Background>,
) -> Result<Vec<u32>> {
    if groups.is_none() && !model.has_combinations() {
        return Ok((0..model.columns().len() as u32).collect());
    }
    if let Some(groups) = groups {
        groups.check(model)?;
    }
    let mut leaders = HashMap::new();
    let lead = |(number, column): (u32, &Column)| {
        let mut owners = owners(column, groups);
        if background.is_some() {
            owners.truncate(1);
        }
        *leaders.entry(owners).or_insert(number)
    };
    Ok((0..).zip(model.columns()).map(lead).collect())
}
