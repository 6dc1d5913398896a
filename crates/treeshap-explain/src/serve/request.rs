//! A request as a table of one row, whose cells are read as those of a JSON Lines file are.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::files::{MAX_ROW_BYTES, json_lines};
use crate::table::names::lacking;
use crate::words::excerpt;
use crate::{Error, Explainer, Frame, Header, Naming, Remedy, Result, RowPlace, Series, Table};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What one explainer needs of a request.
#[derive(Debug)]
pub(super) struct RequestReader {
    /// The key of each feature. If they have no names, these are `f0`, `f1` and so on.
    features: Vec<String>,
    has_names: bool,
    /// The features' keys, and then those of the ids, offsets, label and matching.
    keys: Vec<String>,
    sorted_keys: Vec<String>,
    /// Whether a key that is left out is null.
    sparse: bool,
}

pub(super) struct Request<'a> {
    header: Header,
    /// The JSON of each key's value.
    values: Vec<Cow<'a, str>>,
    has_bare_words: bool,
    /// Whether nothing but the order of its keys says which feature each is.
    goes_by_order: bool,
    line: u64,
}

impl RequestReader {
    pub fn new(explainer: &Explainer, sparse: bool) -> Result<Self> {
        let own_names = explainer.model().ensemble().schema().names.as_deref();
        let names = own_names.or(explainer.feature_names());
        if sparse && names.is_none() {
            let cause = "the model has no feature names, so a key that is left out cannot be told";
            return Err(Error::usage(cause).with_remedy(Remedy::FeatureNames));
        }
        let features = names.unwrap_or(&explainer.legend().inputs).to_vec();

        let spec = explainer.spec();
        let roles = &spec.columns;
        let others = [&roles.ids, &roles.offsets, &roles.predictions].into_iter().flatten();
        let mut keys = features.clone();
        for key in others.chain(&roles.label).chain(spec.key_columns()) {
            keys.extend(lacking(std::slice::from_ref(key), &keys));
        }
        let mut sorted_keys = keys.clone();
        sorted_keys.sort_unstable();
        Ok(Self { features, has_names: names.is_some(), keys, sorted_keys, sparse })
    }

    /// A table with every key that a request needs, on which a question can be tried.
    pub fn no_rows(&self) -> Frame<'static> {
        let add = |frame: Frame<'static>, key| frame.with(key, Series::Cells(Vec::new()));
        self.keys.iter().fold(Frame::default(), add).with_naming(self.naming())
    }

    fn naming(&self) -> Naming {
        if self.has_names { Naming::Keys } else { Naming::Names }
    }

    pub fn read<'a>(&self, bytes: &'a [u8], line: u64) -> Result<Request<'a>> {
        let bytes = checked_text(bytes)?.as_bytes();
        let quoted = treeshap_io::quote_non_finite(bytes);
        let has_bare_words = quoted.len() != bytes.len();
        let mut entries = match quoted {
            Cow::Borrowed(bytes) => entries(bytes, Cow::Borrowed)?,
            Cow::Owned(bytes) => entries(&bytes, |value| value.to_owned().into())?,
        };

        let mut seen = HashSet::with_capacity(entries.len());
        if let Some((key, _)) = entries.iter().find(|(key, _)| !seen.insert(key)) {
            return Err(Error::file(format!("the key {} appears twice", excerpt(key))));
        }
        let is_numbered = !self.has_names && self.features.iter().all(|key| seen.contains(key));
        if self.sparse {
            let left_out = self.left_out(&seen);
            entries.extend(left_out.into_iter().map(|key| (key, "null".into())));
        }
        if is_numbered {
            entries.sort_by_cached_key(|(key, _)| number_in(key).unwrap_or(usize::MAX));
        } else if self.has_names {
            // The encoder remembers one header, which now serves keys in any order.
            entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        }

        let (names, values) = entries.into_iter().unzip();
        Ok(Request {
            header: Header { names, naming: self.naming(), ..Header::default() },
            values,
            has_bare_words,
            goes_by_order: !self.has_names && !is_numbered,
            line,
        })
    }

    /// The keys that a request lacks in any spelling.
    fn left_out(&self, given: &HashSet<&String>) -> Vec<String> {
        // Trying other spellings is slow, so it is spared the keys that match exactly.
        let absent = self.keys.iter().filter(|key| !given.contains(key)).cloned();
        let spare = given.iter().filter(|&&key| self.sorted_keys.binary_search(key).is_err());
        lacking(&Vec::from_iter(absent), &Vec::from_iter(spare))
    }
}

/// The text of a request, unless it cannot be an object.
fn checked_text(bytes: &[u8]) -> Result<&str> {
    if bytes.len() > MAX_ROW_BYTES {
        let limit = MAX_ROW_BYTES >> 20;
        return Err(Error::file(format!("the request is longer than the limit of {limit} MiB")));
    }
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::file(format!("the request is not UTF-8, from byte {}", error.valid_up_to() + 1))
    })?;
    match text.trim_ascii() {
        "" => Err(Error::file("the request is empty")),
        object if object.starts_with('{') => Ok(text),
        other => Err(Error::file(format!("{} is not a JSON object", excerpt(other)))),
    }
}

/// An object's keys, each with what `keep` makes of its value's JSON.
fn entries<'a, T>(bytes: &'a [u8], keep: impl Fn(&'a str) -> T) -> Result<Vec<(String, T)>> {
    let object = json_lines::parse_object(bytes)
        .map_err(|cause| Error::file(format!("the request is not valid JSON: {cause}")))?;
    Ok(object.0.into_iter().map(|(key, value)| (key.0.into_owned(), keep(value.get()))).collect())
}

/// The 3 in `f3`.
fn number_in(key: &str) -> Option<usize> {
    key.strip_prefix('f')?.parse().ok()
}

impl Request<'_> {
    /// Many languages write an object's keys in an order of their own, so this is never left unsaid.
    pub fn notice(&self) -> Option<String> {
        self.goes_by_order.then(|| {
            "the model has no feature names, so the keys are taken in the order in which they are \
             written"
                .into()
        })
    }
}

impl Table for Request<'_> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn n_rows(&self) -> usize {
        1
    }

    fn series(&self, column: usize) -> Result<Series<'_>> {
        let name = &self.header.names[column];
        let cell =
            json_lines::read_cell(&self.values[column], self.has_bare_words, self.line, name)?;
        Ok(Series::Cells(vec![cell]))
    }

    fn locate(&self, _row: usize) -> RowPlace {
        RowPlace::Line(self.line)
    }
}
