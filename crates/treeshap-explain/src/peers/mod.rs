//! The background, as it was read: the rows that others are compared with.

mod keys;
mod responses;
mod snapshot;

use std::path::PathBuf;
use std::sync::Arc;

use treeshap_audit::{Against, Matching};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Background, Ensemble, Input, Schema};

pub(crate) use self::keys::Keys;
pub use self::responses::ResponseRange;
pub use self::snapshot::Snapshot;
pub(crate) use self::snapshot::{StoredPeers, StoredTable};
use crate::encode::{Encoder, FeatureTitles, FileReader, Side};
use crate::words::file_name;
use crate::{
    Cases, Data, DataFile, Error, ErrorKind, Filter, Outputs, Result, RowPlace, Spec, Weights,
    counted,
};

/// A file is filtered this many cells at a time.
const CHUNK_CELLS: usize = 1 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Peers {
    pub against: Against,
    pub keys: Option<Arc<Keys>>,
    pub titles: Option<FeatureTitles>,
    /// Whether it came as a sparse matrix whose absent entries the model reads as missing.
    pub loses_zeros: bool,
    pub path: Option<PathBuf>,
}

/// What reading a background gives.
pub(crate) struct Read {
    pub peers: Peers,
    /// The model, with its labels where the background showed them to be.
    pub model: Ensemble,
    pub notices: Vec<String>,
}

/// The rows that have been kept so far.
#[derive(Default)]
struct KeptRows {
    n_read: usize,
    n_passed: usize,
    n_rows: usize,
    cells: Vec<f64>,
    weights: Vec<f64>,
    keys: Vec<String>,
    /// The model, told of the labels in them that it has only hashes of.
    model: Option<Ensemble>,
}

impl Peers {
    /// `outputs` are the model's own.
    pub fn read(
        encoder: &Arc<Encoder>,
        data: Data<'_>,
        spec: &Spec,
        outputs: &Outputs,
    ) -> Result<Read> {
        let side = if spec.paired { Side::References } else { Side::Background };
        if let Data::File(file) = data {
            let name = file.name();
            return Self::read_file(encoder, file, spec, outputs, side)
                .map_err(|error| error.within(name));
        }
        let cases = encoder.read(data, side)?;
        let mut kept = KeptRows::default();
        kept.add(&cases, spec, outputs)?;
        kept.finish(&cases, spec, cases.notices().to_vec())
    }

    fn read_file(
        encoder: &Arc<Encoder>,
        file: DataFile,
        spec: &Spec,
        outputs: &Outputs,
        side: Side,
    ) -> Result<Read> {
        let path = file.path().to_owned();
        let chunk_rows = (CHUNK_CELLS / file.header().names.len().max(1)).max(1);
        let mut reader = FileReader::new(file, encoder.clone(), side)?;
        let mut kept = KeptRows::default();
        loop {
            let chunk = reader.read(chunk_rows)?;
            kept.add(&chunk, spec, outputs)?;
            if chunk.n_rows() < chunk_rows {
                let mut read = kept.finish(&chunk, spec, reader.notices())?;
                read.peers.path = Some(path);
                return Ok(read);
            }
        }
    }

    pub fn table(&self) -> &Background {
        self.against.background()
    }

    /// Each input's weighted standard deviation, over the finite values that are not missing.
    pub fn spreads(&self, schema: &Schema) -> Vec<f64> {
        let (rows, weights) = self.table().table().expect("peers are a table");
        let spread = |input: usize| {
            let is_number =
                |value: f64| value.is_finite() && !schema.is_marker(Input(input), value);
            let numbers = rows.column(input).into_iter().copied().zip(weights.iter().copied());
            let mut numbers: Vec<_> = numbers.filter(|it| is_number(it.0) && it.1 > 0.0).collect();
            // Measured from one of them, equal numbers have no spread whatever the rounding.
            let origin = numbers.first().map_or(0.0, |&(value, _)| value);
            numbers.iter_mut().for_each(|(value, _)| *value -= origin);
            let total: f64 = numbers.iter().map(|(_, weight)| weight).sum();
            let mean_of = |term: &dyn Fn(f64) -> f64| {
                numbers.iter().map(|&(value, weight)| weight * term(value)).sum::<f64>() / total
            };
            let mean = mean_of(&|value| value);
            mean_of(&|value| (value - mean).powi(2)).sqrt()
        };
        (0..rows.ncols()).map(spread).collect()
    }

    /// Such as `approved.csv, where age > 30`, if it came from a file.
    pub fn describe(&self, spec: &Spec) -> Option<String> {
        let mut parts = vec![file_name(self.path.as_ref()?)];
        parts.extend(spec.filter.as_ref().map(|filter| format!("where {filter}")));
        parts.extend(spec.where_response.as_ref().map(|range| format!("with {range}")));
        if !spec.match_columns.is_empty() {
            parts.push(format!("matched on {}", spec.match_columns.join(" and ")));
        }
        Some(parts.join(", "))
    }
}

impl KeptRows {
    fn add(&mut self, cases: &Cases, spec: &Spec, outputs: &Outputs) -> Result<()> {
        let values = cases.values()?;
        let first_cell = self.cells.len();
        let key_columns = keys::columns_of(cases, &spec.match_columns)?;
        for row in passing_rows(cases, spec, outputs)? {
            self.n_passed += 1;
            if !key_columns.is_empty() {
                // A row whose key is missing matches nothing.
                let Some(key) = keys::as_written(&key_columns, row) else { continue };
                self.keys.push(key);
            }
            self.n_rows += 1;
            self.cells.extend(values.row(row));
            match &spec.weights {
                Some(Weights::Values(weights)) => {
                    self.weights.extend(weights.get(self.n_read + row))
                }
                Some(Weights::Column(_)) => self.weights.extend(cases.numbers.row(row)),
                None => {}
            }
        }
        // What the model drops must not reach a pin.
        let features = cases.model.schema().features.iter();
        for (&input, _) in features.filter(|(_, feature)| feature.dropped) {
            let cells = self.cells[first_cell..].iter_mut().skip(input);
            cells.step_by(cases.n_inputs().max(1)).for_each(|cell| *cell = f64::NAN);
        }
        self.model = Some(cases.model_with_labels(self.model.as_ref().unwrap_or(&cases.model))?);
        self.n_read += cases.n_rows();
        Ok(())
    }

    fn finish(self, last: &Cases, spec: &Spec, mut notices: Vec<String>) -> Result<Read> {
        if let Some(Weights::Values(weights)) = &spec.weights
            && weights.len() != self.n_read
        {
            let rows = self.n_read;
            let found = weights.len();
            return Err(treeshap_core::Error::Count { what: "weights", rows, found }.into());
        }
        let filter = spec.filter.iter().map(Filter::to_string);
        let conditions = filter.chain(spec.where_response.iter().map(ResponseRange::to_string));
        match conditions.reduce(|first, second| format!("{first} and {second}")) {
            Some(filter) if self.n_passed == 0 && self.n_read > 0 => {
                return Err(Error::rows(format!(
                    "none of the {} has {filter}",
                    counted(self.n_read, "row")
                )));
            }
            Some(filter) if self.n_passed == self.n_read => {
                notices.push(format!("every background row has {filter}"));
            }
            _ => {}
        }
        if self.n_rows < self.n_passed {
            let rows = counted(self.n_passed - self.n_rows, "background row");
            let notice = format!("the key is missing in {rows}, and a missing key matches nothing");
            if self.n_rows == 0 {
                return Err(Error::rows(notice));
            }
            notices.push(notice);
        }
        let rows = Array2::from_shape_vec((self.n_rows, last.n_inputs()), self.cells)
            .expect("rows are added whole");
        last.model.check_rows("background rows", rows.view())?;
        let table = match spec.weights {
            Some(_) => Background::weighted(rows.view(), &self.weights)?,
            None => Background::new(rows.view())?,
        };
        let mut peers = Peers {
            against: Against::Background(table.clone()),
            keys: None,
            titles: last.layout.titles.clone(),
            loses_zeros: last.values.loses_zeros(&last.model),
            path: None,
        };
        if !spec.match_columns.is_empty() {
            let matching = Matching::new(table, self.keys)?;
            let are_folded = false;
            let keys = Keys::new(&spec.match_columns, &matching, are_folded);
            notices.extend(keys.notices());
            peers.keys = Some(Arc::new(keys));
            peers.against = Against::Matched(matching);
        }
        Ok(Read { peers, model: self.model.unwrap_or_else(|| last.model.clone()), notices })
    }
}

fn passing_rows(cases: &Cases, spec: &Spec, outputs: &Outputs) -> Result<Vec<usize>> {
    let mut rows = Vec::new();
    for row in 0..cases.n_rows() {
        if spec.filter.as_ref().map_or(Ok(true), |filter| passes(filter, cases, row))? {
            rows.push(row);
        }
    }
    match &spec.where_response {
        Some(range) => range.keep(cases, &rows, outputs),
        None => Ok(rows),
    }
}

fn passes(filter: &Filter, cases: &Cases, row: usize) -> Result<bool> {
    let mut passes = true;
    for condition in &filter.conditions {
        let column = &condition.column;
        let cells = cases
            .consulted(column)
            .ok_or_else(|| Error::columns(format!("no column is named {column:?}")))?;
        passes &= condition.holds(&cells[row]).map_err(|fault| {
            let error = Error::new(ErrorKind::Cell, format!("{} {fault}", cells[row].quoted()));
            error.at_cell(RowPlace::Row(cases.row_number(row)), column)
        })?;
    }
    Ok(passes)
}
