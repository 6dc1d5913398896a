//! Reads FlatBuffers, as far as a `.cbm` file needs. Every offset and count is checked against the
//! bytes, and gives `None` if it lies outside them.

/// A number that is stored in little-endian bytes.
pub(super) trait Number: Sized {
    const SIZE: usize = size_of::<Self>();

    fn read(bytes: &[u8], at: usize) -> Option<Self>;
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl Number for $kind {
            fn read(bytes: &[u8], at: usize) -> Option<Self> {
                Some(Self::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, i32, f32, f64);

impl<A: Number, B: Number> Number for (A, B) {
    const SIZE: usize = A::SIZE + B::SIZE;

    fn read(bytes: &[u8], at: usize) -> Option<Self> {
        Some((A::read(bytes, at)?, B::read(bytes, at + A::SIZE)?))
    }
}

/// All the whole numbers of one type in some bytes.
pub(super) fn packed<T: Number>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // Unlike a filter, a map keeps the length known, so a list is filled without growing.
    bytes.chunks_exact(T::SIZE).map(|bytes| T::read(bytes, 0).expect("a chunk holds one number"))
}

#[derive(Clone, Copy)]
pub(super) struct FlatTable<'a> {
    bytes: &'a [u8],
    start: usize,
    /// Two bytes for each slot, which say how far from `start` its field is.
    slots: &'a [u8],
}

/// Where an offset that is stored at `at` points.
fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::read(bytes, at)? as usize)
}

impl<'a> FlatTable<'a> {
    pub fn root(bytes: &'a [u8]) -> Option<Self> {
        Self::at(bytes, follow(bytes, 0)?)
    }

    fn at(bytes: &'a [u8], start: usize) -> Option<Self> {
        let list = start.checked_add_signed((i32::read(bytes, start)? as isize).checked_neg()?)?;
        let end = list.checked_add(u16::read(bytes, list)?.into())?;
        Some(Self { bytes, start, slots: bytes.get(list + 4..end)? })
    }

    /// Where a slot's field is, unless it is left out.
    fn field(&self, slot: usize) -> Option<usize> {
        let offset = u16::read(self.slots, 2 * slot).filter(|&offset| offset != 0)?;
        Some(self.start + usize::from(offset))
    }

    pub fn number<T: Number>(&self, slot: usize, default: T) -> Option<T> {
        self.field(slot).map_or(Some(default), |at| T::read(self.bytes, at))
    }

    pub fn table(&self, slot: usize) -> Option<Self> {
        Self::at(self.bytes, follow(self.bytes, self.field(slot)?)?)
    }

    /// Where a vector's items start, and their bytes.
    fn vector(&self, slot: usize, item_size: usize) -> Option<(usize, &'a [u8])> {
        let Some(field) = self.field(slot) else { return Some((0, &[])) };
        let at = follow(self.bytes, field)?;
        let size = (u32::read(self.bytes, at)? as usize).checked_mul(item_size)?;
        Some((at + 4, self.bytes.get(at + 4..)?.get(..size)?))
    }

    pub fn bytes(&self, slot: usize) -> Option<&'a [u8]> {
        Some(self.vector(slot, 1)?.1)
    }

    pub fn text(&self, slot: usize) -> Option<&'a str> {
        str::from_utf8(self.bytes(slot)?).ok()
    }

    pub fn numbers<T: Number>(&self, slot: usize) -> Option<Vec<T>> {
        Some(packed(self.vector(slot, T::SIZE)?.1).collect())
    }

    pub fn tables(&self, slot: usize) -> Option<Vec<Self>> {
        let (start, offsets) = self.vector(slot, u32::SIZE)?;
        let places = (start..start + offsets.len()).step_by(u32::SIZE);
        places.map(|at| Self::at(self.bytes, follow(self.bytes, at)?)).collect()
    }
}
