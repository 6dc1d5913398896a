//! What a report is made of. The template escapes all of it but the plots, which escape their own text.

use askama::Template;
use treeshap_plot::Plot;

#[derive(Template)]
#[template(path = "report.html")]
pub(super) struct Page<'a> {
    pub title: &'a str,
    pub date: Option<&'a str>,
    /// The first printed page.
    pub summary: Vec<Section>,
    pub findings: Vec<Section>,
    pub appendix: Vec<Section>,
}

/// One without parts is left out.
pub(super) struct Section {
    pub title: String,
    pub parts: Vec<Part>,
}

impl Section {
    pub fn new(title: impl Into<String>, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { title: title.into(), parts: parts.into_iter().collect() }
    }
}

/// Blocks that are printed on one page if they fit on one.
pub(super) type Part = Vec<Block>;

pub(super) enum Block {
    Heading(String),
    Subheading(String),
    Text(String),
    /// A sentence that stands out.
    Verdict(String),
    /// A sentence in grey, such as how to read a plot.
    Aside(String),
    Figure(Plot),
    Table(Table),
    /// Names, each with its text.
    Facts(Vec<(&'static str, String)>),
    List(Vec<&'static str>),
}

pub(super) struct Table {
    pub heads: Vec<Entry>,
    pub lines: Vec<Vec<Entry>>,
}

pub(super) struct Entry {
    pub text: String,
    pub is_number: bool,
}

impl Entry {
    pub fn words(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_number: false }
    }

    pub fn number(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_number: true }
    }
}

impl Table {
    pub fn new(heads: impl IntoIterator<Item = Entry>) -> Self {
        Self { heads: heads.into_iter().collect(), lines: Vec::new() }
    }

    /// Adds a line, whose texts are aligned as the heads are. Texts beyond the heads are dropped.
    pub fn line(&mut self, texts: impl IntoIterator<Item = String>) {
        let entry = |(text, head): (String, &Entry)| Entry { text, is_number: head.is_number };
        self.lines.push(texts.into_iter().zip(&self.heads).map(entry).collect());
    }
}
