//! A raw input that is a category: to an encoder, or to a member that takes it as it is.

use std::collections::{BTreeSet, HashSet};

use treeshap_core::{Categories, Feature, Label, Unseen, number_label};

use super::column::{MemberColumn, Seen};
use super::reading::{Listed, Present};

/// What is seen of a category that is in no split's set.
const NO_CATEGORY: f64 = -1.0;

/// How an input's labels stand in an input array.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    AsCodes,
    AsNumbers,
}

/// Completes `feature`, and says what each of its columns sees. Gives `None` unless they all
/// read it as categories of one kind.
pub(super) fn read(feature: &mut Feature, columns: &[MemberColumn<'_>]) -> Option<Vec<Present>> {
    if columns.iter().any(|it| it.source.cuts.as_ref().is_some_and(|cuts| !cuts.is_empty())) {
        return None;
    }
    let kept: Vec<_> = columns.iter().filter(|it| it.source.keeps_values()).collect();
    let has_labels = |it: &&MemberColumn<'_>| {
        matches!(it.categories(), Some(Categories::Labels { .. } | Categories::Numbers(_)))
    };
    let are_numbers =
        |it: &&MemberColumn<'_>| matches!(it.categories(), Some(Categories::Numbers(_)));
    match &feature.categories {
        Some(Categories::Labels { labels, .. }) => {
            by_label(labels.clone(), Written::AsCodes, feature, columns)
        }
        Some(Categories::Numbers(numbers)) => {
            by_label(numbers.iter().map(numeral).collect(), Written::AsNumbers, feature, columns)
        }
        _ if kept.is_empty() || columns.iter().any(|it| it.source.rest.is_some()) => None,
        _ if kept.iter().all(are_numbers) => {
            by_label(Vec::new(), Written::AsNumbers, feature, columns)
        }
        _ if kept.iter().any(has_labels) && kept.iter().any(|it| it.takes_labels()) => {
            by_label(Vec::new(), Written::AsCodes, feature, columns)
        }
        _ => by_hash(feature, columns).or_else(|| by_code(feature, columns)),
    }
}

fn numeral(number: &f64) -> Label {
    Label::Number(number_label(*number))
}

/// What a column sees of each label: a few by their positions, and one value for the others.
struct Sight {
    exceptions: Vec<(usize, Seen)>,
    rest: Seen,
    unseen: Seen,
}

impl Sight {
    /// The first `n_described` labels are the exporter's, which its codes count.
    fn new(column: &MemberColumn<'_>, labels: &[Label], n_described: usize) -> Self {
        let source = &column.source;
        if source.cuts.is_some() {
            let constant = column.of_output(&source.values[0]);
            return Self { exceptions: Vec::new(), rest: constant, unseen: constant };
        }
        let outputs = source.values.iter().map(|output| column.of_output(output));
        let mut exceptions: Vec<_> = source.codes.iter().copied().zip(outputs).collect();
        if let (Some(rest), Some(unseen)) = (&source.rest, &source.unseen) {
            let unseen = column.of_output(unseen);
            exceptions.extend((n_described..labels.len()).map(|code| (code, unseen)));
            return Self { exceptions, rest: column.of_output(rest), unseen };
        }
        let mut seen: Vec<Seen> = labels.iter().map(|label| column.of_label(label)).collect();
        for (code, changed) in exceptions {
            seen[code] = changed;
        }
        let exceptions = seen.into_iter().enumerate().collect();
        Self { exceptions, rest: Some(NO_CATEGORY), unseen: column.of_unseen() }
    }

    fn mark_refused(&self, is_refused: &mut [bool]) {
        if self.rest.is_none() {
            let listed: HashSet<usize> = self.exceptions.iter().map(|&(code, _)| code).collect();
            for (code, is_refused) in is_refused.iter_mut().enumerate() {
                *is_refused |= !listed.contains(&code);
            }
        }
        for (code, seen) in &self.exceptions {
            is_refused[*code] |= seen.is_none();
        }
    }

    /// Whether it has a label for each hash or code that the column tests.
    fn names_every_code(&self, column: &MemberColumn<'_>) -> bool {
        let codes = self.exceptions.iter().filter_map(|&(_, seen)| seen.filter(|&it| it >= 0.0));
        let named: BTreeSet<u32> = codes.map(|code| code as u32).collect();
        let lacks_list =
            matches!(column.categories(), Some(Categories::Hashes { .. } | Categories::Codes));
        !lacks_list || !column.source.keeps_values() || named.is_superset(&column.tested.codes)
    }
}

/// `labels` are the encoders'. Those of the members that take the input as it is join them.
fn by_label(
    mut labels: Vec<Label>,
    written: Written,
    feature: &mut Feature,
    columns: &[MemberColumn<'_>],
) -> Option<Vec<Present>> {
    let n_described = labels.len();
    let mut known: HashSet<Label> = labels.iter().cloned().collect();
    for column in columns.iter().filter(|column| column.source.keeps_values()) {
        let own = match column.categories() {
            Some(Categories::Labels { labels, .. }) => labels.clone(),
            Some(Categories::Numbers(numbers)) => numbers.iter().map(numeral).collect(),
            _ => Vec::new(),
        };
        labels.extend(own.into_iter().filter(|label| known.insert(label.clone())));
    }
    let sights: Vec<Sight> =
        columns.iter().map(|it| Sight::new(it, &labels, n_described)).collect();
    if !sights.iter().zip(columns).all(|(sight, column)| sight.names_every_code(column)) {
        return None;
    }

    // A label that some step refuses is dropped from the list, and is then refused as unseen.
    let mut is_refused = vec![false; labels.len()];
    sights.iter().for_each(|sight| sight.mark_refused(&mut is_refused));
    let refuses_any = is_refused.contains(&true) || sights.iter().any(|it| it.unseen.is_none());
    let unseen = if refuses_any { Unseen::Refused } else { Unseen::Other };
    let mut order: Vec<usize> = (0..labels.len()).filter(|&at| !is_refused[at]).collect();
    if written == Written::AsNumbers {
        let numbers = labels.iter().map(|label| label.spelling().parse().ok());
        let numbers = numbers.collect::<Option<Vec<f64>>>()?;
        order.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
        feature.categories =
            Some(Categories::Numbers(order.iter().map(|&at| numbers[at]).collect()));
        feature.unseen_numbers = unseen;
    } else {
        let labels = order.iter().map(|&at| labels[at].clone()).collect();
        feature.categories = Some(Categories::Labels { labels, unseen });
    }

    let mut codes = vec![None; labels.len()];
    for (code, &at) in (0..).zip(&order) {
        codes[at] = Some(code);
    }
    let list = |sight: Sight| {
        let recode = |(at, seen): (usize, Seen)| codes[at].zip(seen);
        let mut exceptions: Vec<_> = sight.exceptions.into_iter().filter_map(recode).collect();
        exceptions.sort_unstable_by_key(|&(code, _)| code);
        let rest = sight.rest.unwrap_or(NO_CATEGORY);
        let unseen = sight.unseen.unwrap_or(rest);
        Present::Categories(Listed::new(order.len(), exceptions, rest, unseen))
    };
    Some(sights.into_iter().map(list).collect())
}

/// For each column, what `exceptions` gives, or its constant if it only tells missing values apart.
fn list_each(
    columns: &[MemberColumn<'_>],
    exceptions: impl Fn(&MemberColumn<'_>) -> Option<Vec<(u32, f64)>>,
) -> Option<Vec<Present>> {
    let list = |column: &MemberColumn<'_>| {
        let (exceptions, rest) = if column.source.keeps_values() {
            (exceptions(column)?, NO_CATEGORY)
        } else {
            (Vec::new(), column.of_output(&column.source.values[0])?)
        };
        Some(Present::Categories(Listed::new(0, exceptions, rest, rest)))
    };
    columns.iter().map(list).collect()
}

/// Members that know only hashes each number their own.
fn by_hash(feature: &mut Feature, columns: &[MemberColumn<'_>]) -> Option<Vec<Present>> {
    let mut all_hashes = BTreeSet::new();
    let mut all_labels = BTreeSet::new();
    for column in columns {
        if let Some(Categories::Hashes { hashes, labels }) = column.categories() {
            all_hashes.extend(hashes.iter().copied());
            all_labels.extend(labels.iter().cloned());
        }
    }
    let hashes = Vec::from_iter(all_hashes);
    let readings = list_each(columns, |column| {
        let Categories::Hashes { hashes: own, .. } = column.categories()? else { return None };
        let code = |hash: &u32| hashes.partition_point(|other| other < hash) as u32;
        Some(own.iter().map(code).zip((0_u32..).map(f64::from)).collect())
    })?;
    feature.keeps_hashes = columns.iter().any(|it| it.schema.feature(it.id.feature).keeps_hashes);
    feature.categories = Some(Categories::Hashes { hashes, labels: Vec::from_iter(all_labels) });
    Some(readings)
}

/// The input holds the codes themselves.
fn by_code(feature: &mut Feature, columns: &[MemberColumn<'_>]) -> Option<Vec<Present>> {
    let readings = list_each(columns, |column| {
        let has_codes = column.categories() == Some(&Categories::Codes)
            || (column.categories().is_none() && column.column.is_categorical());
        let is_plain = column.tested.thresholds.is_empty()
            && column.schema.rules.missing_marker.is_none()
            && !column.loses_zeros;
        let own = column.tested.codes.iter().map(|&code| (code, code.into()));
        (has_codes && is_plain).then(|| own.collect())
    })?;
    feature.categories = Some(Categories::Codes);
    Some(readings)
}
