//! The C interface, from which `include/treeshap.h` is generated. It only passes buffers:
//! [`treeshap_explain::Responder`] does the work.
//!
//! An error goes back through an argument, and not through a thread's last error, because Go and
//! Java may move a caller to another thread between two calls.
#![allow(unsafe_code, reason = "this crate is the boundary")]

mod boundary;

use std::ffi::{CString, c_char};
use std::sync::Arc;

use treeshap_explain::ndarray::ArrayView2;
use treeshap_explain::{Answer, Choices, Explainer, Model, Query, Responder, Result};

use self::boundary::{Buffer, caught, give_text, reporting, usage};

/// A model with its choices.
pub struct TreeshapExplainer(Arc<Explainer>);

/// An explainer with one question, ready to be asked of rows.
pub struct TreeshapQuestion(Responder);

/// The sizes of the arrays of `treeshap_explain`.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TreeshapShape {
    /// The numbers in a row.
    pub n_features: usize,
    /// What gets a value: each feature, or each group of them.
    pub n_players: usize,
    /// The outputs that are explained.
    pub n_outputs: usize,
}

/// Opens a model file or a pinned explainer. Free it with `treeshap_close`.
///
/// `choices` is NULL or JSON, as in `{"background": "customers.csv", "spec": {"method": "ig"}}`.
///
/// # Safety
///
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_open(
    path: *const c_char,
    choices: *const c_char,
    error: *mut *mut c_char,
) -> *mut TreeshapExplainer {
    let open = || {
        // SAFETY: the caller gives null or text.
        let path = unsafe { boundary::text(path, "path") }?;
        // SAFETY: likewise.
        let choices = unsafe { read_choices(choices) }?;
        give_explainer(&Model::open_with(path, &choices.model)?, &choices)
    };
    // SAFETY: the caller gives null or room for a pointer.
    unsafe { reporting(error, open) }
}

/// As `treeshap_open`, from the contents of a file. They are not needed after the call.
///
/// # Safety
///
/// Each pointer is NULL or valid, and `bytes` has `n_bytes` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_open_bytes(
    bytes: *const u8,
    n_bytes: usize,
    choices: *const c_char,
    error: *mut *mut c_char,
) -> *mut TreeshapExplainer {
    let open = || {
        // SAFETY: the caller gives null or that many bytes.
        let bytes = unsafe { boundary::array(bytes, n_bytes, "bytes") }?;
        // SAFETY: the caller gives null or text.
        let choices = unsafe { read_choices(choices) }?;
        give_explainer(&Model::from_bytes(bytes, &choices.model)?, &choices)
    };
    // SAFETY: the caller gives null or room for a pointer.
    unsafe { reporting(error, open) }
}

/// # Safety
///
/// `choices` is null or text.
unsafe fn read_choices(choices: *const c_char) -> Result<Choices> {
    if choices.is_null() {
        return Ok(Choices::default());
    }
    // SAFETY: as the caller promises.
    Choices::from_json(unsafe { boundary::text(choices, "choices") }?.as_bytes())
}

fn give_explainer(model: &Model, choices: &Choices) -> Result<*mut TreeshapExplainer> {
    let explainer = TreeshapExplainer(choices.explainer(model)?.into());
    Ok(Box::into_raw(Box::new(explainer)))
}

/// The names, labels, method, fingerprint and notices of an explainer, as a JSON object. Free it
/// with `treeshap_free_text`.
///
/// # Safety
///
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_describe(
    explainer: *const TreeshapExplainer,
    error: *mut *mut c_char,
) -> *mut c_char {
    let describe = || {
        // SAFETY: the caller gives null or an open handle.
        let explainer = unsafe { boundary::handle(explainer, "explainer") }?;
        Ok(give_text(explainer.0.description()))
    };
    // SAFETY: the caller gives null or room for a pointer.
    unsafe { reporting(error, describe) }
}

/// Checks a question, as in `{"ask": "reasons", "adverse": "high"}`, and compiles what it needs.
/// Free it with `treeshap_free_question`, before or after its explainer.
///
/// # Safety
///
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_prepare(
    explainer: *const TreeshapExplainer,
    question: *const c_char,
    error: *mut *mut c_char,
) -> *mut TreeshapQuestion {
    let prepare = || {
        // SAFETY: the caller gives null or an open handle.
        let explainer = unsafe { boundary::handle(explainer, "explainer") }?;
        // SAFETY: the caller gives null or text.
        let question = unsafe { boundary::text(question, "question") }?;
        let query = Query::from_json(question.as_bytes())?;
        let responder = Responder::new(explainer.0.clone(), query)?;
        Ok(Box::into_raw(Box::new(TreeshapQuestion(responder))))
    };
    // SAFETY: the caller gives null or room for a pointer.
    unsafe { reporting(error, prepare) }
}

/// Asks a question of one row, which is a JSON object and needs no zero byte after it.
///
/// The answer is `{"records": [...]}` or `{"error": "..."}`, and never NULL. Free it with
/// `treeshap_free_text`.
///
/// # Safety
///
/// Each pointer is NULL or valid, and `request` has `n_bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_ask(
    question: *const TreeshapQuestion,
    request: *const c_char,
    n_bytes: usize,
) -> *mut c_char {
    let ask = || {
        // SAFETY: the caller gives null or an open handle.
        let question = unsafe { boundary::handle(question, "question") }?;
        // SAFETY: the caller gives null or that many bytes.
        let request = unsafe { boundary::array(request.cast::<u8>(), n_bytes, "request") }?;
        Ok(question.0.respond(request))
    };
    give_text(caught(ask).unwrap_or_else(|error| {
        let mut json = Vec::new();
        Answer::write_error(&error.to_string(), &mut json);
        json
    }))
}

/// The sizes that `treeshap_explain` works with; all 0 for NULL.
///
/// # Safety
///
/// The pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_shape(explainer: *const TreeshapExplainer) -> TreeshapShape {
    // SAFETY: the caller gives null or an open handle.
    unsafe { explainer.as_ref() }.map(TreeshapExplainer::shape).unwrap_or_default()
}

/// Explains `rows[n_rows][n_features]`, in the model's feature order. NaN is missing. A label is its
/// position in the `categories` of `treeshap_describe`; CatBoost's text labels have none, and need
/// `treeshap_ask`. The first call compiles the model, unless a question has.
///
/// It fills `values[n_rows][n_players][n_outputs]` and `base_values[n_rows][n_outputs]`. `n_values`
/// and `n_base_values` are the lengths of those arrays, and must be exactly right. After a failure
/// both arrays are as they were.
///
/// # Safety
///
/// Each pointer is NULL or valid for its length, and the arrays do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_explain(
    explainer: *const TreeshapExplainer,
    rows: *const f64,
    n_rows: usize,
    n_features: usize,
    values: *mut f64,
    n_values: usize,
    base_values: *mut f64,
    n_base_values: usize,
    error: *mut *mut c_char,
) -> bool {
    let explain = || {
        // SAFETY: the caller gives null or an open handle.
        let explainer = unsafe { boundary::handle(explainer, "explainer") }?;
        if !explainer.0.takes_bare_rows() {
            return Err(usage(
                "an array has no keys, labels, offsets or references; ask with JSON",
            ));
        }
        let shape = explainer.shape();
        let n_totals = n_rows.saturating_mul(shape.n_outputs);
        check_size("n_features", n_features, shape.n_features)?;
        check_size("n_values", n_values, n_totals.saturating_mul(shape.n_players))?;
        check_size("n_base_values", n_base_values, n_totals)?;

        // SAFETY: the caller gives null or that many numbers.
        let rows = unsafe { boundary::array(rows, n_rows.saturating_mul(n_features), "rows") }?;
        let values = Buffer::new(values, n_values, "values")?;
        let base_values = Buffer::new(base_values, n_base_values, "base_values")?;
        let rows = ArrayView2::from_shape((n_rows, n_features), rows).map_err(usage)?;
        let found = explainer.0.explain_numbers(rows.into())?;
        // SAFETY: the caller gives room for that many numbers, apart from the rows.
        unsafe { values.fill(&found.values) };
        // SAFETY: likewise.
        unsafe { base_values.fill(&found.base_values) };
        Ok(true)
    };
    // SAFETY: the caller gives null or room for a pointer.
    unsafe { reporting(error, explain) }
}

impl TreeshapExplainer {
    fn shape(&self) -> TreeshapShape {
        let legend = self.0.legend();
        TreeshapShape {
            n_features: legend.inputs.len(),
            n_players: legend.players.len(),
            n_outputs: legend.outputs.count,
        }
    }
}

fn check_size(name: &str, given: usize, needed: usize) -> Result<()> {
    if given == needed {
        return Ok(());
    }
    Err(usage(format!("{name} is {given}, but must be {needed}")))
}

/// Frees an explainer. NULL is allowed.
///
/// # Safety
///
/// No other call is using it, and none will.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_close(explainer: *mut TreeshapExplainer) {
    // SAFETY: the caller gives up a handle of ours, or gives null.
    unsafe { boundary::free(explainer) }
}

/// Frees a question. NULL is allowed.
///
/// # Safety
///
/// No other call is using it, and none will.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_free_question(question: *mut TreeshapQuestion) {
    // SAFETY: the caller gives up a handle of ours, or gives null.
    unsafe { boundary::free(question) }
}

/// Frees an answer, a description or an error. NULL is allowed.
///
/// # Safety
///
/// The text came from this library, has kept its length, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn treeshap_free_text(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: `give_text` made it from a `CString`.
        drop(unsafe { CString::from_raw(text) });
    }
}
