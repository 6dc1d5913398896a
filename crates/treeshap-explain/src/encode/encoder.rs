//! Turns a table into [`Cases`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use treeshap_core::ndarray::{ArcArray2, Array1, aview1};
use treeshap_core::{Encoded, Ensemble, Feature, Input, Rows, Schema, try_zeros};

use super::cases::{Carried, Cases, Id, is_weight};
use super::column::{FeatureColumn, own_codes};
use super::layout::{Layout, Side};
use super::placement;
use super::reader::FeatureReader;
use super::tally::Tally;
use super::values::{Sparse, Values};
use crate::table::Spellings;
use crate::words::some_names;
use crate::{
    Cell, DecimalMark, Dialect, Error, ErrorKind, Frame, Header, Naming, Result, Roles, Series,
    Spec, Table,
};

/// Reads tables for one model.
#[derive(Debug)]
pub(crate) struct Encoder {
    model: Ensemble,
    spec: Arc<Spec>,
    /// The classes that labels name, unless labels are numbers.
    classes: Option<Spellings>,
    /// Whether a table may show that the lists of labels are for other columns.
    may_place_labels: bool,
    readers: Readers,
    /// For tables that hold codes.
    code_readers: OnceLock<Readers>,
    /// The encoder for the first table that placed the labels otherwise.
    taught: OnceLock<Arc<Encoder>>,
    /// A service sends the same header every time.
    latest_layout: Mutex<Option<Arc<Layout>>>,
    has_mentioned_codes: Arc<AtomicBool>,
}

/// How often an encoder gives a notice that holds for every table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mention {
    Once,
    EveryTime,
}

#[derive(Debug, Default)]
struct Readers {
    special: BTreeMap<usize, FeatureReader>,
    plain: FeatureReader,
}

impl Readers {
    fn new(model: &Ensemble, reader: fn(&Feature) -> FeatureReader) -> Self {
        let special = model.schema().features.iter().map(|(&at, it)| (at, reader(it))).collect();
        Self { special, plain: FeatureReader::default() }
    }

    fn of(&self, input: Input) -> &FeatureReader {
        self.special.get(&input.0).unwrap_or(&self.plain)
    }
}

impl Encoder {
    pub fn new(
        model: &Ensemble,
        spec: Arc<Spec>,
        classes: Option<&[String]>,
        may_place_labels: bool,
    ) -> Self {
        let spellings = |classes: &[String]| {
            let mut spellings = Spellings::default();
            classes.iter().for_each(|class| spellings.add(class));
            spellings
        };
        let schema = model.schema();
        let has_lists =
            !schema.unplaced_labels.is_empty() || !placement::labelled_inputs(schema).is_empty();
        Self {
            model: model.clone(),
            spec,
            classes: classes.map(spellings),
            may_place_labels: has_lists && (may_place_labels || !schema.unplaced_labels.is_empty()),
            readers: Readers::new(model, FeatureReader::new),
            code_readers: OnceLock::new(),
            taught: OnceLock::new(),
            latest_layout: Mutex::new(None),
            has_mentioned_codes: Arc::default(),
        }
    }

    /// The same for a model whose labels are settled.
    pub fn settled(&self, model: &Ensemble) -> Self {
        let classes = self.classes.as_ref().map(Spellings::list);
        let has_mentioned_codes = self.has_mentioned_codes.clone();
        let may_place_labels = false;
        Self {
            has_mentioned_codes,
            ..Self::new(model, self.spec.clone(), classes, may_place_labels)
        }
    }

    /// The same for features that the background has named.
    pub fn naming(&self, names: &[String]) -> Self {
        self.with_spec(Spec { feature_names: Some(names.into()), ..Spec::clone(&self.spec) })
    }

    /// The same for tables whose other columns have other roles.
    pub fn with_roles(&self, columns: Roles) -> Self {
        self.with_spec(Spec { columns, ..Spec::clone(&self.spec) })
    }

    fn with_spec(&self, spec: Spec) -> Self {
        Self {
            spec: Arc::new(spec),
            may_place_labels: self.may_place_labels,
            ..self.settled(&self.model)
        }
    }

    /// The model, with its labels where any table so far has shown them to be.
    pub fn taught_model(&self) -> &Ensemble {
        self.taught.get().map_or(&self.model, |taught| &taught.model)
    }

    pub fn layout(&self, header: &Header, side: Side) -> Result<Arc<Layout>> {
        // Never waits: a process may have forked while another thread held the lock.
        let latest = || self.latest_layout.try_lock().ok().filter(|_| side == Side::Rows);
        if let Some(layout) =
            latest().and_then(|latest| latest.clone()).filter(|it| it.header == *header)
        {
            return Ok(layout);
        }
        let layout = Arc::new(Layout::new(self.model.schema(), header, &self.spec, side)?);
        if let Some(mut latest) = latest() {
            *latest = Some(layout.clone());
        }
        Ok(layout)
    }

    /// Whether a feature's cells are labels, as far as is known before any table is seen.
    pub fn takes_labels(&self, input: Input) -> bool {
        self.readers.of(input).book().takes_labels()
    }

    /// Another model's rows may have their features in another order, or other codes for labels.
    pub fn check_same_reading(&self, cases: &Cases) -> Result<()> {
        let ours = self.model.schema();
        let theirs = cases.model.schema();
        let has_same_labels = || self.may_place_labels || encode_alike(ours, theirs);
        if std::ptr::eq(ours, theirs) || (ours.names == theirs.names && has_same_labels()) {
            return Ok(());
        }
        Err(Error::usage("the rows were read for a model with other features; read them again"))
    }

    pub fn of_numbers(&self, rows: Rows<'_>) -> Result<Cases> {
        let mut values = try_zeros(rows.dim())?;
        let mut carried = Carried::default();
        match rows {
            Rows::F32(rows) => {
                values.zip_mut_with(&rows, |value, &single| *value = single.into());
                carried.singles = (0..rows.ncols()).map(Input).collect();
            }
            Rows::F64(rows) => values.assign(&rows),
        }
        Ok(self.of_values(Values::Dense(values.into()), carried))
    }

    pub fn of_sparse(&self, matrix: Sparse) -> Cases {
        let values = Values::of_sparse(matrix, &self.model);
        let lost_zeros = values.would_lose_zeros(&self.model);
        self.of_values(values, Carried { lost_zeros, ..Carried::default() })
    }

    fn of_values(&self, values: Values, carried: Carried) -> Cases {
        Cases { carried: Arc::new(carried), ..Cases::new(&self.model, Arc::default(), values) }
    }

    /// A whole table, with its notices.
    pub fn of_table(&self, table: &dyn Table, side: Side, mention: Mention) -> Result<Cases> {
        let layout = self.layout(table.header(), side)?;
        let features = self.fetch_features(table, &layout)?;
        let placed = self.placed_by(table, &features, &layout)?;
        let mut tally = Tally::default();
        let encoder = placed.as_deref().unwrap_or(self);
        let mut cases = encoder.encode(table, &features, &layout, &mut tally)?;
        let notices = [
            layout.notices.clone(),
            tally.of_unseen_labels(),
            self.notices_of_codes(&tally, mention),
        ];
        Arc::make_mut(&mut cases.carried).notices = notices.concat();
        Ok(cases)
    }

    /// Each feature's cells. One that the model drops may hold anything, so it gets none.
    pub fn fetch_features<'a>(
        &self,
        table: &'a dyn Table,
        layout: &Layout,
    ) -> Result<Vec<Series<'a>>> {
        let series = |feature| match layout.column_read(self.model.schema(), feature) {
            Some(column) => fetch(table, column),
            None => Ok(Series::Cells(Vec::new())),
        };
        (0..layout.features.len()).map(series).collect()
    }

    /// The encoder for a table that shows the labels to be for other columns than this one has them.
    pub fn placed_by(
        &self,
        table: &dyn Table,
        features: &[Series<'_>],
        layout: &Layout,
    ) -> Result<Option<Arc<Self>>> {
        if !self.may_place_labels || self.holds_codes(table, features) {
            return Ok(None);
        }
        let schema = self.model.schema();
        let Some(inputs) = placement::shown_by(table, features, schema, layout)? else {
            return Ok(None);
        };
        if let Some(taught) = self.taught.get()
            && placement::labelled_inputs(taught.model.schema()) == inputs
        {
            return Ok(Some(taught.clone()));
        }
        let placed =
            Arc::new(self.settled(&self.model.with_schema(placement::place(schema, &inputs))?));
        _ = self.taught.set(placed.clone());
        Ok(Some(placed))
    }

    /// Rows without a header or any text are an array by another name.
    fn holds_codes(&self, table: &dyn Table, features: &[Series<'_>]) -> bool {
        let is_text = |cell: &Cell<'_>| matches!(cell, Cell::Text(_) | Cell::Time(_));
        let header = table.header();
        self.spec.columns.hold_codes
            || (header.naming == Naming::Absent
                && !header.is_written
                && !features.iter().flat_map(Series::listed_cells).any(is_text))
    }

    pub fn encode(
        &self,
        table: &dyn Table,
        features: &[Series<'_>],
        layout: &Arc<Layout>,
        tally: &mut Tally,
    ) -> Result<Cases> {
        let holds_codes = self.holds_codes(table, features);
        let readers = if holds_codes { self.code_readers() } else { &self.readers };
        let mut carried = Carried::default();
        let mut values = try_zeros((features.len(), table.n_rows()))?;
        for (at, (series, mut out)) in features.iter().zip(values.rows_mut()).enumerate() {
            let Some(column) = layout.column_read(self.model.schema(), at) else {
                out.fill(f64::NAN);
                continue;
            };
            let name = &layout.header.names[column];
            let column = FeatureColumn {
                model: &self.model,
                table,
                name,
                input: Input(at),
                reader: readers.of(Input(at)),
            };
            if matches!(series, Series::Singles(_)) {
                carried.singles.push(Input(at));
            }
            if !holds_codes && column.uses_own_codes(series, tally)? {
                own_codes(series, out);
            } else {
                let encoded = column.encode(series, out, tally, &mut carried);
                encoded.map_err(|error| layout.suggest_ignoring(at, self.model.schema(), error))?;
            }
        }
        let mut cases =
            Cases::new(&self.model, layout.clone(), Values::Dense(values.reversed_axes().into()));
        self.add_other_columns(table, &mut cases, carried)?;
        Ok(cases)
    }

    fn code_readers(&self) -> &Readers {
        self.code_readers.get_or_init(|| Readers::new(&self.model, FeatureReader::of_codes))
    }

    /// Some values of one input as the model reads them, each with its label if it is one.
    pub fn values_of(
        &self,
        input: Input,
        name: &str,
        series: &Series<'_>,
    ) -> Result<Vec<(f64, Option<String>)>> {
        let holds_codes = self.spec.columns.hold_codes;
        let readers = if holds_codes { self.code_readers() } else { &self.readers };
        let table = &Frame::default().with(name, series.borrowed());
        let model = &self.model;
        let column = FeatureColumn { model, table, name, input, reader: readers.of(input) };
        let mut values = Array1::zeros(series.n_rows());
        let mut tally = Tally::default();
        let mut carried = Carried::default();
        column.encode(series, values.view_mut(), &mut tally, &mut carried)?;
        let labelled = |(row, value): (usize, f64)| {
            // An unseen label may be read as missing, and still goes by its own name.
            let spelling = || series.cell(row).spelling().map(Cow::into_owned);
            (value, self.takes_labels(input).then(spelling).flatten())
        };
        Ok(values.into_iter().enumerate().map(labelled).collect())
    }

    fn add_other_columns(
        &self,
        table: &dyn Table,
        cases: &mut Cases,
        mut carried: Carried,
    ) -> Result<()> {
        let layout = cases.layout.clone();
        let rows = 0..table.n_rows();
        let place = |column: usize| {
            let name = &layout.header.names[column];
            move |(row, error): (usize, Error)| error.at_cell(table.locate(row), name)
        };
        if let Some(column) = layout.label {
            let labels =
                self.labels(&fetch(table, column)?, table.dialect()).map_err(place(column))?;
            cases.labels = Some(labels.into());
        }
        cases.numbers = fetch_numbers(table, &layout.numbers)?;
        if !layout.offsets.is_empty() {
            cases.offsets = Some(fetch_numbers(table, &layout.offsets)?);
        }
        if let Some(column) = layout.weights {
            let weights = fetch_numbers(table, &[column])?.column(0).to_shared();
            if let Some(row) = weights.iter().position(|&weight| !is_weight(weight)) {
                let cause =
                    format!("a weight must be finite and not negative, not {}", weights[row]);
                return Err(place(column)((row, Error::new(ErrorKind::Cell, cause))));
            }
            cases.weights = Some(weights);
        }
        for &column in &layout.ids {
            let series = fetch(table, column)?;
            carried.ids.push(rows.clone().map(|row| Id::of(&series.identity(row))).collect());
        }
        for &(_, column) in &layout.consulted {
            let series = fetch(table, column)?;
            let mark = table.dialect().mark;
            carried
                .consulted
                .push(rows.clone().map(|row| with_point(&series.identity(row), mark)).collect());
        }
        cases.carried = Arc::new(carried);
        Ok(())
    }

    /// What a loss takes for each of some true labels. An error comes with its row.
    pub fn labels(
        &self,
        series: &Series<'_>,
        dialect: Dialect,
    ) -> Result<Vec<f64>, (usize, Error)> {
        let Some(classes) = &self.classes else { return present_numbers(series, dialect) };
        let class = |row: usize| {
            let cell = with_point(&series.identity(row), dialect.mark);
            classes.find(&cell).map(|class| class as f64).ok_or_else(|| {
                let cause = format!(
                    "{} is not among the classes {}",
                    cell.quoted(),
                    some_names(classes.list())
                );
                (row, Error::new(ErrorKind::Cell, cause))
            })
        };
        (0..series.n_rows()).map(class).collect()
    }

    /// That cells were read as codes.
    pub fn notices_of_codes(&self, tally: &Tally, mention: Mention) -> Vec<String> {
        let has_any = !tally.read_as_codes.is_empty() || !tally.own_codes.is_empty();
        if !has_any || (mention == Mention::Once && self.has_mentioned_codes.swap(true, Relaxed)) {
            return Vec::new();
        }
        let fates = [
            (&tally.read_as_codes, "the numbers there are read as its category codes"),
            (
                &tally.own_codes,
                "each column's own codes are used, as in its library; the categories must be in the order that they had in training",
            ),
        ];
        let mut notices = Vec::new();
        for (columns, fate) in fates {
            if !columns.is_empty() {
                let columns = some_names(&Vec::from_iter(columns));
                notices.push(format!("the model stores no labels for {columns}, so {fate}"));
            }
        }
        notices
    }
}

/// Whether each cell is the same number to two models. Labels that one has been shown change none.
pub(crate) fn encode_alike(ours: &Schema, theirs: &Schema) -> bool {
    let unshown = |(&input, feature): (&usize, &Feature)| {
        (input, Feature { seen_labels: BTreeMap::new(), ..feature.clone() })
    };
    ours.features == theirs.features
        || ours.features.iter().map(unshown).eq(theirs.features.iter().map(unshown))
}

fn fetch(table: &dyn Table, column: usize) -> Result<Series<'_>> {
    let series = table.series(column)?;
    if series.n_rows() != table.n_rows() {
        return Err(Error::columns(format!(
            "column {:?} has {} cells, but the table has {} rows",
            table.header().names[column],
            series.n_rows(),
            table.n_rows()
        )));
    }
    Ok(series)
}

/// Some columns of numbers of which none may be missing: rows by those columns.
fn fetch_numbers(table: &dyn Table, columns: &[usize]) -> Result<ArcArray2<f64>> {
    let mut numbers = try_zeros((table.n_rows(), columns.len()))?;
    for (&column, mut out) in columns.iter().zip(numbers.columns_mut()) {
        let found = present_numbers(&fetch(table, column)?, table.dialect());
        let name = &table.header().names[column];
        out.assign(&aview1(&found.map_err(|(row, error)| error.at_cell(table.locate(row), name))?));
    }
    Ok(numbers.into())
}

/// A cell that can be kept, with a decimal point if it is a written number.
fn with_point(cell: &Cell<'_>, mark: DecimalMark) -> Cell<'static> {
    match cell {
        Cell::Written(text) if mark == DecimalMark::Comma && mark.parse(text).is_some() => {
            Cell::Written(text.replace(',', ".").into())
        }
        _ => cell.to_static(),
    }
}

/// Numbers of which none may be missing. An error comes with its row.
fn present_numbers(series: &Series<'_>, dialect: Dialect) -> Result<Vec<f64>, (usize, Error)> {
    let reader = FeatureReader::default();
    let number = |row: usize| {
        let cell = series.cell(row);
        match reader.read(&cell, dialect) {
            Ok(Encoded { value, .. }) if !value.is_nan() => Ok(value),
            Ok(_) => {
                Err((row, Error::new(ErrorKind::Cell, "a number is needed, but it is missing")))
            }
            Err(fault) => {
                let has_unplaced_labels = false;
                Err((row, fault.about(&cell, dialect.mark, has_unplaced_labels)))
            }
        }
    };
    (0..series.n_rows()).map(number).collect()
}
