//! A background that differs from row to row: the rows of a table that have the same key.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use treeshap_core::ndarray::{Array2, Axis};
use treeshap_core::{
    Background, Batch, DEFAULT_TABLE_BYTES, Ensemble, Error, Explainer, Explanation, Monitor,
    Reference, Result, Width, try_zeros,
};

use crate::Recipe;

/// Up to this many pairs of a row and a background row cost less than compiling for their key.
const MOST_PAIRS: usize = 4096;
/// The most numbers in the results that are held at once for rows and pairs.
const MOST_NUMBERS: usize = 1 << 22;
/// A key with fewer background rows than this is never worth keeping compiled.
const FEWEST_ROWS_KEPT: usize = 32;
/// The most nodes, at about 100 bytes each, in all the explainers that are kept.
const MOST_NODES_KEPT: usize = 1 << 21;

/// A background table with a key for each row. Cloning is cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct Matching(Arc<KeyedRows>);

#[derive(Debug, PartialEq)]
struct KeyedRows {
    background: Background,
    keys: Vec<String>,
    rows: BTreeMap<String, Vec<usize>>,
}

impl Matching {
    /// Fails unless there is a key for each row. Keys match only if they are equal.
    pub fn new(background: Background, keys: Vec<String>) -> Result<Self> {
        let (table, _) = background.table().ok_or(Error::EmptyBackground)?;
        if keys.len() != table.nrows() {
            return Err(Error::Count { what: "keys", rows: table.nrows(), found: keys.len() });
        }
        let mut rows = BTreeMap::<String, Vec<usize>>::new();
        for (row, key) in keys.iter().enumerate() {
            rows.entry(key.clone()).or_default().push(row);
        }
        Ok(Self(Arc::new(KeyedRows { background, keys, rows })))
    }

    /// The whole table.
    pub fn background(&self) -> &Background {
        &self.0.background
    }

    /// The key of each of its rows.
    pub fn keys(&self) -> &[String] {
        &self.0.keys
    }

    /// Each key, with its rows.
    pub fn rows_by_key(&self) -> &BTreeMap<String, Vec<usize>> {
        &self.0.rows
    }

    /// The rows with a key. An error names `row` as the one that has it.
    pub(crate) fn background_of(&self, row: usize, key: &str) -> Result<Background> {
        let no_match = || Error::NoMatch { row, key: key.into() };
        let rows = self.0.rows.get(key).ok_or_else(no_match)?;
        // Rows that all weigh nothing are no background either.
        self.background().select(rows).map_err(|_| no_match())
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Result<Self> {
        let keys = rows.iter().map(|&row| self.0.keys[row].clone()).collect();
        Self::new(self.background().select(rows)?, keys)
    }
}

/// Every method with a background is a weighted mean over its rows, so pairs can be explained apart.
pub(crate) struct Matched {
    recipe: Recipe,
    matching: Matching,
    paired: Box<dyn Explainer>,
    /// The commonest keys, each compiled when a row first has it. Compiling again for each batch
    /// would take time in proportion to rows times background rows.
    kept: BTreeMap<String, OnceLock<Box<dyn Explainer>>>,
}

/// Rows of a batch to be explained together, each with the weight of its result.
#[derive(Default)]
struct Picked {
    rows: Vec<usize>,
    weights: Vec<f64>,
    /// A reference for each, row after row; empty if the explainer has its own background.
    references: Vec<f64>,
}

impl Matched {
    pub fn new(recipe: &Recipe, matching: &Matching, monitor: &Monitor) -> Result<Self> {
        let model = recipe.model();
        let (table, _) = matching.background().table().ok_or(Error::EmptyBackground)?;
        model.check_rows("background rows", table)?;

        let n_nodes: usize = model.trees().iter().map(|tree| tree.nodes().len()).sum();
        let mut common: Vec<_> = matching.rows_by_key().iter().collect();
        common.retain(|(_, rows)| rows.len() >= FEWEST_ROWS_KEPT);
        common.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
        common.truncate((MOST_NODES_KEPT / n_nodes.max(1)).max(2));
        let table_bytes = recipe.table_bytes().unwrap_or(DEFAULT_TABLE_BYTES) / (common.len() + 1);
        let recipe = recipe.clone().with_table_bytes(Some(table_bytes));
        Ok(Self {
            paired: recipe.compile(Some(&Background::paired()), monitor)?,
            kept: common.into_iter().map(|(key, _)| (key.clone(), OnceLock::new())).collect(),
            matching: matching.clone(),
            recipe,
        })
    }

    /// Checks a batch, and makes `out` all zeros in its shape.
    fn start(&self, batch: &Batch<'_>, out: &mut Explanation) -> Result<()> {
        let (n_rows, width) = batch.rows.dim();
        let n_keys = batch.keys.ok_or(Error::Needs { what: "keys" })?.len();
        let n_labels = batch.labels.map_or(n_rows, |labels| labels.len());
        let n_offsets = batch.offsets.map_or(n_rows, |offsets| offsets.nrows());
        for (what, found) in [("keys", n_keys), ("labels", n_labels), ("offsets", n_offsets)] {
            if found != n_rows {
                return Err(Error::Count { what, rows: n_rows, found });
            }
        }
        if batch.references.is_some() {
            return Err(Error::Unused { what: "paired references" });
        }
        // Explaining no rows checks the rest of the batch and describes the result.
        let none = batch.slice(0..0);
        self.paired.explain_into(Batch { keys: None, references: Some(none.rows), ..none }, out)?;
        let (table, _) = self.matching.background().table().ok_or(Error::EmptyBackground)?;
        if table.ncols() != width {
            let expected = Width::Exactly(table.ncols());
            return Err(Error::Width { what: "rows", expected, found: width });
        }
        let (_, n_players, n_outputs) = out.values.dim();
        out.values = try_zeros((n_rows, n_players, n_outputs))?;
        out.base_values = try_zeros((n_rows, n_outputs))?;
        out.predictions = try_zeros((n_rows, n_outputs))?;
        out.reference = Reference::Matched;
        Ok(())
    }
}

/// Adds the weighted results of `picked` to `out`, and empties it.
fn add_picked(
    explainer: &dyn Explainer,
    batch: &Batch<'_>,
    picked: &mut Picked,
    out: &mut Explanation,
) -> Result<()> {
    let Picked { rows, weights, references } = std::mem::take(picked);
    if rows.is_empty() {
        return Ok(());
    }
    let shape = (rows.len(), batch.rows.dim().1);
    let inputs = batch.rows.select(&rows);
    let references = Array2::from_shape_vec(shape, references).ok();
    let labels = batch.labels.map(|labels| labels.select(Axis(0), &rows));
    let offsets = batch.offsets.map(|offsets| offsets.select(Axis(0), &rows));
    // Pairs are not rows, so they can be stopped but are not counted.
    let silent = batch.monitor.map(Monitor::uncounted);
    let own_batch = Batch {
        references: references.as_ref().map(|references| references.view().into()),
        labels: labels.as_ref().map(|labels| labels.view()),
        offsets: offsets.as_ref().map(|offsets| offsets.view()),
        monitor: silent.as_ref(),
        ..inputs.view().into()
    };
    let mut found = Explanation::default();
    explainer
        .explain_into(own_batch, &mut found)
        .map_err(|error| error.renumbered(|at| rows[at]))?;
    for (at, (&row, &weight)) in rows.iter().zip(&weights).enumerate() {
        let values = found.values.index_axis(Axis(0), at);
        out.values.index_axis_mut(Axis(0), row).scaled_add(weight, &values);
        out.base_values.row_mut(row).scaled_add(weight, &found.base_values.row(at));
        out.predictions.row_mut(row).assign(&found.predictions.row(at));
    }
    Ok(())
}

/// Adds the results of rows that all have the explainer's own background.
fn add_rows(
    explainer: &dyn Explainer,
    batch: &Batch<'_>,
    rows: &[usize],
    out: &mut Explanation,
) -> Result<()> {
    let mut picked =
        Picked { rows: rows.into(), weights: vec![1.0; rows.len()], references: Vec::new() };
    add_picked(explainer, batch, &mut picked, out)
}

impl Explainer for Matched {
    fn model(&self) -> &Ensemble {
        self.recipe.model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        None
    }

    fn explain_into(&self, batch: Batch<'_>, out: &mut Explanation) -> Result<()> {
        self.start(&batch, out)?;
        let mut rows_by_key = BTreeMap::<&str, Vec<usize>>::new();
        for (row, key) in batch.keys.into_iter().flatten().enumerate() {
            if !self.matching.rows_by_key().contains_key(key) {
                return Err(Error::NoMatch { row, key: key.clone() });
            }
            rows_by_key.entry(key).or_default().push(row);
        }
        let (_, n_players, n_outputs) = out.values.dim();
        let pairs_at_once = (MOST_NUMBERS / (n_players * n_outputs).max(1)).clamp(1, MOST_PAIRS);
        let monitor = batch.monitor.unwrap_or(Monitor::idle());

        let mut pairs = Picked::default();
        for (key, rows) in rows_by_key {
            let background = || self.matching.background_of(rows[0], key);
            let compile = || self.recipe.compile(Some(&background()?), monitor);
            if let Some(slot) = self.kept.get(key) {
                // Not `get_or_init`: a thread that waits there could be the one needed to compile.
                if slot.get().is_none() {
                    _ = slot.set(compile()?);
                }
                add_rows(slot.get().expect("it was just set"), &batch, &rows, out)?;
            } else if rows.len() * self.matching.rows_by_key()[key].len() > MOST_PAIRS {
                add_rows(&compile()?, &batch, &rows, out)?;
            } else {
                let background = background()?;
                let (table, weights) = background.table().ok_or(Error::EmptyBackground)?;
                for &row in &rows {
                    for (reference, &weight) in table.outer_iter().zip(weights) {
                        pairs.rows.push(row);
                        pairs.weights.push(weight);
                        pairs.references.extend(reference);
                        if pairs.rows.len() == pairs_at_once {
                            add_picked(&self.paired, &batch, &mut pairs, out)?;
                        }
                    }
                }
            }
            monitor.add_rows(rows.len());
        }
        add_picked(&self.paired, &batch, &mut pairs, out)
    }
}
