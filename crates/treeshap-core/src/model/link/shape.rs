//! What can be told of a link without applying it.

use super::Link;
use crate::Unit;

/// The response that a raw output belongs to, and its weight in the means on the way there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Share {
    pub response: usize,
    pub weight: f64,
}

impl Link {
    /// Whether it does the same to every output, whatever the others are.
    pub(crate) fn takes_each_alone(&self) -> bool {
        use Link::*;
        let joins_outputs =
            matches!(self, Softmax(_) | Sorted | Increasing | MeanAndVariance | Normalized);
        !joins_outputs && !matches!(self, Chain(_) | Parts(_) | Mean(_) | OfMembers(_))
    }

    /// Whether `test` holds for any of the links that it is put together from.
    pub(crate) fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Chain(links) => links.iter().any(|link| link.has(test)),
            Self::Parts(parts) => parts.iter().any(|(_, link)| link.has(test)),
            Self::OfMembers(link) => link.has(test),
            link => test(link),
        }
    }

    /// The link that gives the responses in the end.
    pub(crate) fn last(&self) -> &Self {
        match self {
            Self::Chain(links) => links.last().map_or(self, Self::last),
            Self::OfMembers(link) => link.last(),
            _ => self,
        }
    }

    /// Whether its responses are the probabilities of classes of which exactly one is true.
    pub fn gives_classes(&self) -> bool {
        match self {
            Self::Softmax(_) | Self::Normalized => true,
            Self::Chain(links) => match &links[..] {
                [.., Self::Parts(members), Self::Mean(_)] => {
                    members.iter().any(|(_, link)| link.gives_classes())
                }
                _ => links.last().is_some_and(Self::gives_classes),
            },
            Self::OfMembers(link) => link.gives_classes(),
            _ => false,
        }
    }

    /// The number of responses for this many raw outputs.
    pub fn n_responses(&self, n_raw: usize) -> usize {
        match self {
            Self::Chain(links) => links.iter().fold(n_raw, |n, link| link.n_responses(n)),
            Self::Parts(parts) => parts.iter().map(|(n, link)| link.n_responses(*n)).sum(),
            Self::Mean(weights) => n_raw / weights.len().max(1),
            _ => n_raw,
        }
    }

    /// The share of each of `n_raw` raw outputs.
    pub(crate) fn shares(&self, n_raw: usize) -> Vec<Share> {
        let mut shares: Vec<_> =
            (0..n_raw).map(|response| Share { response, weight: 1.0 }).collect();
        match self {
            Self::Chain(links) => {
                let mut n_outputs = n_raw;
                for link in links.iter() {
                    let onward = link.shares(n_outputs);
                    for share in &mut shares {
                        share.weight *= onward[share.response].weight;
                        share.response = onward[share.response].response;
                    }
                    n_outputs = link.n_responses(n_outputs);
                }
            }
            Self::Parts(parts) => {
                shares.clear();
                let mut first = 0;
                for (n_outputs, link) in parts.iter() {
                    let moved = |own: Share| Share { response: first + own.response, ..own };
                    shares.extend(link.shares(*n_outputs).into_iter().map(moved));
                    first += link.n_responses(*n_outputs);
                }
            }
            Self::Mean(weights) => {
                let run = self.n_responses(n_raw);
                for (output, share) in shares.iter_mut().enumerate() {
                    *share = Share { response: output % run, weight: weights[output / run] };
                }
            }
            _ => {}
        }
        shares
    }

    /// The unit of its responses, given that of the raw outputs.
    pub(crate) fn response_unit(&self, raw: Unit) -> Unit {
        match self {
            Self::Identity | Self::Sorted | Self::Mean(_) | Self::Clamped(_) => raw,
            Self::Sigmoid(_) | Self::Softmax(_) | Self::Isotonic(_) | Self::Normalized => {
                Unit::Probability
            }
            Self::IsolationScore(_) => Unit::Score,
            Self::Affine(..) if raw == Unit::Score => raw,
            Self::Chain(links) => links.iter().fold(raw, |unit, link| link.response_unit(unit)),
            Self::Parts(parts) => {
                let mut units = parts.iter().map(|(_, link)| link.response_unit(raw));
                let has_probability = units.any(|unit| unit == Unit::Probability);
                if has_probability { Unit::Probability } else { Unit::Target }
            }
            Self::OfMembers(link) => link.response_unit(raw),
            _ => Unit::Target,
        }
    }

    /// Whether its numbers make sense, and it takes this many raw outputs.
    pub(crate) fn suits(&self, n_raw: usize) -> bool {
        let are_finite = |numbers: &[f64]| numbers.iter().all(|number| number.is_finite());
        match self {
            &Self::Sigmoid(factor) | &Self::Softmax(factor) | &Self::IsolationScore(factor) => {
                factor.is_finite() && factor > 0.0
            }
            Self::MeanAndVariance => n_raw == 2,
            Self::Affine(numbers) => are_finite(numbers),
            Self::Clamped(ends) => are_finite(ends) && ends.is_sorted(),
            Self::Isotonic(points) => {
                !points.is_empty()
                    && are_finite(points.as_flattened())
                    && points.is_sorted_by(|a, b| a[0] < b[0])
            }
            Self::Chain(links) => {
                let mut n_outputs = n_raw;
                for link in links.iter() {
                    if !link.suits(n_outputs) {
                        return false;
                    }
                    n_outputs = link.n_responses(n_outputs);
                }
                true
            }
            Self::Parts(parts) => {
                let mut left = n_raw;
                for &(n_own, ref link) in parts.iter() {
                    if n_own == 0 || n_own > left || !link.suits(n_own) {
                        return false;
                    }
                    left -= n_own;
                }
                left == 0
            }
            Self::Mean(weights) => {
                let total: f64 = weights.iter().sum();
                (total - 1.0).abs() < 1e-9 && n_raw.is_multiple_of(weights.len())
            }
            Self::OfMembers(_) => false,
            _ => true,
        }
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sigmoid(1.0) => f.write_str("sigmoid"),
            Self::Affine(_) => f.write_str("affine"),
            Self::Clamped(_) => f.write_str("clamped"),
            Self::Isotonic(_) => f.write_str("isotonic"),
            Self::Chain(links) => {
                let names: Vec<String> = links.iter().map(Self::to_string).collect();
                f.write_str(&names.join(", then "))
            }
            Self::Parts(parts) => write!(f, "a link for each of {} parts", parts.len()),
            Self::Mean(_) => f.write_str("their mean"),
            Self::OfMembers(link) => link.fmt(f),
            link => f.write_str(&format!("{link:?}").to_lowercase()),
        }
    }
}
