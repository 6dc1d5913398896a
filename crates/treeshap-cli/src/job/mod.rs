//! What the commands that explain rows share: their arguments, and the files opened for them.

mod actions;
mod alternatives;
mod method;
mod rows;

use std::path::Path;

use anyhow::{Result, anyhow};
use treeshap_audit::{Ranking, Setup};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Explainer, Explanation, Link, Scale};
use treeshap_plot::Subject;

pub use self::actions::{ActionArgs, describe_flip};
pub use self::alternatives::{Alternative, AlternativeArgs, NO_ALTERNATIVE};
pub use self::method::{MethodArgs, MethodName, Reading, file_name};
pub use self::rows::{Keys, RowArgs};
use crate::data::{Chunk, Extras, Stream, Table};
use crate::output::{Field, Kind, Value};
use crate::terminal::printable;
use crate::usage;

#[derive(Debug, clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub rows: RowArgs,
    #[command(flatten)]
    pub method: MethodArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Adverse {
    /// A high prediction is bad for the row, as a risk of default is
    High,
    /// A low one is, as a chance of approval is
    Low,
}

impl Adverse {
    /// Without a direction, values are ranked by magnitude.
    pub fn ranking(adverse: Option<Self>) -> Ranking {
        match adverse {
            Some(Self::High) => Ranking::High,
            Some(Self::Low) => Ranking::Low,
            None => Ranking::Magnitude,
        }
    }
}

/// How rows are explained and identified.
pub struct Job {
    pub setup: Setup,
    pub keys: Keys,
    /// What tells the setup from the alternatives.
    pub title: String,
    pub alternatives: Vec<Alternative>,
}

/// The rows, not yet read.
pub struct Rows(Table, Option<Table>);

impl Rows {
    /// Each row's results take about `numbers_per_row` numbers.
    pub fn stream(self, numbers_per_row: usize) -> Stream {
        Stream::new(self.0, self.1, numbers_per_row)
    }
}

impl JobArgs {
    pub fn files(&self) -> Vec<&Path> {
        [self.rows.files(), self.method.files()].concat()
    }

    pub fn open(&self) -> Result<(Job, Rows)> {
        self.open_with(&[], &AlternativeArgs::default())
    }

    /// `numbers` are more columns to read from the rows, after any labels.
    pub fn open_with(&self, numbers: &[String], others: &AlternativeArgs) -> Result<(Job, Rows)> {
        let Self { rows, method } = self;
        method.check()?;
        let (model, pin) = rows.model.load()?;
        let pinned =
            pin.as_ref().and_then(|pin| Some(pin.setup().matching.as_ref()?.columns().to_vec()));
        let mut keys = others.key_columns();
        keys.extend(
            pinned
                .into_iter()
                .chain([method.matching.clone()])
                .filter(|columns| !columns.is_empty()),
        );
        let extras = Extras {
            numbers: [method.label.as_slice(), numbers].concat(),
            ignored: method.weights.as_slice().into(),
            keys,
            classes: method.label.as_ref().and_then(|_| {
                pin.as_ref().map_or_else(
                    || Setup::new(&model, None).classes,
                    |pin| pin.setup().classes.clone(),
                )
            }),
            ..Extras::default()
        };
        let table = rows.open(&model, extras)?;

        let reading = Reading {
            options: &rows.options,
            ignored: [&rows.ids, numbers].concat(),
            rows: Some(&table),
        };
        let (setup, references) = method.setup(&model, pin.as_ref(), &reading)?;
        if setup.scale == Scale::Loss && method.label.is_none() {
            return Err(usage("a loss needs the true labels; name their column with --label"));
        }
        let alternatives = others.setups(method, &setup, &reading)?;
        let differs_in_method = |other: &Alternative| other.setup.method != setup.method;
        let title = match method
            .describe_background()
            .or_else(|| pin.as_ref().map(|_| file_name(&rows.model.model)))
        {
            Some(background) if !alternatives.iter().any(differs_in_method) => background,
            Some(background) if !alternatives.iter().all(differs_in_method) => {
                format!("{}, {background}", setup.method)
            }
            _ => setup.method.to_string(),
        };
        let keys = rows.keys(&model, pin.as_ref(), &table, setup.n_outputs())?;
        Ok((Job { setup, keys, title, alternatives }, Rows(table, references)))
    }
}

/// Compiles a setup, and names the option that gets past a refusal.
pub fn compile(setup: &Setup) -> Result<Box<dyn Explainer>> {
    setup.explainer().map_err(|error| match error {
        treeshap_audit::Error::Core(treeshap_core::Error::TooManyToEnumerate { .. }) => {
            anyhow!("{error} (--groups, --method ig or --rescale)")
        }
        error => error.into(),
    })
}

impl Job {
    pub fn names(&self) -> &[String] {
        self.setup.player_names()
    }

    /// The numbers in one row's explanation.
    pub fn numbers_per_row(&self) -> usize {
        self.names().len() * self.setup.n_outputs()
    }

    /// What explains a chunk.
    pub fn explainer(&self) -> Result<impl Fn(&Chunk) -> Result<Explanation> + Sync> {
        explainer_of(&self.setup)
    }

    /// What a table for people starts with.
    pub fn heading(&self) -> String {
        let unit = self.setup.unit().unwrap_or_default();
        let mut heading =
            format!("{} in {unit}, against {}\n", self.setup.method, self.setup.reference());
        heading.extend(
            self.keys
                .fingerprint
                .as_ref()
                .map(|fingerprint| format!("pinned as {}\n", printable(fingerprint))),
        );
        heading + "\n"
    }

    /// A player's input as a person would write it; nothing for a group.
    pub fn input(&self, chunk: &Chunk, row: usize, player: usize) -> String {
        let feature =
            self.setup.groups.as_ref().map_or(Some(player), |groups| groups.single_feature(player));
        feature
            .map(|feature| chunk.describe(self.setup.model.schema(), row, feature))
            .unwrap_or_default()
    }

    /// One output of a chunk's explanation, for plotting.
    pub fn subject<'a>(
        &self,
        chunk: &'a Chunk,
        explanation: &'a Explanation,
        output: usize,
    ) -> Result<Subject<'a>> {
        let Setup { model, groups, .. } = &self.setup;
        let mut subject =
            Subject::with_model(explanation, output, model, chunk.values.view(), groups.as_ref())?;
        for (&(feature, bits), spelling) in &chunk.spellings {
            let input = &mut subject.inputs
                [groups.as_ref().map_or(feature, |groups| groups.players()[feature])];
            input
                .iter_mut()
                .flat_map(|input| &mut input.labels)
                .for_each(|labels| _ = labels.insert(bits, spelling.clone()));
        }
        subject.names = self.names().to_vec();
        subject.caption = Subject::caption_for(
            explanation.method,
            explanation.reference,
            self.keys.fingerprint.as_deref(),
        );
        Ok(subject)
    }

    /// The same for an alternative, which the fingerprint does not cover.
    pub fn other_subject<'a>(
        &self,
        chunk: &'a Chunk,
        explanation: &'a Explanation,
        output: usize,
    ) -> Result<Subject<'a>> {
        let caption = Subject::caption_for(explanation.method, explanation.reference, None);
        Ok(Subject { caption, ..self.subject(chunk, explanation, output)? })
    }

    /// Whether the responses differ from what is explained, and so are shown beside it.
    fn is_linked(&self) -> bool {
        self.setup.scale == Scale::Raw && self.setup.model.task().link != Link::Identity
    }

    /// The fields of a record that starts as [`Totals::record`] does.
    pub fn fields(&self, own: Vec<Field>) -> Vec<Field> {
        let numbers = ["base", "prediction", "base_response", "response"];
        let numbers = numbers[..if self.is_linked() { 4 } else { 2 }]
            .iter()
            .map(|&name| Kind::Number.named(name));
        self.keys.fields(
            ["method", "unit"]
                .map(|name| Kind::Text.named(name))
                .into_iter()
                .chain(numbers)
                .chain(own)
                .collect(),
        )
    }

    pub fn totals<'a>(&'a self, chunk: &'a Chunk, explanation: &'a Explanation) -> Totals<'a> {
        let respond = |raw: &Array2<f64>| self.setup.model.task().link.responses(raw.clone());
        let responses = self
            .is_linked()
            .then(|| [&explanation.base_values, &explanation.predictions].map(respond));
        Totals { job: self, chunk, explanation, responses }
    }
}

/// What explains a chunk under `setup`.
pub fn explainer_of(setup: &Setup) -> Result<impl Fn(&Chunk) -> Result<Explanation> + Sync> {
    let explainer = compile(setup)?;
    Ok(move |chunk: &Chunk| chunk.locate(explainer.explain(chunk.batch(setup))))
}

/// A chunk's base values and predictions, before and after the link.
pub struct Totals<'a> {
    job: &'a Job,
    chunk: &'a Chunk,
    explanation: &'a Explanation,
    responses: Option<[Array2<f64>; 2]>,
}

impl Totals<'_> {
    /// The start of a record: its keys, the method, the unit and the totals.
    pub fn record(&self, row: usize, output: usize) -> Vec<Value<'_>> {
        let (mut record, Explanation { method, unit, base_values, predictions, .. }) =
            (self.job.keys.values(self.chunk, row, output), self.explanation);
        record.extend([method.name(), unit.name()].map(Value::Text));
        let totals = [base_values, predictions].into_iter().chain(self.responses.iter().flatten());
        record.extend(totals.map(|totals| Value::Number(totals[[row, output]])));
        record
    }

    /// The base value (`end` 0) or the prediction (1).
    pub fn total(&self, row: usize, output: usize, end: usize) -> f64 {
        [&self.explanation.base_values, &self.explanation.predictions][end][[row, output]]
    }

    /// The same after the link, such as `probability 34.3%`, if that differs.
    pub fn response(&self, row: usize, output: usize, end: usize) -> String {
        let unit = self.job.setup.model.task().response_unit();
        self.responses
            .as_ref()
            .map(|all| format!("{unit} {}", unit.show(all[end][[row, output]])))
            .unwrap_or_default()
    }
}
