//! Names, positions, and choices that contradict each other.

use serde_json::json;
use treeshap_explain::*;

use crate::{against_customers, example, ones, spec};

fn reasons(explainer: &Explainer) -> Vec<(String, Option<String>)> {
    let found = explainer.reasons(&ones(), Adverse::High, 4).unwrap();
    found.of(0).iter().map(|it| (it.name.into(), it.code.map(String::from))).collect()
}

#[test]
fn a_position_counts_features_and_never_players() {
    let groups = json!({"both": ["group", "plan"]});
    let hidden = against_customers(json!({"groups": groups, "never": [2]})).unwrap();
    assert_eq!(reasons(&hidden), [("both".into(), None)]);
    let coded =
        against_customers(json!({"groups": groups, "codes": {"2": {"code": "U"}}})).unwrap();
    assert_eq!(reasons(&coded), [("both".into(), None), ("usage".into(), Some("U".into()))]);

    // Position 1 is plan, and not usage, which is the second player.
    for choices in
        [json!({"groups": groups, "never": [1]}), json!({"groups": groups, "codes": {"1": {}}})]
    {
        let error = against_customers(choices).unwrap_err().to_string();
        assert!(error.contains(r#""plan" has no value of its own"#), "{error}");
    }
}

#[test]
fn choices_that_contradict_each_other_are_wrong_usage() {
    for choices in [
        json!({"method": "path", "match": ["plan"]}),
        json!({"switching": ["plan"]}),
        json!({"method": "ig", "banzhaf": true}),
        json!({"rescale": true}),
        json!({"paired": true, "match": ["plan"]}),
        json!({"columns": {"label": "plan"}}),
    ] {
        assert_eq!(against_customers(choices).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn an_error_carries_its_remedy_as_a_value() {
    let error = Explainer::new(&example(), &spec(json!({"method": "ig"})), None).unwrap_err();
    assert_eq!(error.remedies(), [Remedy::Background]);
    assert_eq!(
        error.message(|_| Some("--background")),
        "this method compares rows with others; give rows to compare with (--background)"
    );
    let error = against_customers(json!({"scale": "probability"})).unwrap_err();
    assert_eq!(error.remedies(), [Remedy::ResponseScale]);
}

#[test]
fn a_note_goes_with_its_background() {
    let explainer = against_customers(json!({"note": "Ten customers"})).unwrap();
    let as_ig = explainer.changed(&spec(json!({"method": "ig"})), None).unwrap();
    assert_eq!(as_ig.spec().note.as_deref(), Some("Ten customers"));
    let against_one =
        explainer.changed(&Spec::default(), Some((&json!([1, 1, 1])).into())).unwrap();
    assert_eq!(against_one.spec().note, None);
}

#[test]
fn an_explainer_can_be_shared_between_threads() {
    let explainer = against_customers(json!({})).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                crate::assert_values(&explainer.explain(&ones()).unwrap(), &[23.0, 3.0, 12.0])
            });
        }
    });
}
