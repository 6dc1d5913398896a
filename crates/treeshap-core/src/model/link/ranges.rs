//! What a link can give while its raw outputs stay within ranges, for searches that rule out
//! whole regions at once.

use super::{Link, apply_parts, take_mean};

/// The least and the greatest that an output can be.
type Bounds = [f64; 2];

/// What a response can do when a raw output rises. It may be both, or neither.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Trend {
    /// It can rise.
    pub rises: bool,
    /// It can fall.
    pub falls: bool,
}

impl Trend {
    const RISES: Self = Self { rises: true, falls: false };
    const FALLS: Self = Self { rises: false, falls: true };
    const BOTH: Self = Self { rises: true, falls: true };

    fn of_factor(factor: f64) -> Self {
        Self { rises: factor > 0.0, falls: factor < 0.0 }
    }

    /// This step, followed by another.
    fn then(self, next: Self) -> Self {
        Self {
            rises: (self.rises && next.rises) || (self.falls && next.falls),
            falls: (self.rises && next.falls) || (self.falls && next.rises),
        }
    }

    fn or(self, other: Self) -> Self {
        Self { rises: self.rises || other.rises, falls: self.falls || other.falls }
    }
}

impl Link {
    /// How one response follows each of `n_raw` raw outputs.
    pub fn trends(&self, n_raw: usize, response: usize) -> Vec<Trend> {
        let mut onward = vec![Trend::default(); self.n_responses(n_raw)];
        onward[response] = Trend::RISES;
        self.trends_before(n_raw, &onward)
    }

    /// Whether a response only ever falls as its own raw output rises, unlike nearly all.
    pub fn falls(&self, n_raw: usize, output: usize) -> bool {
        let may_fall = self.has(&|link| link.own_trend().falls);
        may_fall && self.trends(n_raw, output)[output] == Trend::FALLS
    }

    /// `onward` says how the response in question follows each of this link's own responses.
    fn trends_before(&self, n_raw: usize, onward: &[Trend]) -> Vec<Trend> {
        let through = |step: &dyn Fn(usize, usize) -> Trend| {
            let trend = |raw| {
                let ways = onward.iter().enumerate().map(|(own, &next)| step(raw, own).then(next));
                ways.fold(Trend::default(), Trend::or)
            };
            (0..n_raw).map(trend).collect()
        };
        match self {
            Self::Chain(links) => {
                let Some((first, rest)) = links.split_first() else { return onward.to_vec() };
                let rest = Self::Chain(rest.into());
                first.trends_before(n_raw, &rest.trends_before(first.n_responses(n_raw), onward))
            }
            Self::Parts(parts) => {
                let mut trends = Vec::new();
                let mut rest = onward;
                for (n_own, link) in parts.iter() {
                    let (own, later) = rest.split_at(link.n_responses(*n_own));
                    trends.extend(link.trends_before(*n_own, own));
                    rest = later;
                }
                trends
            }
            Self::Mean(_) => {
                let shares = self.shares(n_raw).into_iter();
                shares.map(|it| Trend::of_factor(it.weight).then(onward[it.response])).collect()
            }
            Self::Softmax(_) | Self::Normalized => {
                through(&|raw, own| if raw == own { Trend::RISES } else { Trend::FALLS })
            }
            Self::Sorted | Self::Increasing => through(&|_, _| Trend::RISES),
            _ => onward.iter().map(|&next| self.own_trend().then(next)).collect(),
        }
    }

    /// For a link in which each response follows one raw output.
    fn own_trend(&self) -> Trend {
        match self {
            &Self::Affine([factor, _]) => Trend::of_factor(factor),
            Self::Square => Trend::BOTH,
            Self::Isotonic(points) => {
                let steps = points.windows(2).map(|pair| Trend::of_factor(pair[1][1] - pair[0][1]));
                steps.fold(Trend::default(), Trend::or)
            }
            _ => Trend::RISES,
        }
    }

    /// Replaces a range for each raw output by a range that holds each response, and says how many
    /// those are. The ranges may be wider than they need be.
    pub fn apply_to_ranges(&self, outputs: &mut [Bounds]) -> usize {
        match self {
            Self::Chain(links) => {
                let n_raw = outputs.len();
                let next = |n: usize, link: &Self| link.apply_to_ranges(&mut outputs[..n]);
                return links.iter().fold(n_raw, next);
            }
            Self::Parts(parts) => return apply_parts(parts, outputs, 1, Self::apply_to_ranges),
            Self::Mean(weights) => {
                let members = outputs.chunks_exact_mut(outputs.len() / weights.len());
                for (member, &weight) in members.zip(weights.iter()) {
                    // A negative weight turns the greatest into the least.
                    if weight < 0.0 {
                        member.iter_mut().for_each(|ends| ends.reverse());
                    }
                }
                return take_mean(weights, outputs.as_flattened_mut()) / 2;
            }
            &Self::Softmax(factor) => {
                let numbers = outputs.as_flattened_mut();
                let largest = numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                numbers.iter_mut().for_each(|raw| *raw = (factor * (*raw - largest)).exp());
                shares_of_total(outputs);
            }
            Self::Normalized => shares_of_total(outputs),
            Self::Sorted | Self::Increasing | Self::MeanAndVariance => {
                for end in 0..2 {
                    let mut corner: Vec<f64> = outputs.iter().map(|ends| ends[end]).collect();
                    self.apply(&mut corner);
                    outputs.iter_mut().zip(corner).for_each(|(ends, value)| ends[end] = value);
                }
            }
            _ => outputs.iter_mut().for_each(|ends| *ends = self.range_of_one(*ends)),
        }
        outputs.len()
    }

    fn range_of_one(&self, [low, high]: Bounds) -> Bounds {
        let first = self.of_one(low);
        let last = if high == low { first } else { self.of_one(high) };
        if first.is_nan() || last.is_nan() {
            return [f64::NEG_INFINITY, f64::INFINITY];
        }
        let widen = |[least, greatest]: Bounds, value: f64| [least.min(value), greatest.max(value)];
        let ends = widen([first, first], last);
        match self {
            Self::Square if low < 0.0 && high > 0.0 => widen(ends, 0.0),
            Self::Isotonic(points) if low < high => {
                let inside = points.iter().filter(|[raw, _]| (low..high).contains(raw));
                inside.map(|&[_, response]| response).fold(ends, widen)
            }
            _ => ends,
        }
    }
}

/// A share is least where its own part is least and all the others are greatest.
fn shares_of_total(outputs: &mut [Bounds]) {
    if outputs.iter().any(|&[low, _]| low < 0.0) {
        return outputs.fill([f64::NEG_INFINITY, f64::INFINITY]);
    }
    let parts = outputs.to_vec();
    for (own, share) in outputs.iter_mut().enumerate() {
        let others = |end: usize| -> f64 {
            parts[..own].iter().chain(&parts[own + 1..]).map(|ends| ends[end]).sum()
        };
        let [low, high] = parts[own];
        // `max` and `min` pass over the NaN of a total of zero.
        *share = [(low / (low + others(1))).max(0.0), (high / (high + others(0))).min(1.0)];
    }
}
