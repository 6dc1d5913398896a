//! Lists that are read and written a vector of items at a time.

use fearless_simd::prelude::*;

/// Room for the widest vector past the end of a list.
pub(super) const SLACK: usize = 8;

/// Items of `N` words each, stored word by word.
pub(crate) struct List<const N: usize> {
    words: [Vec<u64>; N],
    len: usize,
}

/// Appends to a [`List`]. Its slices have one length, so that one bounds check serves all words.
pub(crate) struct ListWriter<'a, const N: usize> {
    words: [&'a mut [u64]; N],
    len: usize,
    final_len: &'a mut usize,
}

impl<const N: usize> Default for List<N> {
    fn default() -> Self {
        Self { words: std::array::from_fn(|_| vec![0; SLACK]), len: 0 }
    }
}

impl<const N: usize> List<N> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// One word of every item.
    #[inline(always)]
    pub fn words(&self, word: usize) -> &[u64] {
        &self.words[word][..self.len]
    }

    /// Each word of every item, and then [`SLACK`] leftovers.
    #[inline(always)]
    pub fn padded(&self) -> [&[u64]; N] {
        let mut padded = [&[][..]; N];
        for (padded, words) in padded.iter_mut().zip(&self.words) {
            *padded = &words[..self.len + SLACK];
        }
        padded
    }

    /// A writer with room for `extra` more items.
    #[inline(always)]
    pub fn writer(&mut self, extra: usize) -> ListWriter<'_, N> {
        let room = self.len + extra + SLACK;
        if self.words[0].len() < room {
            self.grow(2 * room);
        }
        let mut slices: [&mut [u64]; N] = std::array::from_fn(|_| Default::default());
        for (slice, words) in slices.iter_mut().zip(&mut self.words) {
            *slice = &mut words[..room];
        }
        ListWriter { words: slices, len: self.len, final_len: &mut self.len }
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.words.iter_mut().for_each(|words| words.resize(room, 0));
    }
}

impl<const N: usize> ListWriter<'_, N> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Appends the lanes that `keep` selects. Words beyond the first `USED` are left as they were.
    #[inline(always)]
    pub fn push<S: Simd, const USED: usize>(&mut self, keep: S::mask64s, items: [S::u64s; N]) {
        for (words, items) in self.words[..USED].iter_mut().zip(items) {
            items.compress(keep).store_slice(&mut words[self.len..][..S::u64s::LEN]);
        }
        self.len += keep.to_bitmask().count_ones() as usize;
    }
}

impl<const N: usize> Drop for ListWriter<'_, N> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.final_len = self.len;
    }
}

/// The vector of words that starts at `first`.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, words: &[u64], first: usize) -> S::u64s {
    S::u64s::from_slice(simd, &words[first..][..S::u64s::LEN])
}
