//! ONNX graphs that no converter writes: shared children, damage, and other operators.

#![cfg(feature = "onnx")]

mod common;

use std::collections::BTreeMap;

use treeshap_core::ndarray::Array2;
use treeshap_core::{Codebook, Link};
use treeshap_io::{Ensemble, LoadOptions, Rounds};

fn varint(number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encode_length_delimiter(number as usize, &mut bytes).unwrap();
    bytes
}

fn integer_field(tag: i64, number: i64) -> Vec<u8> {
    [varint(tag << 3), varint(number)].concat()
}

fn field(tag: i64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&varint(tag << 3 | 2), &varint(content.len() as i64), content].concat()
}

/// A packed list; the converters' fixtures have the other kind.
fn integers(list: &[i64]) -> Vec<u8> {
    field(8, list.iter().copied().flat_map(varint).collect::<Vec<_>>())
}

fn float_bytes(list: &[f32]) -> Vec<u8> {
    list.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn floats(list: &[f32]) -> Vec<u8> {
    field(7, float_bytes(list))
}

fn strings(list: &[&str]) -> Vec<u8> {
    list.iter().flat_map(|text| field(9, text)).collect()
}

/// A node, whose number is its position. A leaf's value is its weight.
#[derive(Clone, Copy)]
struct Node {
    mode: &'static str,
    feature: i64,
    value: f32,
    children: [i64; 2],
}

fn branch(mode: &'static str, feature: i64, value: f32, children: [i64; 2]) -> Node {
    Node { mode, feature, value, children }
}

fn leaf(value: f32) -> Node {
    branch("LEAF", 0, value, [0, 0])
}

/// One tree on two features, and operators that each take the latest result and perhaps a constant.
struct Graph {
    operator: &'static str,
    attributes: BTreeMap<&'static str, Vec<u8>>,
    after: Vec<(&'static str, Option<f32>)>,
}

impl Graph {
    fn new(nodes: &[Node]) -> Self {
        let each = |read: fn(&Node) -> i64| integers(&nodes.iter().map(read).collect::<Vec<_>>());
        let numbers: Vec<i64> = (0..nodes.len() as i64).collect();
        let modes: Vec<_> = nodes.iter().map(|node| node.mode).collect();
        let values: Vec<_> = nodes.iter().map(|node| node.value).collect();
        let attributes = BTreeMap::from([
            ("n_targets", integer_field(3, 1)),
            ("nodes_treeids", each(|_| 0)),
            ("nodes_nodeids", integers(&numbers)),
            ("nodes_modes", strings(&modes)),
            ("nodes_featureids", each(|node| node.feature)),
            ("nodes_values", floats(&values)),
            ("nodes_truenodeids", each(|node| node.children[0])),
            ("nodes_falsenodeids", each(|node| node.children[1])),
            // The weights of inner nodes count for nothing.
            ("target_treeids", each(|_| 0)),
            ("target_nodeids", integers(&numbers)),
            ("target_ids", each(|_| 0)),
            ("target_weights", floats(&values)),
        ]);
        Self { operator: "TreeEnsembleRegressor", attributes, after: Vec::new() }
    }

    fn stump() -> Self {
        Self::new(&[branch("BRANCH_LEQ", 0, 0.5, [1, 2]), leaf(1.0), leaf(3.0)])
    }

    fn two_classes() -> Self {
        Self { operator: "TreeEnsembleClassifier", ..Self::stump() }
            .with("classlabels_strings", strings(&["no", "yes"]))
            .with("class_treeids", integers(&[0, 0]))
            .with("class_nodeids", integers(&[1, 2]))
            .with("class_ids", integers(&[0, 0]))
            .with("class_weights", floats(&[0.25, 0.75]))
    }

    fn with(mut self, name: &'static str, value: Vec<u8>) -> Self {
        self.attributes.insert(name, value);
        self
    }

    fn then(mut self, operator: &'static str, constant: Option<f32>) -> Self {
        self.after.push((operator, constant));
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let mut trees = vec![field(1, "x"), field(4, self.operator), field(7, "ai.onnx.ml")];
        if self.operator == "TreeEnsembleClassifier" {
            trees.push(field(2, "label"));
        }
        trees.push(field(2, "y0"));
        for (name, value) in &self.attributes {
            trees.push(field(5, [field(1, name), value.clone()].concat()));
        }
        let mut graph = vec![field(1, trees.concat())];
        for (step, &(name, constant)) in self.after.iter().enumerate() {
            let result = format!("y{}", step + 1);
            let mut operator = vec![field(1, format!("y{step}")), field(2, result), field(4, name)];
            if let Some(constant) = constant {
                let name = format!("c{step}");
                let tensor =
                    [integer_field(2, 1), field(4, float_bytes(&[constant])), field(8, &name)];
                graph.push(field(5, tensor.concat()));
                operator.push(field(1, name));
            }
            graph.push(field(1, operator.concat()));
        }
        let shape = [field(1, ""), field(1, integer_field(1, 2))].concat();
        let table = field(1, [integer_field(1, 1), field(2, shape)].concat());
        graph.push(field(11, [field(1, "x"), field(2, table)].concat()));
        graph.push(field(12, field(1, format!("y{}", self.after.len()))));
        let operator_set = [field(1, "ai.onnx.ml"), integer_field(2, 1)].concat();
        [integer_field(1, 8), field(7, graph.concat()), field(8, operator_set)].concat()
    }

    fn load(&self) -> Ensemble {
        treeshap_io::from_bytes(&self.bytes()).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, words: &str) {
        common::assert_refused(&self.bytes(), words);
    }
}

/// The responses of rows that hold one number in both features.
fn predict(model: &Ensemble, numbers: &[f64]) -> Vec<f64> {
    let rows = Array2::from_shape_fn((numbers.len(), 2), |(row, _)| numbers[row]);
    model.predict(rows.view()).unwrap().into_iter().collect()
}

#[test]
fn a_chain_of_equalities_is_one_split() {
    // Copying the shared child would give 3^40 leaves.
    let mut nodes = Vec::new();
    for start in (0..160).step_by(4) {
        for link in 1..=3 {
            nodes.push(branch("BRANCH_EQ", 0, link as f32, [start + 4, start + link]));
        }
        nodes.push(leaf(-1.0));
    }
    nodes.push(leaf(5.0));
    let model = Graph::new(&nodes).load();
    assert_eq!(model.trees()[0].splits().count(), 40);
    assert_eq!(predict(&model, &[1.0, 3.0, 1.9, 4.0, f64::NAN]), [5.0, 5.0, -1.0, -1.0, -1.0]);
}

#[test]
fn equality_is_exact_after_rounding_for_categories_and_numbers_alike() {
    for other_mode in ["BRANCH_EQ", "BRANCH_GT"] {
        let model = Graph::new(&[
            branch("BRANCH_EQ", 0, 0.1, [3, 1]),
            branch("BRANCH_EQ", 0, -0.0, [3, 2]),
            branch(other_mode, 0, 9.0, [4, 5]),
            leaf(1.0),
            leaf(2.0),
            leaf(3.0),
        ])
        .load();
        let inputs = [0.1, 0.0, -0.0, 0.1_f32.next_up().into(), 0.5];
        assert_eq!(predict(&model, &inputs), [1.0, 1.0, 1.0, 3.0, 3.0], "{other_mode}");
    }
}

#[test]
fn a_number_that_no_equality_tests_is_not_called_unseen() {
    let loaded = Graph::new(&[branch("BRANCH_EQ", 0, 1.0, [1, 2]), leaf(1.0), leaf(2.0)]).load();
    let stored = treeshap_io::from_bytes(&treeshap_io::to_json(&loaded)).unwrap();
    for model in [loaded, stored] {
        let encoded = Codebook::new(model.schema().feature(0)).number(7.0).unwrap();
        assert!(!encoded.is_unseen);
        assert_eq!(predict(&model, &[encoded.value]), [2.0]);
    }
}

#[test]
fn other_shared_children_are_copied_up_to_a_limit() {
    let ladder = |depth: i64| {
        let rung = |node| branch("BRANCH_LEQ", 0, 0.0, [node + 1, node + 1]);
        Graph::new(&(0..depth).map(rung).chain([leaf(2.0)]).collect::<Vec<_>>())
    };
    assert_eq!(predict(&ladder(5).load(), &[-1.0, 1.0]), [2.0, 2.0]);
    ladder(60).assert_refused("share children too widely");
    for mode in ["BRANCH_LEQ", "BRANCH_EQ"] {
        let cycle = Graph::new(&[branch(mode, 0, 0.0, [1, 0]), leaf(1.0)]);
        cycle.assert_refused("tree 0, node 0: the nodes form a cycle");
    }
}

#[test]
fn constant_factors_are_folded_into_the_raw_output() {
    let graph = Graph::stump().with("base_values", floats(&[1.0])).then("Div", Some(2.0));
    assert_eq!(predict(&graph.load(), &[0.0, 1.0]), [1.0, 2.0]);

    let model = graph.then("Exp", None).then("Mul", Some(3.0)).load();
    assert_eq!(model.task().link, Link::Exp);
    assert!((predict(&model, &[1.0])[0] - 3.0 * 2_f64.exp()).abs() < 1e-12);
}

#[test]
fn two_classes_have_one_output_unless_both_have_weights() {
    let model = Graph::two_classes().then("Mul", Some(1.0)).load();
    assert_eq!(model.task().classes, Some(vec!["no".into(), "yes".into()]));
    assert_eq!(predict(&model, &[0.0, 1.0]), [0.25, 0.75]);

    let both = Graph::two_classes()
        .with("class_treeids", integers(&[0, 0, 0]))
        .with("class_nodeids", integers(&[1, 1, 2]))
        .with("class_ids", integers(&[0, 1, 1]))
        .with("class_weights", floats(&[0.25, 0.5, 0.75]));
    assert_eq!(predict(&both.load(), &[0.0, 1.0]), [0.25, 0.5, 0.0, 0.75]);

    both.with("base_values", floats(&[1.0, 2.0])).assert_refused("two-class");
    Graph::two_classes().with("class_ids", integers(&[1, 1])).assert_refused("two-class");
    Graph::two_classes().with("post_transform", field(4, "SOFTMAX")).assert_refused("two-class");
}

#[test]
fn gaps_in_the_weights_are_refused_where_onnxruntime_would_not_add_up() {
    let gaps = Graph::stump()
        .with("n_targets", integer_field(3, 2))
        .with("target_ids", integers(&[0, 0, 1]));
    assert_eq!(predict(&gaps.load(), &[0.0, 1.0]), [1.0, 0.0, 0.0, 3.0]);
    gaps.with("base_values", floats(&[0.0, 1.0])).assert_refused("no weight for output 1");

    Graph::two_classes()
        .with("class_ids", integers(&[0, 1]))
        .assert_refused("no weight for output 1");
    Graph::two_classes()
        .with("class_nodeids", integers(&[0, 1]))
        .with("base_values", floats(&[0.5]))
        .assert_refused("no weight for output 0");
}

#[test]
fn what_is_not_a_sum_of_trees_is_refused_by_name() {
    Graph::stump().then("Scaler", None).assert_refused("the operator \"Scaler\"");
    Graph::stump().then("Div", Some(0.0)).assert_refused("the operator \"Div\"");
    Graph::stump().then("Exp", None).then("Exp", None).assert_refused("the operator \"Exp\"");
    Graph::stump().then("Exp", None).then("Mul", Some(-1.0)).assert_refused("the operator \"Mul\"");
    Graph::two_classes().then("Mul", Some(2.0)).assert_refused("Mul or Div");
    Graph::stump()
        .with("aggregate_function", field(4, "MAX"))
        .assert_refused("the MAX of its trees");
    Graph::stump().with("post_transform", field(4, "PROBIT")).assert_refused("PROBIT");
}

#[test]
fn damage_is_named_by_attribute_or_by_the_files_own_numbers() {
    let huge_tensor = [integer_field(1, 1 << 60), integer_field(2, 1)].concat();
    let cases = [
        ("nodes_featureids", integers(&[0]), "nodes_featureids: has 1 entries where 3 are needed"),
        ("nodes_featureids", integers(&[2, 0, 0]), "tree 0, node 0: it splits on feature 2"),
        (
            "nodes_featureids",
            integers(&[-1, 0, 0]),
            "tree 0, node 0: its feature -1 is out of range",
        ),
        ("nodes_truenodeids", integers(&[9, 0, 0]), "tree 0, node 0: its child 9 does not exist"),
        ("nodes_nodeids", integers(&[0, 1, 1]), "tree 0, node 1: it is listed twice"),
        ("nodes_treeids", integers(&[0, 1, 0]), "tree 0: its nodes are not listed together"),
        ("nodes_modes", strings(&["BRANCH", "LEAF", "LEAF"]), "its mode \"BRANCH\" is unknown"),
        ("nodes_values_as_tensor", field(5, huge_tensor), "has 0 elements, but declares"),
        ("target_nodeids", integers(&[1, 1, 2]), "node 1: it has two weights for output 0"),
        ("target_nodeids", integers(&[1, 2, 7]), "node 7: it has a weight, but does not exist"),
        ("target_ids", integers(&[0, 1, 1]), "tree 0 adds to output 1"),
        ("target_ids", integers(&[0, 0, 1 << 60]), "tree 0, node 0: the leaves below it"),
        ("target_weights", floats(&[0.0, 0.0, f32::NAN]), "tree 0, leaf 2: its leaf value NaN"),
        ("n_targets", integer_field(3, 1 << 40), "1099511627776 outputs"),
        ("base_values", floats(&[1.0, 2.0]), "base_values: has 2 values for 1 outputs"),
    ];
    for (name, value, words) in cases {
        Graph::stump().with(name, value).assert_refused(words);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = Graph::stump().bytes();
    assert!((0..bytes.len()).all(|end| treeshap_io::from_bytes(&bytes[..end]).is_err()));
}

#[test]
fn a_missing_marker_and_labels_apply_to_categories_but_rounds_do_not() {
    let bytes = Graph::new(&[branch("BRANCH_EQ", 0, 1.0, [1, 2]), leaf(1.0), leaf(3.0)])
        .with("nodes_missing_value_tracks_true", integers(&[1, 0, 0]))
        .bytes();
    let marked = LoadOptions { missing: Some(-9.0), ..LoadOptions::default() };
    assert_eq!(predict(&marked.from_bytes(&bytes).unwrap(), &[-9.0, 0.0]), [1.0, 3.0]);

    let labels = BTreeMap::from([("0".into(), vec!["own".into(), "rent".into()])]);
    let labelled = LoadOptions { labels, ..LoadOptions::default() };
    assert_eq!(labelled.from_bytes(&bytes).unwrap().schema().label(0, 1.0), Some("rent"));

    let shortened = LoadOptions { rounds: Rounds::First(1), ..LoadOptions::default() };
    assert!(shortened.from_bytes(&bytes).unwrap_err().to_string().contains("round"));
}
