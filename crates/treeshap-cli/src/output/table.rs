//! Aligned text for people.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

use treeshap_explain::{Legend, Pair};
use treeshap_plot::Digits;

use crate::terminal::printable;

/// Rows of cells. Users' text must go through [`text`] first.
pub struct Grid {
    /// `<` or `>` for each column: the side that its cells keep to.
    sides: &'static str,
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(sides: &'static str) -> Self {
        Self { sides, rows: Vec::new() }
    }

    pub fn heading(&mut self, cells: &[&str]) {
        self.row(cells.iter().map(|cell| style(cell).dim().to_string()));
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The rows, indented, with a blank line after them.
    pub fn render(&self) -> String {
        let width = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| measure_text_width(cell))
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let mut text = String::new();
        for row in &self.rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let side = match self.sides.as_bytes().get(column) {
                    Some(b'<') => Alignment::Left,
                    _ => Alignment::Right,
                };
                line += "  ";
                line += &pad_str(cell, widths[column], side, None);
            }
            text += line.trim_end();
            text += "\n";
        }
        text + "\n"
    }
}

/// A name or label from a user's file, made safe and short enough for a cell.
pub fn text(text: &str) -> String {
    truncate_str(&printable(text), 32, "…").into_owned()
}

pub fn title(text: &str) -> String {
    format!("{}\n", style(printable(text)).bold())
}

/// A bar on either side of an axis. Red raises and blue lowers, as in shap's plots.
pub fn bar(value: f64, largest: f64) -> String {
    const HALF: usize = 12;
    let length =
        if largest > 0.0 { (value.abs() / largest * HALF as f64).round() as usize } else { 0 };
    let blocks = "█".repeat(length.min(HALF));
    if value < 0.0 {
        format!("{}{}│", " ".repeat(HALF.saturating_sub(length)), style(blocks).blue())
    } else {
        format!("{}│{}", " ".repeat(HALF), style(blocks).red())
    }
}

/// What a table of values starts with.
pub fn heading(legend: &Legend) -> String {
    let mut heading = format!("{} in {}", legend.method, legend.unit);
    if legend.outputs.count == 1 && legend.outputs.names.is_some() {
        heading += &format!(" of {}", printable(&legend.outputs.explained(None)));
    }
    heading += &format!(", against {}\n", legend.reference);
    if legend.outputs.anomalous_side().is_some() {
        let score = legend.outputs.explained(None);
        heading += &format!("a shorter path is more anomalous; the response is {score}\n");
    }
    if let Some(fingerprint) = &legend.fingerprint {
        heading += &format!("pinned as {}\n", printable(fingerprint));
    }
    heading + "\n"
}

/// Gives the heading the first time that it is called, and nothing after that.
pub fn heading_once() -> impl FnMut(&Legend) -> String {
    let mut is_first = true;
    move |legend| if std::mem::take(&mut is_first) { heading(legend) } else { String::new() }
}

/// For a table that is not about values, and so names no method.
pub fn no_heading(_: &Legend) -> String {
    String::new()
}

/// Pairs of players, the strongest first.
pub fn pairs(pairs: &[Pair], legend: &Legend) -> String {
    let Some(longest) = pairs.first().map(|pair| pair.value.abs()) else {
        return "  no two features interact\n\n".into();
    };
    let digits = Digits::suiting([longest]);
    let mut grid = Grid::new("<<><");
    grid.heading(&["feature", "with", "interaction"]);
    for &Pair { players, value } in pairs {
        let [first, second] = players.map(|player| text(legend.name(player)));
        grid.row([first, second, digits.signed(value), bar(value, longest)]);
    }
    grid.render()
}
