//! A background that differs from row to row: the rows of a table that have the same key.

use std::collections::BTreeMap;
use std::sync::Arc;

use treeshap_core::engine::try_zeros;
use treeshap_core::ndarray::{Array1, Array2, Axis};
use treeshap_core::{
    Background, Batch, Ensemble, Error, Explainer, Explanation, Reference, Result, number_label,
};

use crate::Setup;

/// Up to this many pairs of a row and a background row cost less than compiling for their key.
const MOST_PAIRS: usize = 4096;

/// A key for each background row. Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Matching(Arc<Keys>);

#[derive(Debug, PartialEq, Eq)]
struct Keys {
    columns: Vec<String>,
    keys: Vec<String>,
    rows: BTreeMap<String, Vec<usize>>,
}

/// The key made of one row's cells. `3.0` is the same cell as `3`, but `03` is not.
pub fn match_key(cells: impl IntoIterator<Item: AsRef<str>>) -> String {
    let part = |cell: &str| match cell.parse() {
        Ok(number) if cell.contains('.') => number_label(number),
        _ => cell.replace('\\', "\\\\").replace('|', "\\|"),
    };
    cells.into_iter().map(|cell| part(cell.as_ref().trim())).collect::<Vec<_>>().join("|")
}

impl Matching {
    /// `keys` has a [`match_key`] for each background row, made from its cells in `columns`.
    pub fn new(columns: Vec<String>, keys: Vec<String>) -> Self {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        keys.iter()
            .enumerate()
            .for_each(|(row, key)| rows.entry(key.clone()).or_default().push(row));
        Self(Arc::new(Keys { columns, keys, rows }))
    }

    /// The names of the columns that keys are made from.
    pub fn columns(&self) -> &[String] {
        &self.0.columns
    }

    /// The key of each background row.
    pub fn keys(&self) -> &[String] {
        &self.0.keys
    }

    pub(crate) fn rows_for(&self, row: usize, key: &str) -> Result<&[usize]> {
        self.0
            .rows
            .get(key)
            .map(Vec::as_slice)
            .ok_or_else(|| Error::NoMatch { row, key: key.into() })
    }

    /// The background rows of each key.
    pub(crate) fn classes(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.0.rows.values()
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self::new(
            self.0.columns.clone(),
            rows.iter().map(|&row| self.0.keys[row].clone()).collect(),
        )
    }
}

/// Every method with a background is a weighted mean over its rows, so pairs can be explained apart.
pub(crate) struct Matched {
    setup: Setup,
    matching: Matching,
    table: Background,
    paired: Box<dyn Explainer>,
}

/// Some rows of a batch, to be explained together.
#[derive(Default)]
struct Part {
    rows: Vec<usize>,
    weights: Vec<f64>,
    references: Vec<f64>,
}

impl Matched {
    pub fn new(setup: &Setup, matching: &Matching) -> Result<Self> {
        let table = setup.background.clone().ok_or(Error::EmptyBackground)?;
        treeshap_core::engine::WeightedBlock::new(&setup.model, &table)?;
        let paired = setup.against(Some(&Background::paired()))?;
        Ok(Self { setup: setup.clone(), matching: matching.clone(), table, paired })
    }

    /// Adds the weighted results of `part` to `out`, and empties it.
    fn add(
        explainer: &dyn Explainer,
        batch: &Batch<'_>,
        part: &mut Part,
        out: &mut Explanation,
    ) -> Result<()> {
        let Part { rows, weights, references } = std::mem::take(part);
        let table = |cells| Array2::from_shape_vec((rows.len(), batch.rows.dim().1), cells).ok();
        let inputs = table(rows.iter().flat_map(|&row| batch.rows.row(row)).collect())
            .expect("rows are whole");
        let references = table(references).filter(|_| !rows.is_empty());
        let labels: Option<Array1<f64>> = batch.labels.map(|labels| labels.select(Axis(0), &rows));
        let pairs = Batch {
            references: references.as_ref().map(|references| references.view().into()),
            labels: labels.as_ref().map(|labels| labels.view()),
            ..inputs.view().into()
        };
        let mut found = Explanation::default();
        if !rows.is_empty() {
            explainer
                .explain_into(pairs, &mut found)
                .map_err(|error| error.renumbered(|at| rows[at]))?;
        }
        for (at, (&row, &weight)) in rows.iter().zip(&weights).enumerate() {
            out.values
                .index_axis_mut(Axis(0), row)
                .scaled_add(weight, &found.values.index_axis(Axis(0), at));
            out.base_values.row_mut(row).scaled_add(weight, &found.base_values.row(at));
            out.predictions.row_mut(row).assign(&found.predictions.row(at));
        }
        Ok(())
    }
}

impl Explainer for Matched {
    fn model(&self) -> &Ensemble {
        &self.setup.model
    }

    fn base_values(&self) -> Option<&[f64]> {
        None
    }

    fn explain_into(&self, batch: Batch<'_>, out: &mut Explanation) -> Result<()> {
        let (keys, n_rows) = (batch.keys.ok_or(Error::Needs { what: "keys" })?, batch.n_rows());
        for (what, found) in
            [("keys", keys.len()), ("labels", batch.labels.map_or(n_rows, |labels| labels.len()))]
        {
            if found != n_rows {
                return Err(Error::Count { what, rows: n_rows, found });
            }
        }
        if batch.references.is_some() {
            return Err(Error::Unused { what: "paired references" });
        }
        // Explaining no rows checks the rest of the batch and describes the result.
        let (none, (table, _)) =
            (batch.slice(0..0), self.table.table().ok_or(Error::EmptyBackground)?);
        self.paired.explain_into(Batch { keys: None, references: Some(none.rows), ..none }, out)?;
        if table.ncols() != batch.rows.dim().1 {
            let expected = treeshap_core::Width::Exactly(table.ncols());
            return Err(Error::Width { what: "rows", expected, found: batch.rows.dim().1 });
        }
        let (_, n_players, n_outputs) = out.values.dim();
        out.values = try_zeros((n_rows, n_players, n_outputs))?;
        (out.base_values, out.predictions) =
            (try_zeros((n_rows, n_outputs))?, try_zeros((n_rows, n_outputs))?);
        out.reference = Reference::Matched;

        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for (row, key) in keys.iter().enumerate() {
            self.matching.rows_for(row, key)?;
            by_key.entry(key).or_default().push(row);
        }
        let mut pairs = Part::default();
        for (key, rows) in by_key {
            if let Some(monitor) = batch.monitor {
                monitor.check()?;
                monitor.add_rows(rows.len());
            }
            let background = self.table.select(self.matching.rows_for(rows[0], key)?);
            let background =
                background.map_err(|_| Error::NoMatch { row: rows[0], key: key.clone() })?;
            let (table, weights) = background.table().ok_or(Error::EmptyBackground)?;
            if rows.len() * weights.len() > MOST_PAIRS {
                let mut part =
                    Part { weights: vec![1.0; rows.len()], rows, references: Vec::new() };
                Self::add(&self.setup.against(Some(&background))?, &batch, &mut part, out)?;
                continue;
            }
            for row in rows {
                pairs.rows.extend(std::iter::repeat_n(row, weights.len()));
                pairs.weights.extend(weights);
                pairs.references.extend(table);
            }
            if pairs.rows.len() >= MOST_PAIRS {
                Self::add(&self.paired, &batch, &mut pairs, out)?;
            }
        }
        Self::add(&self.paired, &batch, &mut pairs, out)
    }
}
