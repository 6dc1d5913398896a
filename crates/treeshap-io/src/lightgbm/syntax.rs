//! The grammar of LightGBM's text: a header, a block for each tree, and a trailer.
//!
//! `tree_sizes` holds byte counts that converted line ends falsify, so nothing here relies on it.

use std::str::FromStr;

use nom::bytes::complete::{tag, take_till, take_till1, take_until};
use nom::character::complete::char;
use nom::combinator::{iterator, map_res, opt, rest};
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

use crate::error::excerpt;
use crate::{Error, Result};

/// A `key=value` line, or a bare key.
#[derive(Debug, Clone, Copy)]
pub(super) struct Field<'a> {
    pub line: usize,
    pub key: &'a str,
    pub value: &'a str,
}

/// The header, or one tree.
#[derive(Debug)]
pub(super) struct Section<'a> {
    pub line: usize,
    fields: Vec<Field<'a>>,
}

#[derive(Debug)]
pub(super) struct Document<'a> {
    pub header: Section<'a>,
    pub trees: Vec<Section<'a>>,
    /// The value of the training parameter `categorical_feature`.
    pub categorical_feature: Option<&'a str>,
    pub pandas_categorical: Option<Field<'a>>,
}

fn key_and_value(line: &str) -> IResult<&str, (&str, &str)> {
    (take_till(|c| c == '='), preceded(opt(char('=')), rest)).parse(line)
}

fn parameter(line: &str) -> IResult<&str, (&str, &str)> {
    delimited(char('['), separated_pair(take_until(":"), tag(":"), take_until("]")), char(']'))
        .parse(line)
}

fn word(input: &[u8]) -> IResult<&[u8], &[u8]> {
    preceded(take_till(|byte| byte != b' '), take_till1(|byte| byte == b' ')).parse(input)
}

pub(super) fn parse(text: &str) -> Result<Document<'_>> {
    let lines = text.lines().map(str::trim_ascii);
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
    let header = Section { line: 1, fields: Vec::new() };
    let mut document =
        Document { header, trees: Vec::new(), categorical_feature: None, pandas_categorical: None };
    let truncated = |what| {
        Error::damaged(
            format!("line {}", text.lines().count()),
            format!("the file ends {what}; it was probably cut short"),
        )
    };

    loop {
        let (line, content) = lines.next().ok_or_else(|| truncated("before \"end of trees\""))?;
        let (_, (key, value)) = key_and_value(content).unwrap_or(("", (content, "")));
        let field = Field { line, key, value };
        match key {
            // Early 2.x files go straight on to the importances.
            "end of trees" | "feature importances:" => break,
            "Tree" if field.one::<usize>()? != document.trees.len() => {
                return Err(field
                    .error(format!("is {value} where tree {} should be", document.trees.len())));
            }
            "Tree" => document.trees.push(Section { line, fields: Vec::new() }),
            _ => document.trees.last_mut().unwrap_or(&mut document.header).push(field)?,
        }
    }
    let mut in_parameters = false;
    for (line, content) in lines {
        if let Some(value) = content.strip_prefix("pandas_categorical:") {
            document.pandas_categorical = Some(Field { line, key: "pandas_categorical", value });
        } else if in_parameters && let Ok((_, ("categorical_feature", value))) = parameter(content)
        {
            document.categorical_feature = Some(value.trim());
        } else if matches!(content, "parameters:" | "end of parameters") {
            in_parameters = content == "parameters:";
        } else if "pandas_categorical:".starts_with(content) {
            return Err(truncated("before its category labels"));
        }
    }
    if in_parameters { Err(truncated("among its parameters")) } else { Ok(document) }
}

impl<'a> Section<'a> {
    fn push(&mut self, field: Field<'a>) -> Result<()> {
        const MOST_FIELDS: usize = 100;
        if self.get(field.key).is_some() {
            return Err(field.error("appears twice"));
        }
        if self.fields.len() == MOST_FIELDS {
            return Err(
                field.error(format!("is past the limit of {MOST_FIELDS} lines in one section"))
            );
        }
        self.fields.push(field);
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.fields.iter().find(|field| field.key == key).copied()
    }

    pub fn require(&self, key: &str) -> Result<Field<'a>> {
        let lacking = || {
            Error::damaged(
                format!("line {}", self.line),
                format!("the section that starts here has no {key}"),
            )
        };
        self.get(key).ok_or_else(lacking)
    }
}

impl Field<'_> {
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::damaged(format!("line {}", self.line), format!("{} {cause}", excerpt(self.key)))
    }

    pub fn one<T: FromStr>(&self) -> Result<T> {
        self.list(1).map(|mut list| list.swap_remove(0))
    }

    /// Exactly `len` numbers, separated by spaces.
    pub fn list<T: FromStr>(&self, len: usize) -> Result<Vec<T>> {
        let list = self.numbers()?;
        if list.len() == len {
            Ok(list)
        } else {
            Err(self.error(format!("has {} entries where {len} are needed", list.len())))
        }
    }

    pub fn numbers<T: FromStr>(&self) -> Result<Vec<T>> {
        // Words end at spaces, so their bytes can be found again in the text without a UTF-8 check.
        let text = |word: &[u8]| {
            &self.value[nom::Offset::offset(self.value.as_bytes(), word)..][..word.len()]
        };
        let mut numbers =
            iterator(self.value.as_bytes(), map_res(word, |word| text(word).parse::<T>()));
        let list = numbers.by_ref().collect();
        match numbers.finish().map(|(rest, ())| word(rest)) {
            Ok(Ok((_, bad))) => Err(self
                .error(format!("holds {}, which is not a valid number there", excerpt(text(bad))))),
            _ => Ok(list),
        }
    }
}
