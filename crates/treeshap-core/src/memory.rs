//! Large results.

use crate::{Error, Result};

/// An array of zeros, or an error where allocating it would abort the process.
pub fn try_zeros<D: ndarray::Dimension>(
    shape: impl ndarray::IntoDimension<Dim = D>,
) -> Result<ndarray::Array<f64, D>> {
    let shape = shape.into_dimension();
    // Reserving touches no page, and the real allocation can then come zeroed from the system.
    if shape.size_checked().is_some_and(|len| Vec::<f64>::new().try_reserve_exact(len).is_ok()) {
        #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
        let mut zeros = ndarray::Array::zeros(shape);
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(zeros.as_slice_mut().unwrap_or_default());
        return Ok(zeros);
    }
    let shape = shape.as_array_view().to_vec();
    let bytes = shape.iter().fold(8.0, |bytes, &len| bytes * len as f64);
    Err(Error::TooLarge { shape, gibibytes: bytes / f64::from(1 << 30) })
}

/// Taking a large result's pages 4 KiB at a time can cost as much as computing it: a third of the
/// time for interactions with ten classes. The system may decline, which changes nothing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(numbers: &mut [f64]) {
    const HUGE_PAGE: usize = 2 << 20;
    let before = numbers.as_ptr().align_offset(HUGE_PAGE).min(numbers.len());
    let bytes = size_of_val(&numbers[before..]) / HUGE_PAGE * HUGE_PAGE;
    if bytes > HUGE_PAGE {
        // SAFETY: the range lies inside a slice that is borrowed exclusively, and this advice
        // changes neither its contents nor who may access it.
        unsafe { libc::madvise(numbers[before..].as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

/// Reads a word from each cache line in order. That brings them from memory much faster than a loop
/// would by waiting for each in turn.
#[inline(always)]
pub(crate) fn fetch<'a, T: Copy + 'a, const N: usize>(
    lines: impl IntoIterator<Item = &'a [T; N]>,
    bits: impl Fn(T) -> u64,
) {
    std::hint::black_box(lines.into_iter().fold(0, |all, line| all | bits(line[0])));
}
