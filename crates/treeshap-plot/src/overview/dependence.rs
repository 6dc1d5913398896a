//! One feature's values against its inputs.

use std::collections::BTreeMap;

use super::{Overview, Player, Tally, lot};
use crate::draw::*;
use crate::{Error, Plot, Result, check_index};

const TOP: f64 = MARGIN;
const BOTTOM: f64 = 330.0;
const MOST_COLUMNS: usize = 20;
const MISSING_WIDTH: f64 = 70.0;

impl Overview {
    /// A scatter of one player's values against its inputs. Categories and missing values get a
    /// column each, with a line at their mean.
    pub fn dependence(&self, player: usize) -> Result<Plot> {
        self.ranked(0)?;
        check_index("feature", player, self.players.len())?;
        let (about, dots) = (&self.players[player], self.dots(player));
        if !about.has_input {
            return Err(Error::NoInput(about.name.clone()));
        }
        let (mut canvas, right) = (Canvas::default(), WIDTH - MARGIN);
        let heights =
            Scale::new(dots.iter().map(|dot| dot.value).chain([0.0]), [BOTTOM - 10.0, TOP + 6.0]);
        let left = canvas.y_axis(&heights, [BOTTOM, TOP], &format!("contribution ({})", self.unit));
        canvas.dashed(&[(left, heights.at(0.0)), (right, heights.at(0.0))], GREY);

        let (columns, places) = columns(about);
        let is_number = about.categories.is_none();
        let width = if is_number { MISSING_WIDTH } else { (right - left) / columns.len() as f64 };
        let middle = |column: usize| left + (column as f64 + 0.5) * width;
        let numbers = Scale::new(
            dots.iter().map(|dot| dot.input),
            [left + width * columns.len() as f64 + 20.0, right - 20.0],
        );
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for (nth, dot) in dots.iter().enumerate() {
            let scattered = |column| {
                middle(column) + (lot(nth) as f64 / u64::MAX as f64 - 0.5) * (0.6 * width).min(70.0)
            };
            match places.get(&dot.input.to_bits()) {
                _ if dot.input.is_nan() => absent.push((scattered(0), heights.at(dot.value))),
                _ if is_number => present.push((numbers.at(dot.input), heights.at(dot.value))),
                column => present.push((
                    scattered(column.map_or(columns.len() - 1, |&column| column)),
                    heights.at(dot.value),
                )),
            }
        }
        canvas.dots(&present, BLUE);
        canvas.dots(&absent, "#8c8c8c");
        for (column, (_, tally)) in columns.iter().enumerate() {
            let (y, reach) = (heights.at(tally.sum / tally.count as f64), (0.4 * width).min(45.0));
            canvas.line(&[(middle(column) - reach, y), (middle(column) + reach, y)], INK, 2.0);
        }
        if is_number && !present.is_empty() {
            canvas.x_axis(&numbers, [left, right], BOTTOM)
        } else {
            canvas.line(&[(left, BOTTOM), (right, BOTTOM)], INK, 1.0)
        }
        let names: Vec<_> = columns
            .iter()
            .enumerate()
            .map(|(column, (name, _))| Column { middle: middle(column), name })
            .collect();
        let below = canvas.column_labels(&names, width, BOTTOM);
        canvas.text_near((f64::midpoint(left, right), below + 14.0), Style::PLAIN, &about.name);
        let note = self.sample_note()
            + if columns.is_empty() { "" } else { "; a line marks each column's mean" };
        Ok(canvas.finish("dependence plot", below + 18.0, &[&note, &self.caption]))
    }
}

/// Missing values, the commonest categories, and all the others; and the column of each category.
fn columns(player: &Player) -> (Vec<(String, Tally)>, BTreeMap<u64, usize>) {
    let mut columns: Vec<_> = (player.missing.count > 0)
        .then(|| ("missing".into(), player.missing))
        .into_iter()
        .collect();
    let mut categories: Vec<_> = player.categories.iter().flatten().collect();
    categories.sort_by_key(|(_, (_, tally))| std::cmp::Reverse(tally.count));
    let rare = categories.split_off(categories.len().min(MOST_COLUMNS));
    categories.sort_by(|a, b| f64::from_bits(*a.0).total_cmp(&f64::from_bits(*b.0)));
    let places = categories.iter().map(|(key, _)| **key).zip(columns.len()..).collect();
    columns.extend(categories.into_iter().map(|(_, column)| column.clone()));
    let add = |all: Tally, (_, (_, one)): &(_, &(String, Tally))| Tally {
        count: all.count + one.count,
        sum: all.sum + one.sum,
    };
    columns.extend(
        (!rare.is_empty())
            .then(|| ("all others".into(), rare.iter().fold(player.further_categories, add))),
    );
    (columns, places)
}
