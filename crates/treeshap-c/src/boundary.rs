//! Takes pointers from C and gives them back. Null is an error here, and a panic stops here.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use treeshap_explain::{Error, ErrorKind, Result};

pub fn usage(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Usage, cause)
}

fn is_null(name: &str) -> Error {
    usage(format!("{name} is NULL"))
}

/// Turns a panic into an error. Handles never change, so one cannot be left half changed.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
        Err(usage(format!("a fault in treeshap; please report this: {cause}")))
    })
}

/// What `work` gives, or else null or false with a message in `error`.
///
/// # Safety
///
/// `error` is null or has room for a pointer.
pub unsafe fn reporting<T: Default>(
    error: *mut *mut c_char,
    work: impl FnOnce() -> Result<T>,
) -> T {
    let outcome = caught(work);
    if !error.is_null() {
        let message = outcome.as_ref().err().map(|error| give_text(error.to_string().into()));
        // SAFETY: as the caller promises. The old value is not read.
        unsafe { error.write(message.unwrap_or_default()) };
    }
    outcome.unwrap_or_default()
}

/// Text that the caller now owns. JSON has no zero bytes, but a message may quote one.
pub fn give_text(mut text: Vec<u8>) -> *mut c_char {
    text.retain(|&byte| byte != 0);
    CString::new(text).unwrap_or_default().into_raw()
}

/// # Safety
///
/// `text` is null, or ends with a zero byte and outlives `'a`.
pub unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    if text.is_null() {
        return Err(is_null(name));
    }
    // SAFETY: as the caller promises.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_str().map_err(|error| usage(format!("{name} is not UTF-8: {error}")))
}

/// # Safety
///
/// `handle` is null, or is one of ours that outlives `'a`.
pub unsafe fn handle<'a, T: Sync>(handle: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: as the caller promises.
    unsafe { handle.as_ref() }.ok_or_else(|| is_null(name))
}

/// # Safety
///
/// `handle` is null, or is one of ours that is not used again.
pub unsafe fn free<T: Send>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: every handle is made by `Box::into_raw`.
        let handle = unsafe { Box::from_raw(handle) };
        _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
    }
}

/// What can be checked of an array. An empty one may be anywhere, as many languages give null.
fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    if len == 0 {
        Ok(())
    } else if start.is_null() {
        Err(is_null(name))
    } else if !start.is_aligned() {
        Err(usage(format!("{name} is not aligned")))
    } else if std::alloc::Layout::array::<T>(len).is_err() {
        Err(usage(format!("the length of {name} is more than any array can have")))
    } else {
        Ok(())
    }
}

/// # Safety
///
/// `start` is null, or has `len` elements that stay as they are for `'a`.
pub unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    check_array(start, len, name)?;
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: as the caller promises, and as was just checked.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// The caller's room for numbers, which may come straight from `malloc`.
pub struct Buffer {
    start: *mut MaybeUninit<f64>,
    len: usize,
}

impl Buffer {
    pub fn new(start: *mut f64, len: usize, name: &str) -> Result<Self> {
        check_array(start, len, name)?;
        Ok(Self { start: start.cast(), len })
    }

    /// # Safety
    ///
    /// There is room for `len` numbers, which nothing else is using.
    pub unsafe fn fill<'a>(self, numbers: impl IntoIterator<Item = &'a f64>) {
        if self.len == 0 {
            return;
        }
        // SAFETY: as the caller promises, and as `new` checked.
        let room = unsafe { std::slice::from_raw_parts_mut(self.start, self.len) };
        for (slot, &number) in room.iter_mut().zip(numbers) {
            slot.write(number);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_comes_back_as_a_failure_with_its_message() {
        let mut error = std::ptr::null_mut();
        // SAFETY: `error` has room for a pointer.
        let is_done: bool = unsafe { reporting(&raw mut error, || panic!("tree\0 {}", 7)) };
        // SAFETY: a failure has set it.
        let message = unsafe { CString::from_raw(error) };
        assert!(!is_done);
        assert!(message.to_str().unwrap().ends_with("please report this: tree 7"));
    }
}
