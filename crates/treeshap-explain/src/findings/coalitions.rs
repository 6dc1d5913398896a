//! The work behind SHAP values: the prediction for subsets of known features.

use treeshap_core::ndarray::ArrayView1;
use treeshap_core::oracle;
use treeshap_core::{
    ColumnPart, Input, Intervals, Missing, Name, Node, Player, Precision, Scale, Split, Test, Tree,
};
use treeshap_plot::spell_input;

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::explainer::Chunking;
use crate::{Data, Error, Explainer, Remedy, Result};

/// The most players whose subsets are listed.
const MOST_LISTED: usize = 20;

/// For each row, the prediction for every subset of known players.
#[derive(Debug, Clone)]
pub struct Coalitions {
    /// The rows and outputs.
    pub scope: Scope,
    games: Vec<oracle::Coalitions>,
}

/// For each row and one subset of known players, the leaves that add up to its raw prediction.
#[derive(Debug, Clone)]
pub struct LeafShares {
    /// The rows and outputs.
    pub scope: Scope,
    /// The subset.
    pub known: Vec<Player>,
    /// For each row, the prediction in each output.
    pub values: Vec<Vec<f64>>,
    offsets: Vec<Vec<f64>>,
    shares: Vec<Vec<oracle::LeafShare>>,
}

/// How much of a coalition's weight arrives at one leaf.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LeafShare {
    /// The tree's number.
    pub tree: usize,
    /// The leaf's number from the left.
    pub leaf: usize,
    /// From 0 to 1.
    pub share: f64,
    /// The leaf's value.
    pub value: f64,
}

impl Explainer {
    /// The prediction for every subset of known features or groups, of which there may be 20.
    pub fn coalitions<'a>(&self, data: impl Into<Data<'a>>) -> Result<Coalitions> {
        let scope = self.scope(self.read(data)?)?;
        let n_players = scope.legend.players.len();
        if n_players > MOST_LISTED {
            let cause = format!(
                "{n_players} features have too many subsets to list, as the limit is {MOST_LISTED}"
            );
            return Err(Error::choice(cause)
                .with_remedy(Remedy::Known)
                .with_remedy(Remedy::Groups));
        }
        let mut games = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Bounded, |_, batch| {
            for row in 0..batch.n_rows() {
                games.push(self.recipe.game(&batch.reborrow(), row)?.coalitions()?);
            }
            Ok(())
        })?;
        Ok(Coalitions { scope, games })
    }

    /// For one subset of known features or groups, the share of each leaf.
    pub fn leaf_shares<'a>(&self, data: impl Into<Data<'a>>, known: &[Name]) -> Result<LeafShares> {
        let scope = self.scope(self.read(data)?)?;
        if scope.legend.scale != Scale::Raw {
            return Err(Error::usage(
                "leaves add up only to the raw output, so they take no other scale",
            ));
        }
        let known =
            known.iter().map(|name| scope.legend.find_player(name)).collect::<Result<Vec<_>>>()?;
        let is_known = |player| known.contains(&Player(player));
        let mut values = Vec::new();
        let mut offsets = Vec::new();
        let mut shares = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Bounded, |_, batch| {
            for row in 0..batch.n_rows() {
                let game = self.recipe.game(&batch.reborrow(), row)?;
                let reached = game.leaf_shares(is_known)?;
                let model = game.model();
                let mut outputs = model.offsets().to_vec();
                offsets.push(outputs.clone());
                for it in &reached {
                    let tree = &model.trees()[it.tree];
                    for (output, value) in tree.outputs().zip(tree.leaf(it.leaf)) {
                        outputs[output] += it.share * value;
                    }
                }
                values.push(outputs);
                shares.push(reached);
            }
            Ok(())
        })?;
        Ok(LeafShares { scope, known, values, offsets, shares })
    }
}

impl Coalitions {
    /// One row's value for each subset. Bit `j` of a subset says whether player `j` is known.
    pub fn values(&self, row: usize, output: usize) -> ArrayView1<'_, f64> {
        self.games[row].values().index_axis_move(treeshap_core::ndarray::Axis(1), output)
    }

    /// The subsets by size, and then in the order of the players.
    pub fn subsets(&self) -> Vec<usize> {
        let mut subsets: Vec<usize> = (0..1 << self.scope.legend.players.len()).collect();
        subsets
            .sort_by_key(|subset| (subset.count_ones(), std::cmp::Reverse(subset.reverse_bits())));
        subsets
    }

    /// The names of a subset's players.
    pub fn members(&self, subset: usize) -> Vec<&str> {
        let players = self.scope.legend.players.iter().enumerate();
        players
            .filter(|(player, _)| subset >> player & 1 == 1)
            .map(|(_, name)| name.as_str())
            .collect()
    }
}

fn coalition_fields() -> Vec<Field> {
    vec![Kind::Text.named("unit"), Kind::Names.named("known"), Kind::Number.named("value")]
}

impl Records for Coalitions {
    fn fields(&self) -> Vec<Field> {
        self.scope.fields(coalition_fields())
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let subsets = self.subsets();
        let unit = self.scope.legend.unit.name();
        for (row, output) in self.scope.places() {
            let values = self.values(row, output);
            for &subset in &subsets {
                let mut record = self.scope.record(row, output);
                record.extend([
                    unit.into(),
                    Value::Names(self.members(subset)),
                    values[subset].into(),
                ]);
                visit(&record);
            }
        }
    }
}

impl LeafShares {
    /// The names of the known players.
    pub fn known_names(&self) -> Vec<&str> {
        self.known.iter().map(|&player| self.scope.legend.name(player)).collect()
    }

    /// What the leaves add to: the model's offset, with the row's own if it has one.
    pub fn offset(&self, row: usize, output: usize) -> f64 {
        self.offsets[row][output]
    }

    /// The leaves that one row reaches, of the trees that add to an output.
    pub fn of(&self, row: usize, output: usize) -> impl Iterator<Item = LeafShare> {
        self.shares[row].iter().filter_map(move |&oracle::LeafShare { tree, leaf, share }| {
            let value = self.scope.cases.model.trees()[tree].leaf_value(leaf, output)?;
            Some(LeafShare { tree, leaf, share, value })
        })
    }

    /// The tests on the way to a leaf.
    pub fn describe_path(&self, share: &LeafShare) -> String {
        let tree = &self.scope.cases.model.trees()[share.tree];
        let mut tests = Vec::new();
        let mut node = 0;
        while let Node::Split(split) = &tree.nodes()[node] {
            let side = usize::from(share.leaf >= first_leaf(tree, split.children[1]));
            tests.push(self.describe_test(split, side));
            node = split.children[side];
        }
        tests.join(", ")
    }

    fn describe_test(&self, split: &Split, side: usize) -> String {
        let schema = self.scope.cases.model.schema();
        if let Some(combiner) = self.scope.cases.model.combiner_of(split) {
            let name = |it: &ColumnPart| &self.scope.legend.inputs[it.part.input.0][..];
            let names: Vec<&str> = combiner.parts().iter().map(name).collect();
            return format!(
                "({}) {} the split's combinations",
                names.join(" "),
                ["in", "not in"][side]
            );
        }
        let input = Input(split.feature);
        let test = match &split.test {
            Test::AtMost(threshold) => {
                describe_threshold(schema.precision(input), *threshold, side)
            }
            Test::Within(intervals) => describe_intervals(intervals, side),
            Test::OneOf(set) => {
                let spell = |&code: &u32| match schema.value_of_code(input, code) {
                    Some(value) => spell_input(schema, input, value),
                    None => format!("#{code}"),
                };
                let labels: Vec<String> = set.codes().iter().map(spell).collect();
                format!("{} ({})", ["in", "not in"][side], labels.join(" "))
            }
        };
        let takes_missing = split.child(f64::NAN) == split.children[side]
            && schema.feature(input.0).missing != Missing::Refused;
        format!(
            "{} {test}{}",
            self.scope.legend.inputs[input.0],
            if takes_missing { " or missing" } else { "" }
        )
    }
}

fn first_leaf(tree: &Tree, mut node: usize) -> usize {
    loop {
        match &tree.nodes()[node] {
            Node::Split(split) => node = split.children[0],
            &Node::Leaf(leaf) => return leaf,
        }
    }
}

/// One side of `value <= threshold`, exactly. XGBoost's `< 2` is stored as at most 1.99…, so the
/// next number up is used where it is the shorter.
fn describe_threshold(precision: Precision, threshold: f64, side: usize) -> String {
    let single = threshold as f32;
    let single = if f64::from(single) > threshold { single.next_down() } else { single };
    let [last, next] = match precision {
        Precision::F32 => [single, single.next_up()].map(|number| format!("{number:?}")),
        Precision::F64 => [threshold, threshold.next_up()].map(|number| format!("{number:?}")),
    };
    let is_next_shorter = next.len() + 2 < last.len();
    let signs = if is_next_shorter { ["<", ">="] } else { ["<=", ">"] };
    let number = if is_next_shorter { next } else { last };
    format!("{} {}", signs[side], number.trim_end_matches(".0"))
}

/// Such as `in (-inf, 2] (5, inf]`.
fn describe_intervals(intervals: &Intervals, side: usize) -> String {
    let ends = [&[f64::NEG_INFINITY], &intervals.cuts[..], &[f64::INFINITY]].concat();
    let first = usize::from(intervals.starts_inside != (side == 0));
    let stretches = ends.windows(2).skip(first).step_by(2);
    stretches.fold("in".into(), |text, ends| format!("{text} ({:?}, {:?}]", ends[0], ends[1]))
}

impl Records for LeafShares {
    fn fields(&self) -> Vec<Field> {
        let mut own = coalition_fields();
        own.extend([
            Kind::Integer.named("tree"),
            Kind::Integer.named("leaf"),
            Kind::Text.named("path"),
        ]);
        own.extend([Kind::Number.named("share"), Kind::Number.named("leaf_value")]);
        self.scope.fields(own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let unit = self.scope.legend.unit.name();
        for (row, output) in self.scope.places() {
            for leaf in self.of(row, output) {
                let path = self.describe_path(&leaf);
                let mut record = self.scope.record(row, output);
                record.extend([
                    unit.into(),
                    Value::Names(self.known_names()),
                    self.values[row][output].into(),
                ]);
                record.extend([leaf.tree.into(), leaf.leaf.into(), Value::Text(&path)]);
                record.extend([leaf.share, leaf.value].map(Value::Number));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Coalitions);
serialize_as_records!(LeafShares);
