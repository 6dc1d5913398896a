//! A finished picture, and its title.

use crate::draw::{Canvas, MARGIN, Style, WIDTH, escape, wrap_within};

const FONTS: &str = "Arial, Helvetica, 'Liberation Sans', 'DejaVu Sans', sans-serif";
const TITLE_LINE: f64 = 20.0;

/// A finished picture.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plot {
    /// What a screen reader calls a picture that has no title.
    kind: &'static str,
    /// The elements of the picture without a title, and its height.
    drawing: String,
    height: u32,
    svg: String,
}

impl Plot {
    pub(crate) fn new(kind: &'static str, drawing: String, height: f64) -> Self {
        Self { kind, drawing, height: height as u32, svg: String::new() }.titled("")
    }

    /// The same picture under a title, which replaces any that it had. An empty title is none.
    #[must_use]
    pub fn titled(self, title: &str) -> Self {
        let lines = wrap_within(title.trim(), Style::TITLE, WIDTH - 2.0 * MARGIN, 3);
        if lines.is_empty() {
            let svg = document(self.kind, self.height.into(), &self.drawing);
            return Self { svg, ..self };
        }
        let mut heading = Canvas::default();
        for (nth, line) in lines.iter().enumerate() {
            heading.text((MARGIN, MARGIN + (nth as f64 + 0.3) * TITLE_LINE), Style::TITLE, line);
        }
        let room = 8.0 + TITLE_LINE * lines.len() as f64;
        let elements = format!(
            "{}<g transform=\"translate(0 {room})\">\n{}</g>\n",
            heading.elements(),
            self.drawing
        );
        let svg = document(title, f64::from(self.height) + room, &elements);
        Self { svg, ..self }
    }

    /// One `<svg>` element, which serves as a file or inside HTML. Users' text in it is escaped.
    pub fn svg(&self) -> &str {
        &self.svg
    }
}

fn document(label: &str, height: f64, elements: &str) -> String {
    let size = format!(r#"width="{WIDTH}" height="{height}""#);
    let label = escape(label).replace('"', "&quot;");
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} viewBox=\"0 0 {WIDTH} {height}\" \
         role=\"img\" aria-label=\"{label}\" font-family=\"{FONTS}\">\n\
         <rect {size} fill=\"#ffffff\"/>\n{elements}</svg>\n"
    )
}
