//! Files that must not load: each error names the place and the cause, or the way out.

mod common;

use std::io::Write;

use common::{assert_refused, edit_json, load_text, read};
use serde_json::json;
use treeshap_core::ndarray::Array2;
use treeshap_core::{Background, Explainer, MAX_DEPTH, TreeShap, Unit};
use treeshap_testkit::{Rng, chain, fixtures};

/// The LightGBM fixture with the first line of this key replaced.
fn edit_line(name: &str, key: &str, edit: impl Fn(&str) -> String) -> Vec<u8> {
    let text = String::from_utf8(read(name)).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    text.replacen(&format!("\n{key}{value}"), &format!("\n{key}{}", edit(value)), 1).into_bytes()
}

#[test]
fn refusals_name_the_way_out() {
    let booster = |value| edit_json("xgboost34-dart.json", "/learner/gradient_booster", value);
    let cases: [(&[u8], &str); 18] = [
        (b"CONFIG-offset:....", "memory snapshot"),
        (b"<?xml version=\"1.0\"?>\n<PMML version=\"4.4\">", "PMML file"),
        (b"\x1c\xed\x093.46.0.6", "H2O binary model"),
        (b"PK\x03\x04....trees/t00_000.bin", "H2O MOJO"),
        (b"PK\x03\x04....schema.json", "zip archive; unpack it"),
        (b"CBM1....", "cut short"),
        (b"\x80\x05\x95....", "sklearn_export.py"),
        (br#"[{"nodeid": 0, "leaf": 1}]"#, "dump"),
        (b"booster[0]:\n0:leaf=1", "dump"),
        (br#"{"name": "tree", "max_feature_idx": 0, "tree_info": []}"#, "save_model()"),
        (&booster(json!({"name": "gblinear", "model": {"weights": [1]}})), "gblinear"),
        (&booster(json!({"name": "gbtree"})), "save_config()"),
        (
            &edit_line("lightgbm-regression.txt", "is_linear=", |_| "1".into()),
            "without linear_tree",
        ),
        (&edit_json("catboost-statistics.json", "/ctr_data", json!({})), "table"),
        (br#"{"features_info": {"text_features": [{}]}}"#, "text or embedding"),
        (br#"{"format": "treeshap-model", "version": 4, "new": 1}"#, "upgrade treeshap"),
        (b"a,b\n1,2\n", "not a model file"),
        (b"", "empty"),
    ];
    for (bytes, words) in cases {
        assert_refused(bytes, words);
    }
}

#[test]
fn a_folder_is_named_by_what_it_holds() {
    let cases: [(&[&str], &str); 4] = [
        (&["MLmodel", "metadata", "data"], "MLflow model's folder; give the model file inside"),
        (&["metadata", "stages"], "Spark ML"),
        (&["model.ini"], "H2O MOJO"),
        (&["data"], "this is a folder"),
    ];
    for (names, words) in cases {
        let folder = tempfile::tempdir().unwrap();
        for name in names {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let message = treeshap_io::load(folder.path()).unwrap_err().to_string();
        assert!(message.contains(words), "{message:?} should contain {words:?}");
    }
}

#[test]
#[cfg(not(feature = "onnx"))]
fn onnx_without_its_feature_is_refused_by_name() {
    assert_refused(&read("onnx-members.onnx"), "turn on the cargo feature `onnx`");
}

#[test]
fn damage_to_xgboost_is_named_by_tree_and_node() {
    let cases = [
        ("trees/1/left_children/1", json!(0), "tree 1, node 1: its child 0 was already reached"),
        ("trees/1/right_children/0", json!(1), "tree 1, node 0: its child 1 was already reached"),
        ("trees/1/left_children/0", json!(99), "tree 1, node 0: its child 99 is out of range"),
        ("trees/1/left_children/0", json!(-7), "tree 1, node 0: its left child -7 is out of range"),
        ("trees/1/left_children/0", json!(-1), "tree 1, node 0: it has a right child but no left"),
        ("trees/2/split_indices/0", json!(5), "tree 2, node 0: it splits on feature 5"),
        ("trees/0/default_left", json!([0]), "tree 0: default_left has 1 entries"),
        ("trees/0/split_conditions/14", json!("inf"), "tree 0, node 14: its leaf value inf"),
        ("trees/0/sum_hessian/2", json!(-1), "tree 0, node 2: its cover is -1"),
        ("trees/0/sum_hessian/2", json!([]), "trees[0].sum_hessian[2]"),
        ("trees/0/tree_param/num_nodes", json!("4000000000"), "for 4000000000 nodes"),
        ("trees/0/categories_sizes/0", json!(1_u64 << 60), "tree 0: its category lists"),
        ("gbtree_model_param/num_trees", json!("4"), "has 3 trees"),
        ("tree_info/0", json!(1), "tree 0 adds to output 1"),
    ];
    for (place, value, words) in cases {
        let pointer = format!("/learner/gradient_booster/model/{place}");
        assert_refused(&edit_json("xgboost34-categories.json", &pointer, value), words);
    }
    let classes = edit_json(
        "xgboost34-dart.json",
        "/learner/learner_model_param/num_class",
        json!("4000000000"),
    );
    assert_refused(&classes, "4000000000 outputs");
}

#[test]
fn damage_to_lightgbm_is_named_by_line_or_node() {
    let first =
        |new: &'static str| move |old: &str| format!("{new} {}", old.split_once(' ').unwrap().1);
    let edit = |key, edit: &dyn Fn(&str) -> String| edit_line("lightgbm-categories.txt", key, edit);
    let cases = [
        (
            edit("num_leaves=", &|_| "4000000000".into()),
            "has 7 entries where 4000000000 are needed",
        ),
        (edit("threshold=", &first("0.5x")), "line 17: \"threshold\" holds \"0.5x\""),
        (edit("left_child=", &first("0")), "tree 0, node 0: its child 0 was already reached"),
        (edit("left_child=", &first("-50")), "tree 0, node 0: its child -50 is out of range"),
        (edit("leaf_value=", &first("nan")), "its leaf value NaN"),
        (edit("leaf_count=", &first("-3")), "its cover is -3"),
        (edit("cat_boundaries=", &|_| "0 4000000000".into()), "cat_boundaries"),
        (edit("Tree=", &|_| "1".into()), "where tree 0 should be"),
        (edit("tree_sizes=", &|old| format!("{old} 900")), "lists 4 trees, but the file has 3"),
    ];
    for (bytes, words) in cases {
        assert_refused(&bytes, words);
    }
}

#[test]
fn damage_to_a_pipeline_is_named_by_model_and_column() {
    let cases = [
        ("/pipeline/columns/0/input", json!(9), "model 0, column 0: its input does not exist"),
        ("/pipeline/columns/0/values", json!([1]), "column 0: its values do not fit"),
        ("/pipeline/columns/4/codes/0", json!(99), "column 4: it has a code for which"),
        ("/pipeline/columns", json!([]), "columns, but is given 0"),
        ("/pipeline/file", json!(null), "should have a model, a file or members"),
        ("/pipeline/file", json!("{\"format\": 1}"), "the pipeline's model 0: this is not a model"),
    ];
    for (pointer, value, words) in cases {
        assert_refused(&edit_json("pipeline-sparse-xgboost.json", pointer, value), words);
    }
    let weights = edit_json("pipeline-vote.json", "/pipeline/then/0/mean", json!([0.5, 0.5]));
    assert_refused(&weights, "does not suit a model with 3 outputs");
}

#[test]
fn damage_to_catboost_and_exports_is_named_by_tree() {
    let catboost = |pointer, value| edit_json("catboost-logloss.json", pointer, value);
    assert_refused(
        &catboost("/oblivious_trees/1/leaf_values", json!([1, 2])),
        "tree 1: it has 3 splits",
    );
    assert_refused(
        &catboost("/oblivious_trees/1/splits/0/float_feature_index", json!(9)),
        "tree 1, node 3",
    );
    assert_refused(
        &edit_json("catboost-lossguide.json", "/trees/2/left", json!(null)),
        "tree 2, node 0",
    );
    assert_refused(
        &edit_json("sklearn-tree.json", "/trees/0/leaves", json!([1])),
        "tree 0: leaves has 1",
    );
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for name in [
        "catboost-statistics-binary.cbm",
        "xgboost34-categories-binary.ubj",
        "xgboost21-categories.json",
        "sklearn-forest.json.gz",
    ] {
        let bytes = read(name);
        assert!(
            (0..bytes.len()).step_by(3).all(|end| treeshap_io::from_bytes(&bytes[..end]).is_err()),
            "{name}"
        );
    }
    let text = String::from_utf8(read("lightgbm-categories.txt")).unwrap();
    assert!(
        (0..text.find("\n\nfeature_importances").unwrap())
            .all(|end| load_text(&text[..end]).is_err())
    );
    for before in ["Tree=2", "[bagging_seed", "gorical:[["] {
        assert_refused(&text.as_bytes()[..text.find(before).unwrap()], "cut short");
    }
}

#[test]
fn deep_nesting_and_false_sizes_are_refused() {
    let key =
        |name: &str| [b"{L", &(name.len() as u64).to_be_bytes()[..], name.as_bytes()].concat();
    assert_refused(&[key("x"), vec![b'['; 100_000]].concat(), "nested deeper");
    assert_refused(
        &[&key("version")[..], b"[$l#L", &(1_u64 << 40).to_be_bytes()].concat(),
        "past the end",
    );
    let nested =
        format!(r#"{{"features_info": {{}}, "trees": [{}"#, r#"{"left": "#.repeat(100_000));
    assert_refused(nested.as_bytes(), "recursion limit");

    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    member.write_all(&[b' '; 1 << 20]).unwrap();
    assert_refused(&member.finish().unwrap().repeat(300), "larger than the limit");
}

#[test]
fn depth_is_limited_far_above_real_trees() {
    let deepest = treeshap_io::to_json(&chain(MAX_DEPTH, 0.5));
    assert_eq!(treeshap_io::from_bytes(&deepest).unwrap().trees()[0].depth(), MAX_DEPTH);
    let children = |first: usize| {
        (0..=MAX_DEPTH).flat_map(move |level| [(2 * level + first) as i64, -1]).chain([-1])
    };
    let left: Vec<_> = children(1).collect();
    let right: Vec<_> = children(2).collect();
    let zeros = vec![0; left.len()];
    let tree = json!({"children_left": left, "children_right": right, "children_default": left,
        "features": zeros, "thresholds": zeros, "values": zeros});
    assert_refused(json!({"trees": [tree]}).to_string().as_bytes(), "deeper than the limit");
}

/// Whatever a mutated file loads as must also predict and be explained without a panic.
#[test]
fn seeded_mutations_never_panic() {
    const TOKENS: [&[u8]; 10] =
        [b"-1", b"0", b"99999999999", b"NaN", b"1e999", b"[]", b"null", b"\n", b"\xff", b"\""];
    let mut rng = Rng::with_seed(3);
    let mut paths: Vec<_> = std::fs::read_dir(fixtures().join("models"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let mut loaded = 0;
    let mut refused = 0;
    for path in paths.iter().filter(|path| !path.to_string_lossy().contains("expected")) {
        let original = std::fs::read(path).unwrap();
        for _ in 0..200 {
            let mut bytes = original.clone();
            let at = rng.usize(..original.len());
            let end = (at + rng.usize(..4)).min(bytes.len());
            match rng.u8(..4) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes[at] = rng.digit(10) as u8,
                2 => _ = bytes.drain(at..end),
                _ => _ = bytes.splice(at..end, TOKENS[rng.usize(..TOKENS.len())].iter().copied()),
            }
            let Some(model) =
                treeshap_io::from_bytes(&bytes).ok().filter(|model| model.n_features() < 1000)
            else {
                refused += 1;
                continue;
            };
            let rows = Array2::from_shape_fn((2, model.n_features()), |_| rng.f64() * 3.0);
            // A pipeline may refuse such rows, and a changed unit may leave it no raw scale.
            if model.predict(rows.view()).is_err() || model.task().unit == Unit::Mixed {
                continue;
            }
            let explainer =
                TreeShap::interventional(&model, &Background::new(rows.view()).unwrap()).unwrap();
            let explanation = explainer.explain(rows.view()).unwrap();
            assert!(explanation.additivity_error().is_finite(), "{}", path.display());
            loaded += 1;
        }
    }
    assert!(loaded > 1000 && refused > 1000, "{loaded} loaded, {refused} refused");
}
