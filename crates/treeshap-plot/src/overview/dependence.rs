//! One player's values against one of its inputs.

use super::colouring::Palette;
use super::feature::{Feature, Tally};
use super::sample::lot;
use super::{Colouring, Dot, Overview};
use crate::draw::*;
use crate::{Error, Plot, Result, check_index};

const HEIGHT: f64 = 260.0;
const MOST_CATEGORIES: usize = 20;
const MISSING_WIDTH: f64 = 70.0;

/// A player, and perhaps one of its members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pick {
    /// The player.
    pub player: usize,
    /// A position among the members of a group. Without it, a group of one-hot columns is one
    /// category, and any other group is seen through the member that tells most about its values.
    pub member: Option<usize>,
}

impl From<usize> for Pick {
    fn from(player: usize) -> Self {
        Self { player, member: None }
    }
}

/// A column of dots with one input: a category, all the rare ones, or the missing value.
struct Pile<'a> {
    name: &'a str,
    /// None for the rare categories.
    input: Option<f64>,
    values: Tally,
}

/// Where inputs lie across the plot: first the piles, and then any numbers.
struct Across<'a> {
    piles: Vec<Pile<'a>>,
    left: f64,
    pile_width: f64,
    numbers: Option<Scale>,
}

impl Overview {
    /// A scatter of one player's values against its inputs. Categories and missing values get a
    /// column each, with a line at their mean.
    pub fn dependence(&self, player: usize) -> Result<Plot> {
        self.coloured_dependence(player.into(), Colouring::None)
    }

    /// The same, with the dots coloured by another input.
    pub fn coloured_dependence(&self, pick: Pick, colouring: Colouring) -> Result<Plot> {
        self.check_rows()?;
        let feature = self.feature_for(pick)?;
        let about = &self.players[pick.player];
        let colour = self.choose_colour(pick.player, feature, colouring)?;
        // Of the rows with the extreme values, only the player's own input is known.
        let is_own_input = about.input == Some(feature);
        let has_extremes = is_own_input && colour.feature.is_none();
        let dots = if has_extremes {
            self.dots_with_extremes(pick.player)
        } else {
            self.dots(pick.player, Some(feature))
        };
        let tints = colour.feature.map(|feature| self.tints(feature));

        let mut canvas = Canvas::default();
        let mut top = MARGIN;
        let mut right = WIDTH - MARGIN;
        if let Some(tints) = &tints {
            tints.draw_key(&mut canvas, &mut top, &mut right);
        }
        let bottom = top + HEIGHT;
        let piles = piles(&self.features[feature]);
        let means = piles.iter().map(|pile| pile.values.mean());
        let values = dots.iter().map(|dot| dot.value).chain(means).chain([0.0]);
        let heights = Scale::new(values, [bottom - 10.0, top + 6.0]);
        let left = canvas.y_axis(&heights, [bottom, top], &format!("contribution ({})", self.unit));
        canvas.dashed(&[(left, heights.at(0.0)), (right, heights.at(0.0))], GREY);

        let across = Across::new(&self.features[feature], piles, &dots, [left, right]);
        let place = |(nth, dot): (usize, &Dot)| (across.at(dot.input, nth), heights.at(dot.value));
        let points: Vec<Point> = dots.iter().enumerate().map(place).collect();
        match &tints {
            Some(tints) => tints.palette.draw(&mut canvas, &points, &tints.inputs),
            None => canvas.dots(&points, TEAL),
        }
        across.draw_means(&mut canvas, &heights);
        let below = across.draw_axis(&mut canvas, right, bottom);
        let name = &self.features[feature].name;
        canvas.text_near((f64::midpoint(left, right), below + 14.0), Style::PLAIN, name);

        let mut notes = vec![self.sample_note(has_extremes)];
        if !is_own_input {
            notes.push(format!("the contribution is that of the whole group “{}”", about.name));
        }
        if !across.piles.is_empty() {
            notes.push("a line marks each column's mean".into());
        }
        notes.extend(tints.as_ref().and_then(Tints::note));
        let notes = [&notes.join("; "), &colour.note, self.caption.as_str()];
        Ok(canvas.finish("dependence plot", below + 18.0, &notes))
    }

    /// The position among the features of what is picked.
    pub(super) fn feature_for(&self, Pick { player, member }: Pick) -> Result<usize> {
        check_index("feature", player, self.players.len())?;
        let about = &self.players[player];
        if let Some(member) = member {
            check_index("member", member, about.members.len())?;
            return Ok(about.members.start + member);
        }
        self.most_telling(player).ok_or_else(|| Error::NoInput(about.name.clone()))
    }

    fn tints(&self, feature: usize) -> Tints<'_> {
        let inputs: Vec<f64> = self.sample.rows().iter().map(|row| row.inputs[feature]).collect();
        let feature = &self.features[feature];
        Tints { name: &feature.name, palette: Palette::new(feature, &inputs), inputs }
    }
}

/// The feature that colours the dots, with its input in each.
struct Tints<'a> {
    name: &'a str,
    palette: Palette<'a>,
    inputs: Vec<f64>,
}

impl Tints<'_> {
    /// Draws the key above the plot or to its right, and moves that edge of the plot out of its way.
    fn draw_key(&self, canvas: &mut Canvas, top: &mut f64, right: &mut f64) {
        match &self.palette {
            Palette::Numbers(shades) => {
                let key = Scale::new([shades.least, shades.most], [*top + HEIGHT, *top]);
                *right -= width_of_key(&key) + 14.0;
                canvas.colour_scale(&LOW_TO_HIGH, *right + 14.0, &key, self.name);
            }
            Palette::Categories(common) => {
                let name = fit(self.name, Style::SMALL, 200.0) + ":";
                canvas.text((MARGIN, *top + 6.0), Style::SMALL, &name);
                let left = MARGIN + measure(&name, Style::SMALL) + 8.0;
                let entries: Vec<_> =
                    common.iter().map(|&(_, label)| label).zip(DISTINCT).collect();
                *top = canvas.colour_key(&entries, left, *top) + 4.0;
            }
        }
    }

    fn note(&self) -> Option<String> {
        let has_grey = self.inputs.iter().any(|&input| self.palette.shade(input).is_none());
        let grey = match self.palette {
            Palette::Numbers(_) => "missing",
            Palette::Categories(_) => "missing or rare",
        };
        has_grey.then(|| format!("grey is a {grey} value of {}", self.name))
    }
}

/// Missing values, the commonest categories, and all the others.
fn piles(feature: &Feature) -> Vec<Pile<'_>> {
    let (common, others) = feature.commonest(MOST_CATEGORIES);
    let mut piles = vec![Pile { name: "missing", input: Some(f64::NAN), values: feature.missing }];
    for category in common {
        piles.push(Pile {
            name: &category.label,
            input: Some(category.input),
            values: category.values,
        });
    }
    piles.push(Pile { name: "all others", input: None, values: others });
    piles.retain(|pile| pile.values.count > 0);
    piles
}

impl<'a> Across<'a> {
    fn new(feature: &Feature, piles: Vec<Pile<'a>>, dots: &[Dot], [left, right]: [f64; 2]) -> Self {
        let has_numbers = feature.is_number() && dots.iter().any(|dot| !dot.input.is_nan());
        if !has_numbers {
            let pile_width = (right - left) / piles.len() as f64;
            return Self { piles, left, pile_width, numbers: None };
        }
        let start = left + MISSING_WIDTH * piles.len() as f64;
        let numbers = Scale::new(dots.iter().map(|dot| dot.input), [start + 20.0, right - 20.0]);
        Self { piles, left, pile_width: MISSING_WIDTH, numbers: Some(numbers) }
    }

    fn middle_of(&self, pile: usize) -> f64 {
        self.left + (pile as f64 + 0.5) * self.pile_width
    }

    /// The position of the `nth` dot. Those of a pile are scattered across it.
    fn at(&self, input: f64, nth: usize) -> f64 {
        if let Some(numbers) = &self.numbers
            && !input.is_nan()
        {
            return numbers.at(input);
        }
        let takes_it = |pile: &Pile<'_>| {
            pile.input.is_none_or(|own| {
                own.to_bits() == input.to_bits() || (own.is_nan() && input.is_nan())
            })
        };
        let pile = self.piles.iter().position(takes_it).unwrap_or_default();
        let scatter = lot(nth) as f64 / u64::MAX as f64 - 0.5;
        self.middle_of(pile) + scatter * (0.6 * self.pile_width).min(70.0)
    }

    fn draw_means(&self, canvas: &mut Canvas, heights: &Scale) {
        let reach = (0.4 * self.pile_width).min(45.0);
        for (nth, pile) in self.piles.iter().enumerate() {
            let x = self.middle_of(nth);
            let y = heights.at(pile.values.mean());
            canvas.line(&[(x - reach, y), (x + reach, y)], INK, 2.0);
        }
    }

    /// Gives how far down its labels reach.
    fn draw_axis(&self, canvas: &mut Canvas, right: f64, y: f64) -> f64 {
        match &self.numbers {
            Some(numbers) => canvas.x_axis(numbers, [self.left, right], y),
            None => canvas.line(&[(self.left, y), (right, y)], INK, 1.0),
        }
        let mut columns = Vec::new();
        for (nth, pile) in self.piles.iter().enumerate() {
            columns.push(Column { middle: self.middle_of(nth), name: pile.name });
        }
        canvas.column_labels(&columns, self.pile_width, y)
    }
}
