//! XGBoost's legacy binary: what its header decides, and how damage to it is named.

mod common;

use common::{assert_refused, read};
use treeshap_core::ndarray::Array2;
use treeshap_io::{LoadOptions, Rounds};

/// Where the parts of `xgboost17-legacy-dart.bin` start, after the magic and the header.
const OBJECTIVE: usize = 4 + 136;
const BOOSTER_NAME: usize = OBJECTIVE + 8 + "binary:logistic".len();
const BOOSTER: usize = BOOSTER_NAME + 8 + "dart".len();
const FIRST_TREE: usize = BOOSTER + 160;
const ROOT: usize = FIRST_TREE + 148;

#[test]
fn damage_is_named_by_its_place() {
    let cases = [
        (4 + 8, u32::MAX, "4294967295 outputs"),
        (OBJECTIVE + 4, u32::MAX, "the objective's name: it needs 18446744069414584335 more bytes"),
        (BOOSTER, u32::MAX, "tree 3 of 4294967295"),
        (FIRST_TREE, 2, "tree 0 of 3: it has 2 roots"),
        (FIRST_TREE + 4, u32::MAX, "tree 0 of 3: it needs 85899345900 more bytes"),
        (FIRST_TREE + 20, 2, "tree 0 of 3: it has 2 values in a leaf"),
        (ROOT + 4, 0, "tree 0, node 0: its child 0 was already reached"),
        (ROOT + 8, 99, "tree 0, node 0: its child 99 is out of range"),
        (ROOT + 12, 5, "tree 0, node 0: it splits on feature 5"),
    ];
    for (place, word, words) in cases {
        let mut bytes = read("xgboost17-legacy-dart.bin");
        bytes[place..][..4].copy_from_slice(&word.to_le_bytes());
        assert_refused(&bytes, words);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = read("xgboost17-legacy-dart.bin");
    for end in "binf".len()..bytes.len() {
        assert_refused(&bytes[..end], "cut short");
    }
}

#[test]
fn a_linear_booster_is_refused_by_name() {
    let start = &read("xgboost17-legacy-dart.bin")[..BOOSTER_NAME];
    assert_refused(
        &[start, &8_u64.to_le_bytes(), b"gblinear"].concat(),
        "gblinear model has no trees",
    );
}

#[test]
fn a_base_score_that_looks_like_a_magic_number_is_still_a_base_score() {
    let starts: [&[u8]; 5] = [b"{L", b"\x1f\x8b", b"\xff\xfe", b"\x80\x04", b"\x08\x07\x12"];
    for start in starts {
        let mut bytes = read("xgboost090-legacy-pruned.bin");
        bytes[..start.len()].copy_from_slice(start);
        let margin = f32::from_le_bytes(*bytes.first_chunk().unwrap());
        assert_eq!(treeshap_io::from_bytes(&bytes).unwrap().offsets(), [f64::from(margin)]);
    }
}

#[test]
fn a_round_takes_in_the_trees_that_grew_in_parallel() {
    let options = LoadOptions { rounds: Rounds::First(1), ..LoadOptions::default() };
    let cases = [("xgboost090-legacy-forest.bin", 6), ("xgboost17-legacy-multi-target.bin", 4)];
    for (name, n_trees) in cases {
        assert_eq!(options.from_bytes(&read(name)).unwrap().trees().len(), n_trees, "{name}");
    }
}

#[test]
fn a_base_margin_replaces_the_stored_one() {
    let bytes = read("xgboost090-legacy-pruned.bin");
    let options = LoadOptions { base_margin: Some(vec![0.0]), ..LoadOptions::default() };
    let row = Array2::<f64>::zeros((1, 5));
    let stored = treeshap_io::from_bytes(&bytes).unwrap().predict(row.view()).unwrap();
    let replaced = options.from_bytes(&bytes).unwrap().predict(row.view()).unwrap();
    // It was trained with a base score of 2 and a log link.
    assert!((stored[[0, 0]] / replaced[[0, 0]] - 2.0).abs() < 1e-6);
}
