//! Answers one request at a time: a JSON object in, a line of JSON out. The command's `--stream`
//! and the C library are both this.
//!
//! Nothing is learnt from a request, so none can change the answer to a later one.

mod answer;
mod choices;
mod description;
mod lines;
mod question;
mod request;
mod strict;

use std::sync::Arc;

pub use self::answer::Answer;
pub use self::choices::Choices;
pub use self::question::{Query, Question};
use self::request::RequestReader;
pub(crate) use self::strict::check_unique_keys;
use crate::{Cases, Error, Explainer, Records, Remedy, Result, RowPlace};

/// An explainer with one question, checked once and then asked of each row that comes. It can be
/// shared between threads.
///
/// ```
/// use treeshap_explain::{Explainer, Query, Responder};
/// # std::env::set_current_dir(treeshap_testkit::fixtures().join("credit"))?;
///
/// let query = Query::from_json(br#"{"ask": "reasons", "adverse": "high", "top": 2}"#)?;
/// let responder = Responder::new(Explainer::open("model.json")?, query)?;
///
/// let request = br#"{"income": 49400, "debt_ratio": 0.33, "utilization": 0.51,
///     "late_payments": 2, "years_employed": 2, "housing": "other"}"#;
/// let answer: serde_json::Value = serde_json::from_slice(&responder.respond(request))?;
/// assert_eq!(answer["records"][0]["reasons"][0]["name"], "late_payments");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Responder {
    explainer: Arc<Explainer>,
    query: Query,
    reader: RequestReader,
}

impl Responder {
    /// Compiles what the question needs. It fails for a question that no row could have an answer to.
    pub fn new(explainer: impl Into<Arc<Explainer>>, query: Query) -> Result<Self> {
        let explainer = explainer.into();
        if explainer.spec().paired {
            let cause = "paired references go by the rows' order, and requests have none";
            return Err(Error::usage(cause).with_remedy(Remedy::MatchInstead));
        }
        let reader = RequestReader::new(&explainer, query.sparse)?;
        let responder = Self { explainer, query, reader };
        let no_rows = responder.explainer.read(&responder.reader.no_rows())?;
        responder.find(no_rows)?;
        Ok(responder)
    }

    /// The explainer.
    pub fn explainer(&self) -> &Explainer {
        &self.explainer
    }

    /// The answer to one JSON object, as JSON without a line's end: `{"records": [...]}` with any
    /// `notices` beside it, or `{"error": "..."}`.
    pub fn respond(&self, request: &[u8]) -> Vec<u8> {
        let mut json = Vec::new();
        match self.answer(request, 0) {
            Ok(answer) => answer.write(&mut json),
            Err(error) => Answer::write_error(&error.to_string(), &mut json),
        }
        json
    }

    /// The same before it is written, and as the row with this number.
    pub fn answer(&self, request: &[u8], row: usize) -> Result<Answer> {
        let line = row as u64 + 1;
        let answer = || {
            let request = self.reader.read(request, line)?;
            let cases = self.explainer.read_alone(&request, row)?;
            let mut notices = cases.notices().to_vec();
            notices.extend(request.notice());
            let records = self.find(cases)?;
            notices.extend_from_slice(records.notices());
            Ok(Answer { records, notices })
        };
        answer().map_err(|error: Error| match error.place().row {
            Some(_) => error,
            None => error.within(RowPlace::Line(line)),
        })
    }

    fn find(&self, mut cases: Cases) -> Result<Box<dyn Records>> {
        if let Some(output) = &self.query.output {
            cases = cases.for_output(output.clone());
        }
        self.query.question.ask(&self.explainer, cases)
    }
}
