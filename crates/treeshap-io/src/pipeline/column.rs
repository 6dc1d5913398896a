//! One column of one member, and what its splits see of a value that the steps hand to it.

use std::collections::BTreeSet;

use treeshap_core::{
    Categories, Codebook, Column, Encoded, Input, Label, Missing, Precision, Schema, ValueError,
};

use super::Member;
use super::document::{Source, StepOutput};

/// A value as the splits see it, or none if the pipeline gives no prediction for it.
pub(super) type Seen = Option<f64>;

/// What the splits on a column test.
#[derive(Debug, Default)]
pub(super) struct ColumnTests {
    pub thresholds: Vec<f64>,
    pub codes: BTreeSet<u32>,
}

/// Which column of which member.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ColumnId {
    pub member: usize,
    /// Its position among the member's features.
    pub feature: usize,
}

pub(super) struct MemberColumn<'a> {
    pub id: ColumnId,
    pub schema: &'a Schema,
    pub source: Source,
    pub tested: ColumnTests,
    pub column: Column,
    /// Whether a zero is left out of a sparse matrix, and so is missing to the member.
    pub loses_zeros: bool,
    book: Codebook,
}

impl<'a> MemberColumn<'a> {
    pub fn new(id: ColumnId, member: &'a Member<'_>, source: Source, tested: ColumnTests) -> Self {
        let feature = id.feature;
        let schema = member.model.schema();
        Self {
            column: Column::new(schema, Input(feature), member.model.is_categorical(feature)),
            loses_zeros: member.part.sparse && schema.rules.absent_is_missing,
            book: Codebook::new(schema.feature(feature)),
            id,
            schema,
            source,
            tested,
        }
    }

    pub fn categories(&self) -> Option<&Categories> {
        self.book.feature().categories.as_ref()
    }

    pub fn precision(&self) -> Precision {
        self.schema.precision(self.column.input())
    }

    pub fn takes_labels(&self) -> bool {
        self.book.takes_labels()
    }

    pub fn of_output(&self, output: &StepOutput) -> Seen {
        match output {
            StepOutput::Number(number) => self.of_number(number.0),
            StepOutput::Text(text) => self.prepare(self.book.text(text)),
            StepOutput::Refused => None,
        }
    }

    pub fn of_number(&self, number: f64) -> Seen {
        let is_absent = self.loses_zeros && number == 0.0;
        self.prepare(self.book.number(if is_absent { f64::NAN } else { number }))
    }

    /// A raw label that reaches it as it is.
    pub fn of_label(&self, label: &Label) -> Seen {
        match label {
            Label::Null => self.prepare(self.book.null()),
            Label::Text(text) | Label::Plain(text) => self.prepare(self.book.text(text)),
            Label::Number(numeral) => match (self.book.find_numeral(numeral), &numeral[..]) {
                (Some(found), _) => self.prepare(Ok(found)),
                (None, "True") => self.of_number(1.0),
                (None, "False") => self.of_number(0.0),
                (None, _) => self.of_number(numeral.parse().ok()?),
            },
        }
    }

    /// A raw label that reaches it as it is, and that no member knows.
    pub fn of_unseen(&self) -> Seen {
        match self.categories() {
            Some(Categories::Numbers(_)) => self.of_number(f64::INFINITY),
            Some(Categories::Codes) => self.of_number(u32::MAX.into()),
            _ => self.prepare(self.book.unseen()),
        }
    }

    /// The raw number that the member reads as missing, if numbers reach it as they are.
    pub fn marker(&self) -> Option<f64> {
        let zero = self.schema.reads_zero_as_missing(self.column.input()).then_some(0.0);
        let marker = self.schema.rules.missing_marker.or(zero);
        marker.filter(|marker| marker.is_finite() && self.source.keeps_values())
    }

    /// A raw input that is missing.
    pub fn of_missing(&self) -> Seen {
        match &self.source.missing {
            Some(output) => self.of_output(output),
            None => self.of_number(f64::NAN),
        }
    }

    fn prepare(&self, encoded: Result<Encoded, ValueError>) -> Seen {
        let mut value = encoded.ok()?.value;
        self.column.prepare(std::slice::from_mut(&mut value));
        let is_refused = value.is_nan() && self.book.feature().missing == Missing::Refused;
        (!is_refused).then_some(value)
    }
}
