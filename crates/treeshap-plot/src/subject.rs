//! What is plotted: one output's values, with what it takes to label them.

use std::collections::BTreeMap;

use treeshap_core::ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use treeshap_core::{Ensemble, Explanation, Groups, Input, Link, Scale, Unit};

use crate::{Digits, Error, Result, check_index, in_unit, short_number, spell_input};

/// One output of an explanation. Its fields may be changed, as long as their lengths agree.
#[derive(Debug, Clone)]
pub struct Subject<'a> {
    /// Rows by players.
    pub values: ArrayView2<'a, f64>,
    /// The base value of each row.
    pub base_values: ArrayView1<'a, f64>,
    /// The prediction of each row.
    pub predictions: ArrayView1<'a, f64>,
    /// The same two after the model's link, to show beside them.
    pub responses: Option<Responses>,
    /// Each row's offset, which is part of its base value and gets a line of its own.
    pub offsets: Option<ArrayView1<'a, f64>>,
    /// Whether a waterfall writes each value as the factor that it is under a log link.
    pub as_factors: bool,
    /// The name of each player.
    pub names: Vec<String>,
    /// Each player's input, unless it is a group or is not known.
    pub inputs: Vec<Option<InputValues<'a>>>,
    /// The inputs of each player that is a group, if they are known.
    pub members: BTreeMap<usize, Vec<Member<'a>>>,
    /// The unit of the values.
    pub unit: Unit,
    /// Whether the base value plus the values is the prediction.
    pub is_additive: bool,
    /// A line under the plot that says how the values were made.
    pub caption: String,
}

/// Base values and predictions after the model's link.
#[derive(Debug, Clone)]
pub struct Responses {
    /// Their unit.
    pub unit: Unit,
    /// The base value of each row, and its prediction. One that is not known is NaN.
    pub ends: [Array1<f64>; 2],
}

/// One feature's column of the rows.
#[derive(Debug, Clone)]
pub struct InputValues<'a> {
    /// The value in each row; NaN is missing.
    pub values: ArrayView1<'a, f64>,
    /// For a category, the label of each value, by its [`f64::to_bits`].
    pub labels: Option<BTreeMap<u64, String>>,
}

/// One of the inputs of a group.
#[derive(Debug, Clone)]
pub struct Member<'a> {
    /// Its name.
    pub name: String,
    /// Its column of the rows.
    pub input: InputValues<'a>,
}

impl<'a> InputValues<'a> {
    /// The values of one of a model's inputs, with the model's labels for them.
    pub fn new(model: &Ensemble, input: Input, values: ArrayView1<'a, f64>) -> Self {
        let schema = model.schema();
        let feature = schema.feature(input.0);
        let is_unread = feature.dropped && values.iter().all(|value| value.is_nan());
        if !model.is_categorical(input.0) && feature.categories.is_none() && !is_unread {
            return Self { values, labels: None };
        }
        let mut labels = BTreeMap::new();
        for &value in &values {
            labels.entry(value.to_bits()).or_insert_with(|| spell_input(schema, input, value));
        }
        Self { values, labels: Some(labels) }
    }
}

impl<'a> Subject<'a> {
    /// One output of an explanation, without the inputs.
    pub fn new(explanation: &'a Explanation, output: usize) -> Result<Self> {
        let Explanation { values, method, reference, unit, .. } = explanation;
        let (_, n_players, n_outputs) = values.dim();
        check_index("output", output, n_outputs)?;
        let numbered = || (0..n_players).map(|player| format!("f{player}")).collect();
        Ok(Self {
            values: values.index_axis(Axis(2), output),
            base_values: explanation.base_values.column(output),
            predictions: explanation.predictions.column(output),
            responses: None,
            offsets: None,
            as_factors: false,
            names: explanation.feature_names.as_deref().map_or_else(numbered, <[_]>::to_vec),
            inputs: vec![None; n_players],
            members: BTreeMap::new(),
            unit: *unit,
            is_additive: method.is_additive(),
            caption: Self::caption_for(method, reference, explanation.fingerprint.as_deref()),
        })
    }

    /// One output of an explanation, with the rows' values and labels, and the model's responses.
    pub fn with_model(
        explanation: &'a Explanation,
        output: usize,
        model: &Ensemble,
        rows: ArrayView2<'a, f64>,
        groups: Option<&Groups>,
    ) -> Result<Self> {
        let mut subject = Self::new(explanation, output)?;
        let n_players = subject.names.len();
        let n_inputs = groups.map_or(n_players, Groups::n_inputs);
        let has_other_players = groups.is_some_and(|groups| groups.names().len() != n_players);
        if rows.dim() != (subject.values.nrows(), n_inputs) || has_other_players {
            return Err(Error::Shapes("the explanation and the rows"));
        }
        let column =
            |input: Input| InputValues::new(model, input, rows.index_axis_move(Axis(1), input.0));
        let member = |&input: &Input| {
            let name = model.schema().names.as_ref().and_then(|names| names.get(input.0).cloned());
            Member { name: name.unwrap_or_else(|| format!("f{}", input.0)), input: column(input) }
        };
        let singles = || (0..n_inputs).map(|input| vec![Input(input)]).collect();
        for (player, inputs) in groups.map_or_else(singles, Groups::members).iter().enumerate() {
            if let [input] = inputs[..] {
                subject.inputs[player] = Some(column(input));
            } else {
                subject.members.insert(player, inputs.iter().map(member).collect());
            }
        }
        let task = model.task();
        if explanation.scale == Scale::Raw && task.link != Link::Identity {
            let respond =
                |raw: &Array2<f64>| task.link.responses(raw.clone()).column(output).to_owned();
            let mut ends = [&explanation.base_values, &explanation.predictions].map(respond);
            if model.has_members()
                && let Ok(responses) = model.predict(rows)
            {
                ends[1] = responses.column(output).to_owned();
            }
            subject.responses = Some(Responses { unit: task.response_unit(), ends });
        }
        Ok(subject)
    }

    /// The usual [`Subject::caption`].
    pub fn caption_for(
        method: impl std::fmt::Display,
        reference: impl std::fmt::Display,
        fingerprint: Option<&str>,
    ) -> String {
        let pin = fingerprint.map(|fingerprint| {
            format!(", pinned as {}", fingerprint.chars().take(12).collect::<String>())
        });
        format!("{method} against {reference}{}", pin.unwrap_or_default())
    }

    /// A player's input in one row as a person would write it, if it is known.
    pub fn input_text(&self, row: usize, player: usize) -> Option<String> {
        let InputValues { values, labels } = self.inputs[player].as_ref()?;
        let label = labels.as_ref().and_then(|labels| labels.get(&values[row].to_bits()));
        Some(label.cloned().unwrap_or_else(|| short_number(values[row])))
    }

    /// A row's base value (`end` 0) or prediction (1), with the response beside it.
    pub fn total_text(&self, row: usize, end: usize, digits: Digits) -> String {
        let total = digits.plain([self.base_values, self.predictions][end][row]);
        match &self.responses {
            Some(Responses { ends, .. }) if ends[end][row].is_nan() => total,
            Some(Responses { unit: unit @ Unit::Probability, ends }) => {
                format!("{total} ({})", in_unit(*unit, ends[end][row]))
            }
            Some(Responses { unit, ends }) => {
                format!("{total} (response {})", in_unit(*unit, ends[end][row]))
            }
            None => total,
        }
    }

    pub(crate) fn members_of(&self, player: usize) -> &[Member<'a>] {
        self.members.get(&player).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (n_rows, n_players) = self.values.dim();
        let mut lengths = vec![self.base_values.len(), self.predictions.len()];
        lengths.extend(self.offsets.map(|offsets| offsets.len()));
        lengths.extend(self.responses.iter().flat_map(|it| &it.ends).map(|end| end.len()));
        lengths.extend(self.inputs.iter().flatten().map(|input| input.values.len()));
        lengths.extend(self.members.values().flatten().map(|member| member.input.values.len()));
        let rows_agree = lengths.iter().all(|&length| length == n_rows);
        let players_agree = self.names.len() == n_players && self.inputs.len() == n_players;
        if rows_agree && players_agree {
            Ok(())
        } else {
            Err(Error::Shapes("the values, names and inputs"))
        }
    }

    pub(crate) fn check_row(&self, row: usize) -> Result<()> {
        self.check().and(check_index("row", row, self.values.nrows()))
    }
}
