//! JSON objects, with the order and the duplicates of their keys.

use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};

use crate::serve::check_unique_keys;
use crate::{Error, Result};

pub struct Entries<K, V>(pub Vec<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Entries<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collector<K, V>(PhantomData<(K, V)>);

        impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Collector<K, V> {
            type Value = Entries<K, V>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Entries)
            }
        }

        deserializer.deserialize_map(Collector(PhantomData))
    }
}

/// Reads a small file that a person may have typed. A repeated key is an error, not a lost entry.
pub fn read_json_object<V: DeserializeOwned>(path: &Path) -> Result<Vec<(String, V)>> {
    let read = || {
        let mut text = Vec::new();
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(std::fs::File::open(path)?)
            .read_to_end(&mut text)?;
        let Entries::<String, V>(entries) = serde_json::from_slice(&text).map_err(Error::file)?;
        check_unique_keys(&text).map_err(Error::file)?;
        Ok(entries)
    };
    read().map_err(|error: Error| error.within(path.display()))
}
