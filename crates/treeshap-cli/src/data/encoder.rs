//! Turns cells into a [`Chunk`], for every file format alike.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Cell, CellError, CellReader, DecimalMark, Schema};

use super::layout::Layout;
use super::{Chunk, Id};
use crate::terminal::counted;

/// Unseen labels beyond this many are counted together, so that memory stays bounded.
const MOST_UNSEEN: usize = 20;

/// A column that becomes numbers: a feature, or one of the extra numbers after them.
pub struct Slot {
    /// Its column in the file.
    pub column: usize,
    pub reader: CellReader,
    unseen: BTreeMap<String, usize>,
    other_unseen: usize,
}

pub struct Encoder {
    pub slots: Vec<Slot>,
    /// The columns that are kept as they are written: carried ones, and then consulted ones.
    pub id_columns: Vec<usize>,
    pub n_carried: usize,
    n_features: usize,
    has_unplaced_labels: bool,
    /// Rows by slots.
    cells: Vec<f64>,
    ids: Vec<Id>,
    n_rows: usize,
    spellings: BTreeMap<(usize, u64), String>,
}

impl Encoder {
    pub fn new(
        schema: &Schema,
        layout: &Layout,
        classes: Option<&[String]>,
        takes_codes: bool,
    ) -> Result<Self> {
        let is_number =
            |label: &String| DecimalMark::Point.parse(label).is_some_and(|number| !number.is_nan());
        if !takes_codes && schema.unplaced_labels.iter().flatten().any(is_number) {
            bail!(
                "the model stores numbers as category labels without saying for which columns, so a number here \
                 could be a label or a code; name the pandas category columns with --label-columns, or pass --codes"
            );
        }
        let feature_reader = |feature| match takes_codes {
            true => schema.cell_reader(feature).taking_codes(),
            false => schema.cell_reader(feature),
        };
        let readers = (0..layout.features.len())
            .map(feature_reader)
            .chain(classes.map(CellReader::of_labels))
            .chain(std::iter::repeat(CellReader::default()));
        let slot =
            |(&column, reader)| Slot { column, reader, unseen: BTreeMap::new(), other_unseen: 0 };
        Ok(Self {
            slots: layout.features.iter().chain(&layout.numbers).zip(readers).map(slot).collect(),
            id_columns: [&layout.ids[..], &layout.consulted].concat(),
            n_carried: layout.ids.len(),
            n_features: layout.features.len(),
            has_unplaced_labels: !takes_codes && !schema.unplaced_labels.is_empty(),
            cells: Vec::new(),
            ids: Vec::new(),
            n_rows: 0,
            spellings: BTreeMap::new(),
        })
    }

    /// Adds `count` rows to fill, and gives the number of the first.
    pub fn add_rows(&mut self, count: usize) -> usize {
        self.n_rows += count;
        self.cells.resize(self.n_rows * self.slots.len(), f64::NAN);
        self.ids.resize(self.n_rows * self.id_columns.len(), Id::Null);
        self.n_rows - count
    }

    pub fn set_id(&mut self, row: usize, nth: usize, id: Id) {
        self.ids[row * self.id_columns.len() + nth] = id;
    }

    #[inline]
    pub fn set_text(
        &mut self,
        row: usize,
        slot: usize,
        text: &str,
        mark: DecimalMark,
    ) -> Result<(), CellError> {
        let cell = self.slots[slot].reader.text(text, mark)?;
        self.set(row, slot, cell, || text.into())
    }

    /// NaN is missing.
    #[inline]
    pub fn set_number(&mut self, row: usize, slot: usize, number: f64) -> Result<(), CellError> {
        let cell = self.slots[slot].reader.number(number)?;
        self.set(row, slot, cell, || number.to_string())
    }

    #[inline]
    fn set(
        &mut self,
        row: usize,
        slot: usize,
        cell: Cell,
        text: impl Fn() -> String,
    ) -> Result<(), CellError> {
        if slot >= self.n_features && cell.value.is_nan() {
            return Err(CellError::NotANumber);
        }
        self.cells[row * self.slots.len() + slot] = cell.value;
        if self.slots[slot].reader.is_hashed() {
            // Every label that no split tests shares one negative value.
            let spell = || if cell.value < 0.0 { "another label".into() } else { text() };
            self.spellings.entry((slot, cell.value.to_bits())).or_insert_with(spell);
        }
        if cell.unseen {
            let (Slot { unseen, other_unseen, .. }, label) = (&mut self.slots[slot], text());
            let has_room = unseen.len() < MOST_UNSEEN || unseen.contains_key(&label);
            *(if has_room { unseen.entry(label).or_default() } else { other_unseen }) += 1;
        }
        Ok(())
    }

    /// The error for a cell, which `cell` describes, with the option that would settle it.
    pub fn refuse(&self, cell: String, error: CellError) -> anyhow::Error {
        let way_out = match error {
            CellError::NotANumber | CellError::LabelForCodes if self.has_unplaced_labels => {
                "; the model stores labels without saying for which columns, so name those with --label-columns"
            }
            CellError::LabelForCodes => {
                r#"; give the labels in code order with --categories FILE, as in {"feature": ["a", "b"]}"#
            }
            CellError::UnseenLabel => "; if the file holds category codes, pass --codes",
            _ => "",
        };
        anyhow!("{cell} {error}{way_out}")
    }

    /// The rows added since the last call.
    pub fn take(&mut self, first_row: usize) -> Chunk {
        let (n_rows, n_features) = (std::mem::take(&mut self.n_rows), self.n_features);
        let capacity = self.cells.len();
        let cells = std::mem::replace(&mut self.cells, Vec::with_capacity(capacity));
        let mut values = Array2::from_shape_vec((n_rows, self.slots.len()), cells)
            .expect("rows are added whole");
        let numbers = values.slice(treeshap_core::ndarray::s![.., n_features..]).to_owned();
        values.slice_collapse(treeshap_core::ndarray::s![.., ..n_features]);
        let (ids, spellings) = (std::mem::take(&mut self.ids), self.spellings.clone());
        Chunk { first_row, values, ids, numbers, spellings, ..Chunk::default() }
    }

    /// `names` are the file's columns.
    pub fn notices(&self, names: &[String]) -> Vec<String> {
        let mut notices = Vec::new();
        for slot in &self.slots {
            let labels =
                slot.unseen.iter().map(|(label, &count)| (format!("the label {label:?}"), count));
            let effect =
                if slot.reader.is_hashed() { "matches no split" } else { "counts as missing" };
            for (what, count) in labels
                .chain([("some further label".into(), slot.other_unseen)])
                .filter(|&(_, count)| count > 0)
            {
                let (column, rows) = (&names[slot.column], counted(count, "row"));
                notices.push(format!("column {column:?} has {what} in {rows}; training never saw it, so it {effect}, as in the model's library"));
            }
        }
        notices
    }
}
