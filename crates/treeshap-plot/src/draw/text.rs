//! Text that fits, in whatever font the viewer has.

use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

use super::{Canvas, FAINT, GREY, INK, LINE, MARGIN, Point, WIDTH};

const WIDEST_NAME: f64 = 220.0;
const WIDEST_DETAIL: f64 = 110.0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Style {
    size: f64,
    colour: &'static str,
    anchor: &'static str,
    /// Degrees, clockwise.
    turn: f64,
}

impl Style {
    pub const PLAIN: Self = Self { size: 13.0, colour: INK, anchor: "start", turn: 0.0 };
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
        _ => [0.0, if c.is_uppercase() { 0.9 } else { 0.72 }, 1.15][c.width().unwrap_or(1).min(2)],
    };
    text.chars().map(ems).sum::<f64>() * style.size
}

/// Text with its middle left out if it is too wide: long names often differ only at their ends.
pub(crate) fn fit(text: &str, style: Style, room: f64) -> String {
    const MOST_CHARACTERS: usize = 400;
    let all: Vec<char> = text.chars().collect();
    if all.len() <= MOST_CHARACTERS && measure(text, style) <= room {
        return text.into();
    }
    let keeping = |count: usize| -> String {
        all[..count - count / 3].iter().chain(&['…']).chain(&all[all.len() - count / 3..]).collect()
    };
    (0..all.len().min(MOST_CHARACTERS))
        .map(keeping)
        .take_while(|short| measure(short, style) <= room)
        .last()
        .unwrap_or_default()
}

pub(super) fn escape(text: &str) -> String {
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

pub(crate) fn thousands(count: usize) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", thousands(count / 1000), count % 1000)
    }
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

    fn parts(&self) -> [String; 2] {
        let detail = self
            .detail
            .as_ref()
            .map(|detail| format!(" = {}", fit(detail, Style::PLAIN, WIDEST_DETAIL)));
        [fit(&self.name, Style::PLAIN, WIDEST_NAME), detail.unwrap_or_default()]
    }
}

impl Canvas {
    /// `y` is the middle of the line.
    pub fn text(&mut self, at: Point, style: Style, text: &str) {
        self.markup(at, style, &escape(text));
    }

    fn markup(&mut self, (x, y): Point, Style { size, colour, anchor, turn }: Style, markup: &str) {
        let turn = if turn == 0.0 {
            String::new()
        } else {
            format!(r#" transform="rotate({turn} {x:.1} {y:.1})""#)
        };
        let y = y + 0.35 * size;
        _ = writeln!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{colour}" text-anchor="{anchor}"{turn}>{markup}</text>"#
        );
    }

    /// Text centred on a point, or as near to that as the edges allow.
    pub fn text_near(&mut self, (x, y): Point, style: Style, text: &str) {
        let text = fit(text, style, WIDTH - 2.0 * MARGIN);
        let edge = MARGIN + measure(&text, style) / 2.0;
        self.text((x.min(WIDTH - edge).max(edge), y), style.centred(), &text);
    }

    /// A column of labels from `top` down, each with a guide as far as `right`. Gives where it ends.
    pub fn labels(&mut self, labels: &[Label], top: f64, line: f64, right: f64) -> f64 {
        let widest = labels
            .iter()
            .map(|label| measure(&label.parts().concat(), Style::PLAIN))
            .fold(0.0, f64::max);
        let x = MARGIN + widest;
        for (nth, label) in labels.iter().enumerate() {
            let (y, [name, detail]) = (top + (nth as f64 + 0.5) * line, label.parts());
            // The mark keeps a right-to-left name from trading places with its value.
            let markup = match detail.is_empty() {
                true => escape(&name),
                false if name.is_ascii() => {
                    format!(r#"{}<tspan fill="{GREY}">{}</tspan>"#, escape(&name), escape(&detail))
                }
                false => format!(
                    "{}\u{200e}<tspan fill=\"{GREY}\">{}</tspan>",
                    escape(&name),
                    escape(&detail)
                ),
            };
            let draw = |canvas: &mut Self| canvas.markup((x, y), Style::PLAIN.ending(), &markup);
            if name == label.name {
                draw(self)
            } else {
                self.with_tip(&label.name, draw)
            }
            if line > LINE && right > x {
                self.dashed(&[(x + 10.0, y), (right, y)], FAINT);
            }
        }
        x + 10.0
    }
}
