//! The values that a feature is set to, and how the background is spread over them.

use std::collections::{BTreeMap, HashMap};

use treeshap_audit::{Stretch, categories_of, is_category, stretches_of};
use treeshap_core::{Ensemble, Input, Name};
use treeshap_plot::{FeatureAxis, short_number, spell_input};

use crate::findings::{Field, InputValue, Kind, Value};
use crate::{Error, Explainer, Legend, Remedy, Result, Series};

/// Which values a feature is set to.
#[derive(Debug, Clone, Default)]
pub enum Grid<'a> {
    /// One between each two of its thresholds, or each category. That is the whole curve.
    #[default]
    Thresholds,
    /// At most this many quantiles of a number in the background, or each category.
    Quantiles(usize),
    /// These, as they would stand in a table.
    Values(Series<'a>),
}

/// A feature, and the values to set it to. A name alone makes one.
#[derive(Debug, Clone)]
pub struct Vary<'a> {
    /// The feature. In a group it still varies alone.
    pub feature: Name,
    /// Its values. Unless they are given, they end with a missing value if the background has any.
    pub grid: Grid<'a>,
}

impl<T: Into<Name>> From<T> for Vary<'_> {
    fn from(feature: T) -> Self {
        Self { feature: feature.into(), grid: Grid::Thresholds }
    }
}

/// How a feature's values lie.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// Each stands for a stretch of numbers, on which the curve is level.
    Stretches,
    /// Single numbers.
    Points,
    /// Categories.
    Categories,
}

/// A feature with the values that it was set to.
#[derive(Debug, Clone)]
pub struct Varied {
    /// The feature.
    pub input: Input,
    /// Its name.
    pub feature: String,
    /// How the values lie.
    pub spacing: Spacing,
    /// The values.
    pub points: Vec<GridPoint>,
    /// The least and the greatest number in the background.
    pub extent: Option<[f64; 2]>,
}

/// One value of a feature.
#[derive(Debug, Clone, PartialEq)]
pub struct GridPoint {
    /// As users know it.
    pub value: InputValue,
    /// The least and the greatest number that give the same result, if it stands for a stretch.
    pub range: Option<[f64; 2]>,
    /// The share of the background that it stands for, or is nearest to.
    pub share: Option<f64>,
    /// As the model reads it.
    number: f64,
}

/// One input's values in the background.
#[derive(Default)]
struct Sample {
    /// Each value that is not missing and has any weight, with its weight.
    present: Vec<(f64, f64)>,
    missing_weight: f64,
}

impl Explainer {
    /// `model` is the explainer's, perhaps with more labels.
    pub(super) fn resolve_grids(
        &self,
        model: &Ensemble,
        legend: &Legend,
        wanted: &[Vary<'_>],
    ) -> Result<Vec<Varied>> {
        let find = |vary: &Vary<'_>| legend.find_input(&vary.feature);
        let inputs: Vec<Input> = wanted.iter().map(find).collect::<Result<_>>()?;
        let takes_stretches = |&at: &usize| {
            matches!(wanted[at].grid, Grid::Thresholds) && !is_category(model, inputs[at])
        };
        let numbers: Vec<_> =
            (0..inputs.len()).filter(takes_stretches).map(|at| inputs[at]).collect();
        let stretches: BTreeMap<Input, Vec<Stretch>> =
            numbers.iter().copied().zip(stretches_of(model, &numbers)).collect();

        let mut all = Vec::new();
        for (vary, input) in wanted.iter().zip(inputs) {
            let feature = legend.inputs[input.0].clone();
            let sample = self.sample(input);
            let categories = categories_of(model, input);
            let spacing = match (&categories, &vary.grid) {
                (Some(_), _) => Spacing::Categories,
                (None, Grid::Thresholds) => Spacing::Stretches,
                (None, _) => Spacing::Points,
            };
            let point = |number| GridPoint::new(model, input, number);
            let mut points: Vec<GridPoint> = match (&vary.grid, categories) {
                (Grid::Values(series), _) => self.given_points(input, &feature, series)?,
                (_, Some(known)) => with_seen(known, sample.as_ref()).map(point).collect(),
                (Grid::Thresholds, None) => stretches[&input].iter().map(GridPoint::of).collect(),
                (&Grid::Quantiles(count), None) => {
                    quantiles(sample.as_ref(), count)?.into_iter().map(point).collect()
                }
            };
            let has_missing = sample.as_ref().is_some_and(|sample| sample.missing_weight > 0.0);
            if has_missing && !matches!(vary.grid, Grid::Values(_)) {
                points.push(point(f64::NAN));
            }
            let mut varied = Varied { input, feature, spacing, points, extent: None };
            if let Some(sample) = &sample {
                varied.spread(model, sample);
            }
            all.push(varied);
        }
        Ok(all)
    }

    fn given_points(
        &self,
        input: Input,
        name: &str,
        series: &Series<'_>,
    ) -> Result<Vec<GridPoint>> {
        let values = self.read_values(input, name, series).map_err(|it| it.within("the grid"))?;
        let point = |(number, label): (f64, Option<String>)| GridPoint {
            value: label.map_or(InputValue::Number(number), InputValue::Label),
            range: None,
            share: None,
            number,
        };
        Ok(values.into_iter().map(point).collect())
    }

    fn sample(&self, input: Input) -> Option<Sample> {
        let (rows, weights) = self.background_table()?.table()?;
        let schema = self.model().ensemble().schema();
        let mut sample = Sample::default();
        if schema.feature(input.0).dropped {
            return Some(sample);
        }
        let is_marked = schema.has_marker(input);
        for (&value, &weight) in rows.column(input.0).iter().zip(weights) {
            if value.is_nan() || (is_marked && schema.is_marker(input, value)) {
                sample.missing_weight += weight;
            } else if weight > 0.0 {
                sample.present.push((value, weight));
            }
        }
        Some(sample)
    }
}

/// The categories that the model knows, and then any others that the background has.
fn with_seen(known: Vec<f64>, sample: Option<&Sample>) -> impl Iterator<Item = f64> {
    let mut seen: Vec<f64> = sample.iter().flat_map(|it| &it.present).map(|it| it.0).collect();
    seen.sort_unstable_by(f64::total_cmp);
    seen.dedup();
    let mut listed = std::collections::HashSet::new();
    known.into_iter().chain(seen).filter(move |value| listed.insert(key(*value)))
}

/// The same for equal numbers, whatever the sign of a zero.
fn key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

/// Distinct values from the least to the greatest, with even weights between them.
fn quantiles(sample: Option<&Sample>, count: usize) -> Result<Vec<f64>> {
    let needs_rows = || Error::usage("quantiles are those of rows").with_remedy(Remedy::Background);
    let mut numbers = sample.ok_or_else(needs_rows)?.present.clone();
    if count < 2 {
        return Err(Error::usage("a grid of quantiles needs at least 2 points"));
    }
    numbers.retain(|(value, _)| value.is_finite());
    numbers.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let Some(&(greatest, _)) = numbers.last() else { return Ok(vec![0.0]) };
    let step = numbers.iter().map(|(_, weight)| weight).sum::<f64>() / (count - 1) as f64;
    let mut points = Vec::new();
    let mut weight_so_far = 0.0;
    let mut n_passed = 0;
    for (value, weight) in numbers {
        weight_so_far += weight;
        let n_reached = ((weight_so_far / step) as usize + 1).min(count - 1);
        if n_reached > n_passed {
            points.push(value);
            n_passed = n_reached;
        }
    }
    points.push(greatest);
    points.dedup();
    Ok(points)
}

impl GridPoint {
    fn new(model: &Ensemble, input: Input, number: f64) -> Self {
        let label = model.schema().label(input.0, number);
        let value = label.map_or(InputValue::Number(number), |it| InputValue::Label(it.into()));
        Self { value, range: None, share: None, number }
    }

    fn of(stretch: &Stretch) -> Self {
        let value = InputValue::Number(stretch.value);
        Self { value, range: Some(stretch.range), share: None, number: stretch.value }
    }

    /// The fields of a feature and its value. `prefix` tells a second feature's from the first's.
    pub(super) fn fields(prefix: &str, value_kind: Kind) -> Vec<Field> {
        let name = |name: &str| format!("{prefix}{name}");
        let mut fields = vec![Kind::Text.named(name("feature")), value_kind.named(name("at"))];
        fields.extend(["least", "greatest"].map(|end| Kind::Number.named(name(end))));
        fields
    }

    /// The values of those fields.
    pub(super) fn values<'a>(&'a self, feature: &'a str) -> [Value<'a>; 4] {
        let end = |end: usize| self.range.map(|range| range[end]).filter(|it| it.is_finite());
        [feature.into(), (&self.value).into(), end(0).into(), end(1).into()]
    }
}

impl Varied {
    /// The values that one point stands for, as a person would write them.
    pub fn describe(&self, at: usize) -> String {
        let point = &self.points[at];
        if let InputValue::Label(label) = &point.value {
            return label.clone();
        }
        let Some([least, greatest]) = point.range else { return short_number(point.number) };
        let range_of = |at: usize| self.points.get(at)?.range;
        // Of two neighbouring numbers, the one that is shorter to write is the threshold.
        let is_shorter = |a: f64, b: f64| a.to_string().len() <= b.to_string().len();
        match (at.checked_sub(1).and_then(range_of), range_of(at + 1)) {
            (Some([_, below]), _) if is_shorter(least, below) => {
                format!("from {}", short_number(least))
            }
            (Some([_, below]), _) => format!("above {}", short_number(below)),
            (None, Some([above, _])) if is_shorter(above, greatest) => {
                format!("below {}", short_number(above))
            }
            (None, Some(_)) => format!("up to {}", short_number(greatest)),
            (None, None) => "any number".into(),
        }
    }

    /// The values as the model reads them.
    pub(super) fn numbers(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.number).collect()
    }

    /// The positions of the points that are not missing; numbers in increasing order.
    fn present(&self) -> Vec<usize> {
        let number = |at: usize| self.points[at].number;
        let mut present: Vec<_> =
            (0..self.points.len()).filter(|&at| !number(at).is_nan()).collect();
        if self.spacing != Spacing::Categories {
            present.sort_by(|&a, &b| number(a).total_cmp(&number(b)));
        }
        present
    }

    fn missing(&self) -> Option<usize> {
        self.points.iter().position(|point| point.number.is_nan())
    }

    /// Shares the background out among the points.
    fn spread(&mut self, model: &Ensemble, sample: &Sample) {
        let mut shares = vec![0.0; self.points.len()];
        if let Some(missing) = self.missing() {
            shares[missing] = sample.missing_weight;
        }
        let present = self.present();
        if self.spacing == Spacing::Categories {
            let position = |&at: &usize| (key(self.points[at].number), at);
            let positions: HashMap<u64, usize> = present.iter().rev().map(position).collect();
            for &(value, weight) in &sample.present {
                if let Some(&at) = positions.get(&key(value)) {
                    shares[at] += weight;
                }
            }
        } else if !present.is_empty() {
            let precision = model.schema().precision(self.input);
            let borders: Vec<_> = self.borders(&present).map(|it| precision.round(it)).collect();
            for &(value, weight) in &sample.present {
                let value = precision.round(value);
                shares[present[borders.partition_point(|&border| border < value)]] += weight;
            }
            let finite = sample.present.iter().map(|it| it.0).filter(|value| value.is_finite());
            self.extent =
                finite.clone().reduce(f64::min).zip(finite.reduce(f64::max)).map(Into::into);
        }
        for (point, share) in self.points.iter_mut().zip(shares) {
            point.share = Some(share);
        }
    }

    /// The greatest number that belongs to each of some increasing points but the last.
    fn borders<'a>(&'a self, increasing: &'a [usize]) -> impl Iterator<Item = f64> {
        increasing.array_windows().map(|&[at, next]| match self.points[at].range {
            Some([_, greatest]) => greatest,
            None => f64::midpoint(self.points[at].number, self.points[next].number),
        })
    }

    /// The axis of a plot, and the position of the point at each of its places.
    pub(super) fn axis(&self, model: &Ensemble) -> (FeatureAxis, Vec<usize>) {
        let mut places = self.present();
        let points = places.iter().map(|&at| &self.points[at]);
        let spell = |point: &GridPoint| match &point.value {
            InputValue::Label(label) => label.clone(),
            InputValue::Number(code) => spell_input(model.schema(), self.input, *code),
        };
        let grid = match self.spacing {
            Spacing::Stretches => treeshap_plot::Grid::Thresholds(self.borders(&places).collect()),
            Spacing::Points => treeshap_plot::Grid::Points(points.map(|it| it.number).collect()),
            Spacing::Categories => treeshap_plot::Grid::Categories(points.map(spell).collect()),
        };
        places.extend(self.missing());
        let axis = FeatureAxis {
            name: self.feature.clone(),
            grid,
            has_missing: self.missing().is_some(),
            range: self.extent,
            weights: places.iter().map(|&at| self.points[at].share).collect(),
        };
        (axis, places)
    }
}
