//! What a result is about: the names of its players and outputs, its method and its unit.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use treeshap_audit::Recipe;
use treeshap_core::ndarray::{Array1, ArrayView3, Axis};
use treeshap_core::{
    Ensemble, Input, Link, Method, Name, Player, Reference, Scale, Unit, Width, find_name,
};
use treeshap_plot::{InputValues, Responses, Subject};

use crate::words::some_names;
use crate::{Adverse, End, Error, Remedy, Result, Totals};

/// The outputs that get values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outputs {
    /// How many there are.
    pub count: usize,
    /// The name of each, if the model has them. A binary classifier's one output is its second class.
    pub names: Option<Arc<[String]>>,
    /// What one of them is: a class, an output or a loss.
    kind: OutputKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum OutputKind {
    Class,
    /// An isolation forest's score, with the side on which it is anomalous.
    Anomaly(Adverse),
    Other,
    Loss,
}

impl Outputs {
    /// The model's own. `classes` are its labels, unless they are 0, 1, 2 and so on.
    pub(crate) fn of_model(model: &Ensemble, classes: Option<&[String]>) -> Self {
        let task = model.task();
        let count = model.n_outputs();
        let is_classifier = task.response_unit() == Unit::Probability || task.unit == Unit::LogOdds;
        let has_labels_apart =
            matches!(task.link, Link::Sigmoid(_)) && count > 1 && classes.is_none();
        let names = match (&task.output_names, classes) {
            (Some(names), _) => Some(&names[..]),
            (None, Some(classes)) if classes.len() == count => Some(classes),
            (None, Some([_, second])) if count == 1 => Some(std::slice::from_ref(second)),
            _ => None,
        };
        let is_class = (is_classifier && !has_labels_apart) || classes.is_some();
        // An anomaly is isolated in few splits.
        let kind = match task.unit {
            _ if is_class => OutputKind::Class,
            Unit::PathLength if task.link.falls(count, 0) => OutputKind::Anomaly(Adverse::High),
            Unit::PathLength => OutputKind::Anomaly(Adverse::Low),
            _ => OutputKind::Other,
        };
        Self { count, names: names.map(Into::into), kind }
    }

    /// Whether they are a classifier's classes.
    pub(crate) fn are_classes(&self) -> bool {
        self.kind == OutputKind::Class
    }

    /// For an isolation forest, the side on which its response is anomalous.
    pub fn anomalous_side(&self) -> Option<Adverse> {
        if let OutputKind::Anomaly(side) = self.kind { Some(side) } else { None }
    }

    /// The output that a user means.
    pub fn find(&self, name: &Name) -> Result<usize> {
        let names = self.names.as_deref().unwrap_or_default();
        Ok(name.resolve("output", names, Width::Exactly(self.count))?)
    }

    /// The output that a user means, who need not name the only one.
    pub fn one(&self, name: Option<&Name>) -> Result<usize> {
        match name {
            Some(name) => self.find(name),
            None if self.count == 1 => Ok(0),
            None => {
                let names = self.names.as_ref().map(|names| format!(": {}", some_names(names)));
                let cause =
                    format!("the model has {} outputs{}", self.count, names.unwrap_or_default());
                Err(Error::choice(cause).with_remedy(Remedy::Output))
            }
        }
    }

    /// The one that a user means, or else all.
    pub(crate) fn shown(&self, name: Option<&Name>) -> Result<Range<usize>> {
        let Some(name) = name else { return Ok(0..self.count) };
        let output = self.find(name)?;
        Ok(output..output + 1)
    }

    /// An output's name, or else its number.
    pub fn name(&self, output: usize) -> String {
        self.names.as_ref().map_or(output.to_string(), |names| names[output].clone())
    }

    /// Such as `output setosa`, if there are several.
    pub fn describe(&self, output: usize) -> Option<String> {
        (self.count > 1).then(|| format!("output {}", self.name(output)))
    }

    /// Such as `, for the class "repaid"`, unless that goes without saying. It fails if there is no
    /// such output.
    pub fn caption_end(&self, output: usize) -> Result<String> {
        if output >= self.count {
            return Err(
                treeshap_audit::Error::NoSuchOutput { output, n_outputs: self.count }.into()
            );
        }
        if self.count == 1 && self.names.is_none() {
            return Ok(String::new());
        }
        Ok(format!(", for {}", self.explained(Some(output))))
    }

    /// The same if just one output is shown, and else nothing.
    pub fn caption_end_of(&self, shown: &Range<usize>) -> String {
        if shown.len() != 1 {
            return String::new();
        }
        self.caption_end(shown.start).unwrap_or_default()
    }

    /// Words for what is explained, such as `the class "repaid"`: one output, or else all.
    pub fn explained(&self, output: Option<usize>) -> String {
        let noun = if self.kind == OutputKind::Class { "class" } else { "output" };
        let plural = if self.kind == OutputKind::Class { "classes" } else { "outputs" };
        let output = output.or((self.count == 1).then_some(0));
        match (self.kind, output, &self.names) {
            (OutputKind::Loss, ..) => "the loss on each row's own label".into(),
            (OutputKind::Anomaly(side), ..) => {
                let way = if side == Adverse::High { "higher" } else { "lower" };
                format!("the anomaly score, in which {way} is more anomalous")
            }
            (_, Some(output), Some(names)) => format!("the {noun} {:?}", names[output]),
            (OutputKind::Class, Some(_), None) if self.count == 1 => "the class 1".into(),
            (_, Some(_), None) if self.count == 1 => "the model's prediction".into(),
            (_, Some(output), None) => format!("the {noun} {output}"),
            (_, None, Some(names)) => format!("the {plural} {}", some_names(names)),
            (_, None, None) => format!("the {plural} 0 to {}", self.count - 1),
        }
    }
}

/// All that is needed to read a result's numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Legend {
    /// The name of each input.
    pub inputs: Arc<[String]>,
    /// The name of each player.
    pub players: Arc<[String]>,
    /// Each player's inputs, if there are groups.
    pub(crate) members: Option<Vec<Vec<Input>>>,
    /// The outputs.
    pub outputs: Outputs,
    /// The method.
    pub method: Method,
    /// What rows are compared with.
    pub reference: Reference,
    /// The quantity that is explained.
    pub scale: Scale,
    /// Its unit.
    pub unit: Unit,
    /// The model's link.
    pub link: Link,
    /// The unit of the model's responses.
    pub response_unit: Unit,
    /// That of the pinned explainer, if it is one.
    pub fingerprint: Option<Arc<str>>,
}

impl Legend {
    pub(crate) fn new(recipe: &Recipe, inputs: Arc<[String]>, classes: Option<&[String]>) -> Self {
        let model = recipe.model();
        let scale = recipe.transform().scale();
        Self {
            players: recipe.groups().map_or(&inputs, |groups| groups.names()).clone(),
            members: recipe.groups().map(|groups| groups.members()),
            inputs,
            outputs: match scale {
                Scale::Loss => Outputs { count: 1, names: None, kind: OutputKind::Loss },
                _ => Outputs::of_model(model, classes),
            },
            method: recipe.rule().method(),
            reference: recipe.reference(),
            scale,
            unit: recipe.transform().unit(),
            link: model.task().link.clone(),
            response_unit: model.task().response_unit(),
            fingerprint: None,
        }
    }

    /// Whether any inputs are in groups.
    pub fn has_groups(&self) -> bool {
        self.members.is_some()
    }

    /// The same with other names for the inputs, which must not be in groups.
    pub(crate) fn renamed(&self, inputs: Arc<[String]>) -> Self {
        Self { players: inputs.clone(), inputs, ..self.clone() }
    }

    /// The same for a result that is cut down to some of its players, in that order.
    pub fn with_players(&self, players: &[Player]) -> Self {
        Self {
            players: players.iter().map(|&player| self.name(player).to_owned()).collect(),
            members: Some(players.iter().map(|&player| self.inputs_of(player).collect()).collect()),
            ..self.clone()
        }
    }

    /// A player's name.
    pub fn name(&self, player: Player) -> &str {
        &self.players[player.0]
    }

    /// A player's input, unless it has several.
    pub fn input_of(&self, player: Player) -> Option<Input> {
        match self.members.as_ref().map(|members| &members[player.0][..]) {
            None => Some(Input(player.0)),
            Some(&[input]) => Some(input),
            Some(_) => None,
        }
    }

    /// All of a player's inputs.
    pub(crate) fn inputs_of(&self, player: Player) -> impl Iterator<Item = Input> + Clone {
        let members = self.members.as_ref().map(|members| &members[player.0][..]);
        let alone = members.is_none().then_some(Input(player.0));
        members.unwrap_or_default().iter().copied().chain(alone)
    }

    /// The name of each group, with those of its inputs.
    pub fn groups(&self) -> impl Iterator<Item = (&String, Vec<String>)> {
        let names = |inputs: &Vec<Input>| {
            inputs.iter().map(|it| self.inputs[it.0].clone()).collect::<Vec<_>>()
        };
        let players = self.players.iter().zip(self.members.iter().flatten().map(names));
        players.filter(|(name, members)| members != std::slice::from_ref(*name))
    }

    /// The input that a user means.
    pub fn find_input(&self, name: &Name) -> Result<Input> {
        Ok(Input(name.resolve("feature", &self.inputs, Width::Exactly(self.inputs.len()))?))
    }

    /// The player that a user means. A position counts the model's features, never the players.
    pub fn find_player(&self, name: &Name) -> Result<Player> {
        let Some(members) = &self.members else { return Ok(Player(self.find_input(name)?.0)) };
        let input = self.find_input(name);
        let is_position = matches!(name, Name::Number(_)) && input.is_ok();
        if !is_position && let Some(player) = find_name(&name.to_string(), &self.players) {
            return Ok(Player(player));
        }
        let input = input?;
        let player = members.iter().position(|inputs| inputs.contains(&input)).map(Player);
        let Some(player) = player else {
            return Err(Error::choice(format!("{:?} was left out", self.inputs[input.0])));
        };
        if self.input_of(player).is_none() {
            return Err(Error::choice(format!(
                "{:?} has no value of its own, as it is in the group {:?}",
                self.inputs[input.0],
                self.name(player)
            )));
        }
        Ok(player)
    }

    /// Whether the responses differ from what is explained, and so are shown beside it.
    pub fn is_linked(&self) -> bool {
        self.scale == Scale::Raw && self.link != Link::Identity
    }

    /// Fails unless each value is the logarithm of a factor of the response.
    pub fn check_factors(&self) -> Result<()> {
        if self.link == Link::Exp && self.scale == Scale::Raw && self.method.is_additive() {
            return Ok(());
        }
        Err(Error::choice(format!(
            "factors need values that add up to the logarithm of the response, as under a log link; \
             these are {} values in {}",
            self.method, self.unit
        )))
    }

    /// A line under a plot that says how its values were made.
    pub fn caption(&self, output: usize) -> String {
        self.caption_of(Some(output))
    }

    /// The same for one output, or else for several.
    pub(crate) fn caption_of(&self, output: Option<usize>) -> String {
        let method = Subject::caption_for(self.method, self.reference, self.fingerprint.as_deref());
        let naming = output.and_then(|output| self.outputs.caption_end(output).ok());
        method + &naming.unwrap_or_default()
    }

    /// One output of some results, for plotting. `inputs` has an entry for each player.
    pub fn subject<'a>(
        &self,
        values: ArrayView3<'a, f64>,
        totals: &'a Totals,
        inputs: Vec<Option<InputValues<'a>>>,
        output: usize,
    ) -> Subject<'a> {
        let n_rows = totals.at(End::Base).nrows();
        let respond = |end| match totals.responses(end) {
            Some(responses) => responses.column(output).to_owned(),
            None => Array1::from_elem(n_rows, f64::NAN),
        };
        let ends = || [End::Base, End::Prediction].map(respond);
        Subject {
            values: values.index_axis_move(Axis(2), output),
            base_values: totals.at(End::Base).column(output),
            predictions: totals.at(End::Prediction).column(output),
            responses: self
                .is_linked()
                .then(|| Responses { unit: self.response_unit, ends: ends() }),
            offsets: totals.added_offsets().map(|offsets| offsets.column(output)),
            as_factors: false,
            names: self.players.to_vec(),
            inputs,
            members: Default::default(),
            unit: self.unit,
            is_additive: self.method.is_additive(),
            caption: self.caption(output),
        }
    }
}
