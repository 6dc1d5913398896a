//! How much each feature matters, as bars. Importance has no direction, so it has no red or blue.

use crate::draw::*;
use crate::{Digits, Error, Plot, Ranking, Result, check_lines, rank, thousands};

const MOST_SERIES: usize = 20;
/// More series than this are told apart by a column each, and not by colour.
const MOST_COLOURS: usize = 4;
const KIND: &str = "bar plot of importance";

/// The importance of every feature in one cohort, class or model.
#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    /// What it is called. The name of a lone series is not shown.
    pub name: String,
    /// One for each feature, and none negative.
    pub values: Vec<f64>,
}

/// The importance of features, in one series or in several to compare.
#[derive(Debug, Clone, PartialEq)]
pub struct ImportanceBars {
    /// The features.
    pub names: Vec<String>,
    /// At most 20.
    pub series: Vec<Series>,
    /// What is measured, such as `mean absolute contribution (log-odds)`.
    pub quantity: String,
    /// A line under the plot that says how the numbers were made.
    pub caption: String,
}

impl ImportanceBars {
    /// The `count` features that are the most important over all the series.
    pub fn plot(&self, count: usize) -> Result<Plot> {
        let n_series = self.series.len();
        if n_series == 0 {
            return Err(Error::NoRows);
        }
        if n_series > MOST_SERIES {
            return Err(Error::TooManySeries { found: n_series, limit: MOST_SERIES });
        }
        if self.series.iter().any(|series| series.values.len() != self.names.len()) {
            return Err(Error::Shapes("the series and the names"));
        }
        let total = |feature: usize| self.series.iter().map(|series| series.values[feature]).sum();
        let ranking = rank((0..self.names.len()).map(total), count);
        check_lines(ranking.shown.len())?;
        Ok(if n_series > MOST_COLOURS { self.columns(&ranking) } else { self.bars(&ranking) })
    }

    fn labels(&self, ranking: &Ranking) -> Vec<Label> {
        ranking.shown.iter().map(|&feature| Label::plain(&self.names[feature])).collect()
    }

    fn largest_of(&self, features: &[usize]) -> f64 {
        let mut largest: f64 = 0.0;
        for series in &self.series {
            largest =
                features.iter().map(|&feature| series.values[feature]).fold(largest, f64::max);
        }
        largest
    }

    /// For each feature, and then for the others together, a bar in each series' colour.
    fn bars(&self, ranking: &Ranking) -> Plot {
        let mut labels = self.labels(ranking);
        if !ranking.others.is_empty() {
            labels.push(Label::others(ranking.others.len()));
        }
        let lines: Vec<Vec<f64>> = self
            .series
            .iter()
            .map(|it| ranking.line_values(|feature| it.values[feature]))
            .collect();
        // The others' sum may dwarf the bars that matter, and is then cut short.
        let largest = lines.iter().flatten().copied().fold(0.0, f64::max);
        let longest = largest.min(2.0 * self.largest_of(&ranking.shown));
        let digits = Digits::suiting([longest]);

        let mut canvas = Canvas::default();
        let left = left_of_drawing(&labels);
        let is_alone = self.series.len() == 1;
        let mut top = MARGIN;
        if !is_alone {
            let names = self.series.iter().map(|series| series.name.as_str());
            top = canvas.colour_key(&names.zip(DISTINCT).collect::<Vec<_>>(), left, top);
        }
        let thickness = if is_alone { 20.0 } else { 13.0 };
        let line = 10.0 + thickness * self.series.len() as f64;
        canvas.labels(&labels, top, line);
        let reach = if longest > 0.0 { longest } else { 1.0 };
        let scale = Scale::new([0.0, reach], [left, WIDTH - MARGIN - NUMBER_ROOM]);
        for (series, values) in lines.iter().enumerate() {
            for (nth, &value) in values.iter().enumerate() {
                let above = top + nth as f64 * line + 5.0 + series as f64 * thickness;
                let below = above + thickness;
                let end = scale.at(value);
                let is_others = nth == ranking.shown.len();
                let colour = if is_alone && is_others { GREY } else { DISTINCT[series] };
                canvas.rectangle((left, above), (end, below), colour);
                let middle = f64::midpoint(above, below);
                canvas.text((end + 5.0, middle), Style::SMALL, &digits.plain(value));
                if value > longest {
                    canvas.line(
                        &[(end - 18.0, below + 1.0), (end - 10.0, above - 1.0)],
                        WHITE,
                        4.0,
                    );
                }
            }
        }
        let bottom = top + line * labels.len() as f64 + 6.0;
        canvas.x_axis(&scale, [left, WIDTH - MARGIN], bottom);
        canvas.text_near((f64::midpoint(left, WIDTH), bottom + 38.0), Style::PLAIN, &self.quantity);
        canvas.finish(KIND, bottom + 42.0, &[&self.caption])
    }

    /// A column of short bars for each series, all on one scale.
    fn columns(&self, ranking: &Ranking) -> Plot {
        let mut canvas = Canvas::default();
        let left = canvas.labels(&self.labels(ranking), MARGIN, LINE);
        let bottom = MARGIN + LINE * ranking.shown.len() as f64;
        let width = (WIDTH - MARGIN - left) / self.series.len() as f64;
        let largest = self.largest_of(&ranking.shown);
        let reach = if largest > 0.0 { largest } else { 1.0 };
        let lengths = Scale::new([0.0, reach], [0.0, width - 4.0]);
        let digits = Digits::suiting([10.0 * largest]);
        let style = Style::NOTE.coloured(INK);
        let has_numbers = measure(&digits.plain(largest), style) < width - 5.0;

        let mut columns = Vec::new();
        for (nth, series) in self.series.iter().enumerate() {
            let x = left + nth as f64 * width;
            canvas.line(&[(x, MARGIN), (x, bottom)], FAINT, 1.0);
            for (line, &feature) in ranking.shown.iter().enumerate() {
                let y = MARGIN + (line as f64 + 0.5) * LINE;
                let value = series.values[feature];
                let number = digits.plain(value);
                canvas.with_tip(&format!("{}: {number}", series.name), |canvas| {
                    let colour = if has_numbers { PALE_TEAL } else { TEAL };
                    canvas.rectangle((x, y - 10.0), (x + lengths.at(value), y + 10.0), colour);
                    if has_numbers {
                        canvas.text((x + 3.0, y), style, &number);
                    }
                });
            }
            columns.push(Column { middle: x + width / 2.0, name: &series.name });
        }
        let below = canvas.column_labels(&columns, width, bottom);
        canvas.text_near((f64::midpoint(left, WIDTH), below + 14.0), Style::PLAIN, &self.quantity);
        let mut note = format!("the longest bar is {}", digits.plain(largest));
        if !ranking.others.is_empty() {
            let count = thousands(ranking.others.len());
            note += &format!("; {count} less important features are not shown");
        }
        canvas.finish(KIND, below + 18.0, &[&note, &self.caption])
    }
}
