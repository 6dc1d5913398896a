//! A serde deserializer for Universal Binary JSON, so that one set of types reads both of XGBoost's
//! encodings. Every length in the file is checked against the bytes that remain.

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};

/// XGBoost nests eight deep.
const MAX_NESTING: usize = 64;

/// Parses a document; errors call it `what`.
pub(crate) fn parse<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> crate::Result<T> {
    let mut reader = Reader::new(bytes);
    let parsed = T::deserialize(&mut reader).and_then(|document| match reader.rest.trim_ascii() {
        [] => Ok(document),
        _ => Err(Error::custom("there is more after the end of the model")),
    });
    parsed.map_err(|error| {
        let retry = serde_path_to_error::deserialize::<_, T>(&mut Reader::new(bytes));
        super::locate(&format!("{what}, byte {}", bytes.len() - reader.rest.len()), retry, error)
    })
}

struct Reader<'de> {
    rest: &'de [u8],
    /// The next value's marker, when its container gave one for all its values.
    implied: Option<u8>,
    nesting: usize,
}

#[cold]
fn truncated() -> Error {
    Error::custom("the file ends too soon; it was probably cut short")
}

impl<'de> Reader<'de> {
    fn new(bytes: &'de [u8]) -> Self {
        Self { rest: bytes, implied: None, nesting: 0 }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn skip_if(&mut self, marker: u8) -> bool {
        let Some(rest) = self.rest.strip_prefix(&[marker]) else { return false };
        self.rest = rest;
        true
    }

    #[inline]
    fn integer(&mut self, marker: u8) -> Result<i64, Error> {
        Ok(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' => u8::from_be_bytes(self.take()?).into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            _ => {
                return Err(Error::custom(format!(
                    "unexpected marker '{}'",
                    marker.escape_ascii()
                )));
            }
        })
    }

    /// A count of things that each take at least a byte.
    fn length(&mut self) -> Result<usize, Error> {
        let [marker] = self.take()?;
        let length = self.integer(marker)?;
        let backed = usize::try_from(length).ok().filter(|&length| length <= self.rest.len());
        backed.ok_or_else(|| {
            Error::custom(format!("a length of {length} runs past the end of the file"))
        })
    }

    fn text(&mut self) -> Result<&'de str, Error> {
        let length = self.length()?;
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        std::str::from_utf8(text).map_err(Error::custom)
    }

    fn container<T>(
        &mut self,
        end: u8,
        visit: impl FnOnce(&mut Container<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Error::custom(format!("nested deeper than the limit of {MAX_NESTING}")));
        }
        let marker = if self.skip_if(b'$') { Some(self.take::<1>()?[0]) } else { None };
        let remaining = if self.skip_if(b'#') { Some(self.length()?) } else { None };
        // Values that take no bytes would let a tiny file claim any amount of work.
        if marker.is_some_and(|marker| remaining.is_none() || b"ZTF".contains(&marker)) {
            return Err(Error::custom(
                "a typed container needs a count, and values that take space",
            ));
        }
        let mut container = Container { reader: self, marker, remaining, end };
        let value = visit(&mut container)?;
        if container.has_next() {
            return Err(Error::custom("a list is longer than expected"));
        }
        self.nesting -= 1;
        Ok(value)
    }
}

impl<'de> serde::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let [marker] = self.implied.take().map_or_else(|| self.take(), |marker| Ok([marker]))?;
        match marker {
            b'd' => visitor.visit_f32(f32::from_be_bytes(self.take()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(self.take()?)),
            b'Z' => visitor.visit_unit(),
            b'T' | b'F' => visitor.visit_bool(marker == b'T'),
            b'S' => visitor.visit_borrowed_str(self.text()?),
            b'[' => self.container(b']', |items| visitor.visit_seq(items)),
            b'{' => self.container(b'}', |entries| visitor.visit_map(entries)),
            // As in serde_json, an integer that is not negative is unsigned.
            _ => match self.integer(marker)? {
                number @ 0.. => visitor.visit_u64(number.unsigned_abs()),
                number => visitor.visit_i64(number),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.implied.is_none() && self.skip_if(b'Z') {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Container<'a, 'de> {
    reader: &'a mut Reader<'de>,
    marker: Option<u8>,
    /// Without a count, the container runs up to `end`.
    remaining: Option<usize>,
    end: u8,
}

impl<'de> Container<'_, 'de> {
    #[inline]
    fn has_next(&mut self) -> bool {
        if self.remaining.is_none() && self.reader.skip_if(self.end) {
            self.remaining = Some(0);
        }
        self.remaining != Some(0)
    }

    #[inline]
    fn value<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Error> {
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(1));
        self.reader.implied = self.marker;
        seed.deserialize(&mut *self.reader)
    }
}

impl<'de> SeqAccess<'de> for Container<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        if self.has_next() { self.value(seed).map(Some) } else { Ok(None) }
    }

    fn size_hint(&self) -> Option<usize> {
        self.remaining
    }
}

impl<'de> MapAccess<'de> for Container<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        if !self.has_next() {
            return Ok(None);
        }
        seed.deserialize(BorrowedStrDeserializer::new(self.reader.text()?)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.value(seed)
    }
}
