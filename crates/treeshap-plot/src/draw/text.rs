//! Text that fits, in whatever font the viewer has.

use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

use super::{Canvas, GREY, INK, MARGIN, Point, WIDTH};
use crate::thousands;

const WIDEST_NAME: f64 = 220.0;
const WIDEST_DETAIL: f64 = 110.0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Style {
    size: f64,
    colour: &'static str,
    anchor: &'static str,
    /// Degrees, clockwise.
    turn: f64,
    is_bold: bool,
}

impl Style {
    pub const PLAIN: Self =
        Self { size: 13.0, colour: INK, anchor: "start", turn: 0.0, is_bold: false };
    pub const TITLE: Self = Self { size: 15.0, is_bold: true, ..Self::PLAIN };
    pub const SMALL: Self = Self { size: 12.0, ..Self::PLAIN };
    pub const NOTE: Self = Self { size: 11.0, colour: GREY, ..Self::PLAIN };

    pub fn coloured(self, colour: &'static str) -> Self {
        Self { colour, ..self }
    }

    pub fn centred(self) -> Self {
        Self { anchor: "middle", ..self }
    }

    pub fn ending(self) -> Self {
        Self { anchor: "end", ..self }
    }

    pub fn turned(self, turn: f64) -> Self {
        Self { turn, ..self }
    }
}

/// A width that the text does not exceed in the common sans-serif fonts.
pub(crate) fn measure(text: &str, style: Style) -> f64 {
    let ems = |c: char| match c {
        'i' | 'j' | 'l' | '.' | ',' | ':' | ';' | '\'' | ' ' | '|' | 'I' => 0.32,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.41,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' => 1.0,
        'A'..='Z' | '+' | '=' | '<' | '>' | '&' | '#' | '~' | '^' => 0.78,
        _ if c.is_ascii() => 0.62,
        _ => match c.width().unwrap_or(1) {
            0 => 0.0,
            1 if c.is_uppercase() => 0.9,
            1 => 0.72,
            _ => 1.15,
        },
    };
    let widening = if style.is_bold { 1.06 } else { 1.0 };
    text.chars().map(ems).sum::<f64>() * style.size * widening
}

/// Text with its middle left out if it is too wide: long names often differ only at their ends.
pub(crate) fn fit(text: &str, style: Style, room: f64) -> String {
    const MOST_CHARACTERS: usize = 400;
    let all: Vec<char> = text.chars().collect();
    if all.len() <= MOST_CHARACTERS && measure(text, style) <= room {
        return text.into();
    }
    let keeping = |count: usize| -> String {
        let start = &all[..count - count / 3];
        let end = &all[all.len() - count / 3..];
        [start, &['…'], end].concat().into_iter().collect()
    };
    (0..all.len().min(MOST_CHARACTERS))
        .map(keeping)
        .take_while(|short| measure(short, style) <= room)
        .last()
        .unwrap_or_default()
}

/// Text broken into lines after spaces and underscores. A word that is wider than `room` stays whole.
pub(crate) fn wrap(text: &str, style: Style, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut used = 0.0;
    for word in text.split_inclusive([' ', '_']) {
        match lines.last_mut() {
            Some(line) if used + measure(word.trim_end(), style) <= room => *line += word,
            _ => {
                lines.push(word.into());
                used = 0.0;
            }
        }
        used += measure(word, style);
    }
    lines
}

/// The same in at most `most_lines` lines, each of which is made to fit.
pub(crate) fn wrap_within(text: &str, style: Style, room: f64, most_lines: usize) -> Vec<String> {
    let mut lines = wrap(text, style, room);
    if lines.len() > most_lines {
        let rest = lines.split_off(most_lines - 1).concat();
        lines.push(rest);
    }
    lines.iter().map(|line| fit(line.trim_end(), style, room)).collect()
}

/// Text as it may stand in an element.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars().take(1000) {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            // XML forbids these, or they would reorder the text around them.
            '\u{fffe}' | '\u{ffff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped.push('\u{fffd}')
            }
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// What a line of a plot is called: a player, perhaps with its input.
#[derive(Debug, Clone)]
pub(crate) struct Label {
    pub name: String,
    pub detail: Option<String>,
}

impl Label {
    pub fn plain(name: impl Into<String>) -> Self {
        Self { name: name.into(), detail: None }
    }

    pub fn others(count: usize) -> Self {
        Self::plain(format!("{} other features", thousands(count)))
    }

    fn short_name(&self) -> String {
        fit(&self.name, Style::PLAIN, WIDEST_NAME)
    }

    /// What follows the name, such as ` = 22`.
    fn short_detail(&self) -> Option<String> {
        let detail = self.detail.as_ref()?;
        Some(format!(" = {}", fit(detail, Style::PLAIN, WIDEST_DETAIL)))
    }

    fn width(&self) -> f64 {
        let text = self.short_name() + &self.short_detail().unwrap_or_default();
        measure(&text, Style::PLAIN)
    }

    fn markup(&self) -> String {
        let name = escape(&self.short_name());
        let Some(detail) = self.short_detail() else { return name };
        // The mark keeps a right-to-left name from trading places with its value.
        let mark = if name.is_ascii() { "" } else { "\u{200e}" };
        // The PNG renderer drops a space that starts a span, unless it is told to keep it.
        let span = format!(r#"<tspan fill="{GREY}" xml:space="preserve">"#);
        format!("{name}{mark}{span}{}</tspan>", escape(&detail))
    }
}

/// Where the drawing beside a column of these labels starts.
pub(crate) fn left_of_drawing(labels: &[Label]) -> f64 {
    MARGIN + labels.iter().map(Label::width).fold(0.0, f64::max) + 10.0
}

impl Canvas {
    /// `y` is the middle of the line.
    pub fn text(&mut self, at: Point, style: Style, text: &str) {
        self.markup(at, style, &escape(text));
    }

    fn markup(&mut self, (x, y): Point, style: Style, markup: &str) {
        let Style { size, colour, anchor, turn, is_bold } = style;
        let mut more = String::new();
        if turn != 0.0 {
            more += &format!(r#" transform="rotate({turn} {x:.1} {y:.1})""#);
        }
        if is_bold {
            more += r#" font-weight="bold""#;
        }
        let y = y + 0.35 * size;
        _ = writeln!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{colour}" text-anchor="{anchor}"{more}>{markup}</text>"#
        );
    }

    /// Text centred on a point, or as near to that as the edges allow.
    pub fn text_near(&mut self, (x, y): Point, style: Style, text: &str) {
        let text = fit(text, style, WIDTH - 2.0 * MARGIN);
        let edge = MARGIN + measure(&text, style) / 2.0;
        self.text((x.min(WIDTH - edge).max(edge), y), style.centred(), &text);
    }

    /// Text that is cut to `room` if need be, and then shows in full under the pointer.
    pub fn text_within(&mut self, at: Point, style: Style, text: &str, room: f64) {
        let short = fit(text, style, room);
        if short == text {
            self.text(at, style, text);
        } else {
            self.with_tip(text, |canvas| canvas.text(at, style, &short));
        }
    }

    /// A column of labels from `top` down, `line` apart. Gives where the drawing beside it starts.
    pub fn labels(&mut self, labels: &[Label], top: f64, line: f64) -> f64 {
        let left = left_of_drawing(labels);
        for (nth, label) in labels.iter().enumerate() {
            let at = (left - 10.0, top + (nth as f64 + 0.5) * line);
            let draw =
                |canvas: &mut Self| canvas.markup(at, Style::PLAIN.ending(), &label.markup());
            if label.short_name() == label.name {
                draw(self);
            } else {
                self.with_tip(&label.name, draw);
            }
        }
        left
    }
}
