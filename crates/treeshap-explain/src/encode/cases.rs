//! Rows that have been read, with all that goes with them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use treeshap_core::ndarray::{
    ArcArray1, ArcArray2, ArrayView1, ArrayView2, Axis, CowArray, Ix2, concatenate,
};
use treeshap_core::{Codebook, Ensemble, Input, Monitor, Name, Schema};
use treeshap_plot::{InputValues, short_number, spell_input};

use super::layout::Layout;
use super::values::Values;
use crate::{Cell, Error, Result};

/// A cell that is carried through to the findings.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Id {
    /// None.
    Null,
    /// A whole number.
    Integer(i64),
    /// Anything else, as it is written.
    Text(String),
}

impl Id {
    pub(super) fn of(cell: &Cell<'_>) -> Self {
        match cell {
            Cell::Integer(integer) if i64::try_from(*integer).is_ok() => {
                Self::Integer(*integer as i64)
            }
            _ => cell.spelling().map_or(Self::Null, |text| Self::Text(text.into())),
        }
    }

    /// How it is written; nothing for none.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Integer(id) => id.to_string().into(),
            Self::Text(id) => id.into(),
        }
    }
}

/// Rows that an explainer has [read](crate::Explainer::read), which any finding can be asked of.
/// Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Cases {
    /// The model, with its labels where this table showed them to be.
    pub(crate) model: Ensemble,
    pub(crate) layout: Arc<Layout>,
    pub(crate) values: Values,
    pub(crate) references: Option<Values>,
    pub(crate) labels: Option<ArcArray1<f64>>,
    /// Rows by outputs.
    pub(crate) offsets: Option<ArcArray2<f64>>,
    /// How much each counts in a mean.
    pub(crate) weights: Option<ArcArray1<f64>>,
    /// Rows by a background's weights, or by predictions.
    pub(crate) numbers: ArcArray2<f64>,
    pub(crate) carried: Arc<Carried>,
    /// The number of the first row in its table.
    pub(crate) first_row: usize,
    /// The number of each row, if they are not consecutive.
    pub(crate) picked: Option<Arc<[usize]>>,
    pub(crate) output: Option<Name>,
    pub(crate) monitor: Option<Arc<Monitor>>,
}

/// What is kept of a table beside its numbers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Carried {
    /// The cells of each of the layout's id columns.
    pub ids: Vec<Vec<Id>>,
    /// The cells of each of its consulted columns.
    pub consulted: Vec<Vec<Cell<'static>>>,
    /// The text of each value, by its bits, of a label that the model cannot spell.
    pub spellings: BTreeMap<(Input, u64), String>,
    pub notices: Vec<String>,
    /// The inputs that came in single precision.
    pub singles: Vec<Input>,
    /// Whether the rows came as a sparse matrix whose absent zeros the model reads as missing.
    pub lost_zeros: bool,
}

/// Tells a schema of those spellings that really give their values.
fn see_labels(schema: &mut Schema, spellings: &BTreeMap<(Input, u64), String>) {
    for (&input, feature) in schema.features.iter_mut().filter(|(_, it)| it.keeps_hashes) {
        let book = Codebook::new(feature);
        for ((_, bits), label) in spellings.range((Input(input), 0)..=(Input(input), u64::MAX)) {
            if book.text(label).is_ok_and(|it| it.value.to_bits() == *bits) {
                feature.see_label(label);
            }
        }
    }
}

/// The limit leaves room for sums over any number of rows.
pub(super) fn is_weight(number: f64) -> bool {
    (0.0..=1e200).contains(&number)
}

impl Cases {
    pub(crate) fn new(model: &Ensemble, layout: Arc<Layout>, values: Values) -> Self {
        Self {
            model: model.clone(),
            layout,
            numbers: ArcArray2::zeros((values.dim().0, 0)),
            values,
            references: None,
            labels: None,
            offsets: None,
            weights: None,
            carried: Arc::default(),
            first_row: 0,
            picked: None,
            output: None,
            monitor: None,
        }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.values.dim().0
    }

    /// The number of features.
    pub fn n_inputs(&self) -> usize {
        self.values.dim().1
    }

    /// The rows as the model reads them, with codes in place of labels.
    pub fn values(&self) -> Result<CowArray<'_, f64, Ix2>> {
        Ok(self.values.dense(0..self.n_rows())?)
    }

    /// The features that they were read as.
    pub fn schema(&self) -> &Schema {
        self.model.schema()
    }

    /// What the user should know of how they were read.
    pub fn notices(&self) -> &[String] {
        &self.carried.notices
    }

    /// The table's column for each feature that it has; none for bare numbers.
    pub fn feature_columns(&self) -> Vec<usize> {
        self.layout.feature_columns()
    }

    /// Whether the table's columns do not start with the features, in the model's order.
    pub fn is_rearranged(&self) -> bool {
        self.layout.is_rearranged()
    }

    /// The same rows, whose findings are about one of the model's outputs.
    pub fn for_output(self, output: impl Into<Name>) -> Self {
        Self { output: Some(output.into()), ..self }
    }

    /// The same rows, for calls that another thread can follow and stop.
    pub fn watched_by(self, monitor: Arc<Monitor>) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// The same rows, each to be compared with the same row of `references`.
    pub fn with_references(self, references: &Self) -> Result<Self> {
        self.check_count("references", references.n_rows())?;
        if let (None, Some(ours), Some(theirs)) =
            (&self.model.schema().names, &self.layout.titles, &references.layout.titles)
        {
            ours.check_same(theirs)?;
        }
        Ok(Self { references: Some(references.values.clone()), ..self })
    }

    /// The same rows with their offsets on the raw scale, rows by outputs: XGBoost's `base_margin`,
    /// LightGBM's `init_score` or CatBoost's `baseline`.
    pub fn with_offsets(self, offsets: ArrayView2<'_, f64>) -> Result<Self> {
        self.model.check_offsets(offsets, self.n_rows())?;
        Ok(Self { offsets: Some(offsets.to_shared()), ..self })
    }

    /// The same rows, each counting this much in importance and drift.
    pub fn with_weights(self, weights: ArrayView1<'_, f64>) -> Result<Self> {
        self.check_count("weights", weights.len())?;
        if let Some(row) = weights.iter().position(|&weight| !is_weight(weight)) {
            return Err(treeshap_core::Error::BadWeight { row, weight: weights[row] }.into());
        }
        Ok(Self { weights: Some(weights.to_shared()), ..self })
    }

    /// How much a row counts.
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Their offsets, if they have any.
    pub fn offsets(&self) -> Option<ArrayView2<'_, f64>> {
        self.offsets.as_ref().map(|offsets| offsets.view())
    }

    /// The same rows with a production system's responses, rows by outputs, for verification.
    pub fn with_predictions(self, predictions: ArrayView2<'_, f64>) -> Result<Self> {
        self.check_count("predictions", predictions.nrows())?;
        Ok(Self { numbers: predictions.to_shared(), ..self })
    }

    pub(crate) fn check_count(&self, what: &'static str, found: usize) -> Result<()> {
        match self.n_rows() {
            rows if rows == found => Ok(()),
            rows => Err(treeshap_core::Error::Count { what, rows, found }.into()),
        }
    }

    /// A row's number in its table, from 0.
    pub fn row_number(&self, row: usize) -> usize {
        self.picked.as_ref().map_or(self.first_row + row, |numbers| numbers[row])
    }

    /// The names of the carried columns.
    pub fn id_names(&self) -> impl Iterator<Item = &str> {
        self.layout.ids.iter().map(|&column| self.layout.header.names[column].trim())
    }

    /// A row's carried cells.
    pub fn ids(&self, row: usize) -> impl Iterator<Item = &Id> {
        self.carried.ids.iter().map(move |column| &column[row])
    }

    /// The first row that a user means by `name`: its first id or, without any, its number.
    pub fn find_row(&self, name: &str) -> Option<usize> {
        (0..self.n_rows()).find(|&row| match self.ids(row).next() {
            Some(id) => id.text() == name.trim(),
            None => name.trim().parse() == Ok(self.row_number(row)),
        })
    }

    /// The error for a name that [`Cases::find_row`] found nowhere in the table.
    pub fn no_such_row(&self, name: &str) -> Error {
        Error::rows(match self.id_names().next() {
            Some(column) => format!("no row has {name:?} in the column {column:?}"),
            None => format!("there is no row {name:?}; rows count from 0, or go by their first id"),
        })
    }

    /// The cells of a column that was read to be matched or filtered on.
    pub(crate) fn consulted(&self, name: &str) -> Option<&[Cell<'static>]> {
        let nth = self.layout.consulted.iter().position(|(other, _)| other == name)?;
        Some(&self.carried.consulted[nth])
    }

    /// The label that a value of an input stands for, if it is known.
    pub fn label(&self, input: Input, value: f64) -> Option<&str> {
        let written = self.carried.spellings.get(&(input, value.to_bits()));
        written.map(String::as_str).or_else(|| self.model.schema().label(input.0, value))
    }

    /// The model, told of the labels in these rows that it has only hashes of.
    pub(crate) fn model_with_labels(&self, model: &Ensemble) -> Result<Ensemble> {
        if !model.schema().features.values().any(|feature| feature.keeps_hashes) {
            return Ok(model.clone());
        }
        let mut schema = model.schema().clone();
        see_labels(&mut schema, &self.carried.spellings);
        Ok(model.with_schema(schema)?)
    }

    /// The same rows for a search of new values: the model knows their labels, and that a zero will be
    /// left out of a sparse matrix, as theirs were.
    pub(crate) fn for_changes(mut self) -> Result<Self> {
        self.model = self.model_with_labels(&self.model)?;
        if self.carried.lost_zeros && self.schema().rules.missing_marker.is_none() {
            let mut schema = self.schema().clone();
            schema.rules.missing_marker = Some(0.0);
            self.model = self.model.with_schema(schema)?;
            self.values = self.values.with_zero_for_missing();
        }
        Ok(self)
    }

    /// A row's value of an input, as the model reads it.
    pub(crate) fn value(&self, row: usize, input: Input) -> f64 {
        self.values.get(row, input)
    }

    /// Whether the model reads a row's value as missing.
    pub(crate) fn is_missing(&self, row: usize, input: Input) -> bool {
        let value = self.value(row, input);
        let schema = self.schema();
        let is_zero = value == 0.0 && schema.reads_zero_as_missing(input);
        let stands_for_it = is_zero || schema.is_marker(input, value);
        value.is_nan() || (stands_for_it && self.label(input, value).is_none())
    }

    /// A row's value of an input, as a person would write it.
    pub fn describe(&self, row: usize, input: Input) -> String {
        let value = self.value(row, input);
        let schema = self.model.schema();
        match self.label(input, value) {
            Some(label) => label.into(),
            None if value.is_nan() || schema.feature(input.0).categories.is_some() => {
                spell_input(schema, input, value)
            }
            None => short_number(value),
        }
    }

    /// An input's `values`, with their labels if it is a category.
    pub fn labelled<'a>(&self, input: Input, values: ArrayView1<'a, f64>) -> InputValues<'a> {
        let mut labelled = InputValues::new(&self.model, input, values);
        for (&bits, label) in labelled.labels.iter_mut().flatten() {
            if let Some(written) = self.carried.spellings.get(&(input, bits)) {
                label.clone_from(written);
            }
        }
        labelled
    }

    /// Some of the rows, which keep their numbers.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        fn pick<T: Clone>(columns: &[Vec<T>], rows: &[usize]) -> Vec<Vec<T>> {
            columns
                .iter()
                .map(|cells| rows.iter().map(|&row| cells[row].clone()).collect())
                .collect()
        }
        let dense = |values: &Values| values.select(rows).map(|rows| Values::Dense(rows.into()));
        let carried = Carried {
            ids: pick(&self.carried.ids, rows),
            consulted: pick(&self.carried.consulted, rows),
            spellings: self.carried.spellings.clone(),
            notices: Vec::new(),
            singles: self.carried.singles.clone(),
            lost_zeros: self.carried.lost_zeros,
        };
        Ok(Self {
            values: dense(&self.values)?,
            references: self.references.as_ref().map(dense).transpose()?,
            labels: self.labels.as_ref().map(|labels| labels.select(Axis(0), rows).into()),
            offsets: self.offsets.as_ref().map(|offsets| offsets.select(Axis(0), rows).into()),
            weights: self.weights.as_ref().map(|weights| weights.select(Axis(0), rows).into()),
            numbers: self.numbers.select(Axis(0), rows).into(),
            carried: Arc::new(carried),
            picked: Some(rows.iter().map(|&row| self.row_number(row)).collect()),
            ..self.clone()
        })
    }

    /// Consecutive blocks of one table, of which there is at least one, as a whole.
    pub(super) fn join(mut blocks: Vec<Self>) -> Result<Self> {
        if blocks.len() == 1 {
            return Ok(blocks.remove(0));
        }
        const ALIKE: &str = "the blocks of a table have the same columns";
        let dense = blocks.iter().map(Self::values).collect::<Result<Vec<_>>>()?;
        // Blocks are stored column by column, and joining them the same way copies whole runs.
        let mut values = treeshap_core::try_zeros((
            blocks[0].n_inputs(),
            dense.iter().map(|it| it.nrows()).sum(),
        ))?
        .reversed_axes();
        let mut first = 0;
        for block in &dense {
            values
                .slice_mut(treeshap_core::ndarray::s![first..first + block.nrows(), ..])
                .assign(block);
            first += block.nrows();
        }
        drop(dense);
        let numbers: Vec<_> = blocks.iter().map(|block| block.numbers.view()).collect();
        let labels: Option<Vec<_>> =
            blocks.iter().map(|it| Some(it.labels.as_ref()?.view())).collect();
        let weights: Option<Vec<_>> =
            blocks.iter().map(|it| Some(it.weights.as_ref()?.view())).collect();
        let offsets: Option<Vec<_>> = blocks.iter().map(Self::offsets).collect();
        let mut whole = Self {
            values: Values::Dense(values.into()),
            numbers: concatenate(Axis(0), &numbers).expect(ALIKE).into(),
            labels: labels.map(|labels| concatenate(Axis(0), &labels).expect(ALIKE).into()),
            offsets: offsets.map(|offsets| concatenate(Axis(0), &offsets).expect(ALIKE).into()),
            weights: weights.map(|weights| concatenate(Axis(0), &weights).expect(ALIKE).into()),
            ..blocks[0].clone()
        };
        let carried = Arc::make_mut(&mut whole.carried);
        for block in blocks.into_iter().skip(1) {
            let Carried { ids, consulted, spellings, .. } = Arc::unwrap_or_clone(block.carried);
            carried.ids.iter_mut().zip(ids).for_each(|(all, more)| all.extend(more));
            carried.consulted.iter_mut().zip(consulted).for_each(|(all, more)| all.extend(more));
            carried.spellings.extend(spellings);
        }
        Ok(whole)
    }
}
