//! Owners of the library's handles, as a binding in another language would have them.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use serde_json::Value;
use treeshap_c::*;

pub struct Handle(pub *mut TreeshapExplainer);

pub struct Prepared(*mut TreeshapQuestion);

// SAFETY: the header promises it.
unsafe impl Sync for Handle {}
// SAFETY: likewise.
unsafe impl Sync for Prepared {}

fn c_text(text: impl ToString) -> CString {
    CString::new(text.to_string()).unwrap()
}

/// Copies text that the library has just given, and frees it.
pub fn take(text: *mut c_char) -> String {
    assert!(!text.is_null());
    // SAFETY: it is the library's text.
    let copy = unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned();
    // SAFETY: it is not used again.
    unsafe { treeshap_free_text(text) };
    copy
}

/// What a call gives, or its error. It must give exactly one of them.
pub fn checked<T: Default + PartialEq>(
    call: impl FnOnce(*mut *mut c_char) -> T,
) -> Result<T, String> {
    let mut error = std::ptr::dangling_mut();
    let given = call(&raw mut error);
    assert_eq!(given == T::default(), !error.is_null());
    if error.is_null() { Ok(given) } else { Err(take(error)) }
}

#[track_caller]
pub fn assert_says<T>(outcome: Result<T, String>, words: &str) {
    let Err(message) = outcome else { panic!("no error says {words:?}") };
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

impl Handle {
    pub fn open(path: &str, choices: impl ToString) -> Result<Self, String> {
        let path = c_text(path);
        let choices = c_text(choices);
        // SAFETY: both are text.
        checked(|error| unsafe { treeshap_open(path.as_ptr(), choices.as_ptr(), error) }).map(Self)
    }

    pub fn open_bytes(bytes: &[u8]) -> Result<Self, String> {
        // SAFETY: the length is the slice's.
        let open =
            |error| unsafe { treeshap_open_bytes(bytes.as_ptr(), bytes.len(), null_mut(), error) };
        checked(open).map(Self)
    }

    pub fn describe(&self) -> Value {
        // SAFETY: the handle is open.
        take(unsafe { treeshap_describe(self.0, null_mut()) }).parse().unwrap()
    }

    pub fn shape(&self) -> TreeshapShape {
        // SAFETY: the handle is open.
        unsafe { treeshap_shape(self.0) }
    }

    pub fn prepare(&self, question: impl ToString) -> Result<Prepared, String> {
        let question = c_text(question);
        // SAFETY: the handle is open, and the question is text.
        checked(|error| unsafe { treeshap_prepare(self.0, question.as_ptr(), error) }).map(Prepared)
    }

    pub fn explain<const WIDTH: usize>(
        &self,
        rows: &[[f64; WIDTH]],
        values: &mut [f64],
        base_values: &mut [f64],
    ) -> Result<bool, String> {
        // SAFETY: the handle is open, and the lengths are the slices'.
        checked(|error| unsafe {
            treeshap_explain(
                self.0,
                rows.as_ptr().cast(),
                rows.len(),
                WIDTH,
                values.as_mut_ptr(),
                values.len(),
                base_values.as_mut_ptr(),
                base_values.len(),
                error,
            )
        })
    }
}

impl Prepared {
    pub fn ask_bytes(&self, request: &[u8]) -> Value {
        // SAFETY: the handle is open, and the length is the slice's.
        take(unsafe { treeshap_ask(self.0, request.as_ptr().cast(), request.len()) })
            .parse()
            .unwrap()
    }

    pub fn ask(&self, row: &Value) -> Value {
        self.ask_bytes(row.to_string().as_bytes())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { treeshap_close(self.0) }
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { treeshap_free_question(self.0) }
    }
}
