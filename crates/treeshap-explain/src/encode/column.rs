//! Encodes the column of one feature.

use treeshap_core::ndarray::ArrayViewMut1;
use treeshap_core::{Categories, Ensemble, Input, Missing, Unseen};

use super::cases::Carried;
use super::reader::FeatureReader;
use super::tally::{Fate, Tally};
use crate::table::truth_word;
use crate::{Cell, Dictionary, Error, Remedy, Result, Series, Table};

pub(super) struct FeatureColumn<'a> {
    pub model: &'a Ensemble,
    pub table: &'a dyn Table,
    pub name: &'a str,
    pub input: Input,
    pub reader: &'a FeatureReader,
}

impl FeatureColumn<'_> {
    /// Whether a feature that the model knows only by code takes the codes of the column's own
    /// category type. Otherwise its cells must be the codes.
    pub fn uses_own_codes(&self, series: &Series<'_>, tally: &mut Tally) -> Result<bool> {
        if !matches!(self.reader.categories(), Some(Categories::Codes)) || series.n_rows() == 0 {
            return Ok(false);
        }
        if !series.is_category() {
            tally.read_as_codes.insert(self.name.into());
            return Ok(false);
        }
        let has_codes =
            matches!(series, Series::Coded { dictionary: Dictionary::CategoryWithCodes, .. });
        if has_codes && self.model.schema().habits.takes_own_codes {
            tally.own_codes.insert(self.name.into());
            return Ok(true);
        }
        let cause = format!(
            "column {:?} has a category type, but the model knows its categories only by their \
             codes; give the column as those integers",
            self.name
        );
        Err(Error::columns(cause).with_remedy(Remedy::Categories))
    }

    pub fn encode(
        &self,
        series: &Series<'_>,
        mut out: ArrayViewMut1<'_, f64>,
        tally: &mut Tally,
        carried: &mut Carried,
    ) -> Result<()> {
        let is_plain = matches!(self.reader.categories(), None | Some(Categories::Codes));
        match series {
            Series::Numbers(numbers) if is_plain => out.assign(numbers),
            Series::Singles(numbers) if is_plain => {
                out.zip_mut_with(numbers, |out, &it| *out = it.into())
            }
            Series::Integers(integers) if is_plain => {
                out.zip_mut_with(integers, |out, &it| *out = it as f64)
            }
            _ => return self.encode_cells(series, out, tally, carried),
        }
        let feature = self.reader.book().feature();
        if (feature.missing == Missing::Refused || feature.has_limits())
            && let Some(row) = out.iter().position(|&it| self.reader.book().number(it).is_err())
        {
            self.encode_cell(&series.cell(row), row, 1, tally, carried)?;
        }
        Ok(())
    }

    fn encode_cells(
        &self,
        series: &Series<'_>,
        mut out: ArrayViewMut1<'_, f64>,
        tally: &mut Tally,
        carried: &mut Carried,
    ) -> Result<()> {
        match series {
            // Each distinct cell is read once. One that no row has may be unknown without harm.
            Series::Coded { codes, values, .. } if codes.len() > values.len() => {
                let slot = |code: u32| (code as usize).min(values.len());
                let mut counts = vec![0; values.len() + 1];
                for &code in codes {
                    counts[slot(code)] += 1;
                }
                let mut encoded = vec![None; values.len() + 1];
                for (row, (out, &code)) in out.iter_mut().zip(codes).enumerate() {
                    *out = match encoded[slot(code)] {
                        Some(value) => value,
                        None => {
                            let count = counts[slot(code)];
                            self.encode_cell(&series.cell(row), row, count, tally, carried)?
                        }
                    };
                    encoded[slot(code)] = Some(*out);
                }
            }
            Series::Cells(cells) => {
                let truths = self.as_truths(cells);
                let cells = truths.as_ref().unwrap_or(cells);
                for (row, (out, cell)) in out.iter_mut().zip(cells).enumerate() {
                    *out = self.encode_cell(cell, row, 1, tally, carried)?;
                }
            }
            _ => {
                for (row, out) in out.iter_mut().enumerate() {
                    *out = self.encode_cell(&series.cell(row), row, 1, tally, carried)?;
                }
            }
        }
        Ok(())
    }

    /// Where written labels are hashed as they are, a column of nothing but `True` and `False` was
    /// truth values all the same, unless the splits test those words.
    fn as_truths<'c>(&self, cells: &[Cell<'c>]) -> Option<Vec<Cell<'c>>> {
        if !self.reader.lacks_list() {
            return None;
        }
        let tests = |word: &str| self.reader.book().find_text(word).is_some();
        let truth = |cell: &Cell<'_>| match cell {
            Cell::Written(text) if !tests(text) => truth_word(text.trim()).map(Cell::Truth),
            _ => None,
        };
        cells.iter().map(truth).collect()
    }

    /// `row` is the first of the `count` rows that have the cell.
    #[inline]
    fn encode_cell(
        &self,
        cell: &Cell<'_>,
        row: usize,
        count: usize,
        tally: &mut Tally,
        carried: &mut Carried,
    ) -> Result<f64> {
        let dialect = self.table.dialect();
        let encoded = self.reader.read(cell, dialect).map_err(|fault| {
            let has_unplaced_labels = !self.model.schema().unplaced_labels.is_empty();
            fault
                .about(cell, dialect.mark, has_unplaced_labels)
                .at_cell(self.table.locate(row), self.name)
        })?;
        if self.reader.is_hashed() {
            // Unless hashes are kept, every label that no split tests shares one negative value.
            let spell = || {
                if encoded.value < 0.0 && !self.reader.book().feature().keeps_hashes {
                    "another label".into()
                } else {
                    cell.spelling().unwrap_or_default().into()
                }
            };
            carried.spellings.entry((self.input, encoded.value.to_bits())).or_insert_with(spell);
        }
        if encoded.is_unseen {
            let fate = self.fate_of_unseen();
            let is_none = matches!(cell, Cell::Null);
            if fate == Fate::Encoded && self.reader.book().takes_labels() {
                let spell = || cell.spelling().map_or("None".into(), |it| it.trim().into());
                carried
                    .spellings
                    .entry((self.input, encoded.value.to_bits()))
                    .or_insert_with(spell);
            }
            let label = if is_none { "None".into() } else { cell.quoted() };
            tally.add_unseen(self.name, fate, label, count);
        }
        Ok(encoded.value)
    }

    fn fate_of_unseen(&self) -> Fate {
        if self.reader.lacks_list() {
            Fate::HashedAsWritten
        } else if self.reader.is_hashed() {
            Fate::MatchesNoSplit
        } else if self.reader.book().feature().unseen() == Unseen::Other {
            Fate::Encoded
        } else {
            Fate::Missing
        }
    }
}

/// Writes the codes of a column's own category type.
pub(super) fn own_codes(series: &Series<'_>, mut out: ArrayViewMut1<'_, f64>) {
    let Series::Coded { codes, .. } = series else { return };
    for (row, (out, &code)) in out.iter_mut().zip(codes).enumerate() {
        *out = if series.cell(row).spelling().is_some() { code.into() } else { f64::NAN };
    }
}
