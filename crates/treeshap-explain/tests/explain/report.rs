//! The report's statements, against numbers that are worked out here.

use serde_json::json;
use treeshap_explain::ndarray::{Array2, array};
use treeshap_explain::{Action, Adverse, Explainer, Model, Report, ReportOptions, Spec};

use crate::{against_customers, example, named};

/// The words of the first page, without its markup.
fn first_page(html: &str) -> String {
    let start = html.find("<h1>").unwrap();
    let end = html.find("<div id=\"findings\">").unwrap();
    let pieces = html[start..end].split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    let words: Vec<&str> = pieces.flat_map(str::split_whitespace).collect();
    words.join(" ")
}

#[track_caller]
fn assert_says(text: &str, wanted: &[&str]) {
    for wanted in wanted {
        assert!(text.contains(wanted), "{wanted:?} is not in {text}");
    }
}

/// `20 a + 10 b`, as two stumps.
fn two_stumps() -> Model {
    use treeshap_core::{EnsembleBuilder, Outputs, Schema, Split, TreeBuilder, Width};
    let mut builder = EnsembleBuilder::new(Schema::new(Width::Exactly(2)), vec![0.0]);
    builder.schema.names = Some(["a", "b"].map(String::from).into());
    for (feature, height) in [(0, 20.0), (1, 10.0)] {
        let mut tree = TreeBuilder::new(Outputs::One(0));
        tree.split(Split::at_most(feature, 0.5, [1, 2]), None);
        tree.leaf([0.0], Some(1.0));
        tree.leaf([height], Some(1.0));
        builder.add_tree(&tree).unwrap();
    }
    let json = treeshap_io::to_json(&builder.build().unwrap());
    Model::from_bytes(&json, &Default::default()).unwrap()
}

#[test]
fn the_first_page_states_what_arithmetic_by_hand_gives() {
    // Both features average a half here, so a row's values are 10 or -10, and 5 or -5.
    let background = array![[0.0, 0.0], [1.0, 1.0]];
    let explainer =
        Explainer::new(&two_stumps(), &Spec::default(), Some(background.view().into())).unwrap();
    let rows = array![[1.0, 1.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0], [3.0, 1.0]];
    let step =
        |name: &str, cost| Action { step: Some(1.0), cost: Some(cost), ..Action::free(name) };
    let options = ReportOptions {
        target: Some("<claims>".into()),
        date: Some("3 May 2031".into()),
        adverse: Some(Adverse::High),
        cutoff: Some(10.0),
        actions: vec![step("a", 2.0), step("b", 3.0)],
        ..ReportOptions::default()
    };
    let before = Array2::<f64>::zeros((3, 2));
    let page = |batches: &[&[usize]]| {
        let report = Report::new(&explainer, Vec::new(), &options).unwrap();
        let mut report = report.since(before.view()).unwrap();
        let cases = explainer.read(rows.view()).unwrap();
        for batch in batches {
            report.add(&cases.select(batch).unwrap()).unwrap();
        }
        report.finish().unwrap().html
    };
    let html = page(&[&[0, 1, 2, 3, 4]]);
    let wanted = [
        "3 May 2031",
        "claims",
        "a reference group of 2 rows",
        "The prediction averages 18.00, and runs from 0 to 30.00.",
        "In 4 of 5 rows (80.0%), the prediction is at or above the cutoff of 10.00",
        "the main reason is most often a: in 3 (75.0%)",
        "was 0 in the 3 rows of the earlier data, and is 18.00 here",
        "due to a, which raised",
        "a 66.7% in 3 rows, where its value averages 1.667 in 2 rows, where its value averages 0 b 33.3%",
        "Both checks passed.",
    ];
    assert_says(&first_page(&html), &wanted);
    assert!(!html.contains("<claims>"));
    // The first row must give up both features, and b is a reason in three rows but first in one.
    assert_says(&html, &["It costs 5.000", "1 (25.0%)</td><td class=\"number\">3 (75.0%)"]);
    assert!(html == page(&[&[0, 1], &[], &[2, 3, 4]]));
}

#[test]
fn the_first_page_has_no_jargon_with_or_without_a_background() {
    let row = json!({"group": 1, "plan": 1, "usage": 1});
    let without = Explainer::new(&example(), &named(), None).unwrap();
    for explainer in [without, against_customers(json!({})).unwrap()] {
        let html = explainer.report(&row, &ReportOptions::default()).unwrap().html;
        let page = first_page(&html);
        assert_says(&page, &["whose name was not given", "The prediction is 90.00."]);
        for unwanted in ["SHAP", "interventional", "background", "cutoff", "ingerprint", "units"] {
            assert!(!page.contains(unwanted), "{unwanted} is in {page}");
        }
    }
}

#[test]
fn a_check_that_is_not_run_has_not_passed() {
    let explainer = against_customers(json!({"banzhaf": true})).unwrap();
    let row = json!({"group": 1, "plan": 1, "usage": 1});
    let page = first_page(&explainer.report(&row, &ReportOptions::default()).unwrap().html);
    assert_says(&page, &["Not every check was completed", "Not run"]);
    assert!(!page.contains("Both checks passed"));
}

#[test]
fn rounding_between_equal_tables_is_blamed_on_no_feature() {
    let model = Model::open(treeshap_testkit::fixtures().join("credit/model.json")).unwrap();
    let explainer = Explainer::new(&model, &Spec::default(), None).unwrap();
    let file = model.open_data(treeshap_testkit::fixtures().join("credit/customers.csv")).unwrap();
    let rows = explainer.read(file).unwrap().select(&Vec::from_iter(0..40)).unwrap();
    let options = ReportOptions::default();
    let mut report = Report::new(&explainer, Vec::new(), &options).unwrap().since(&rows).unwrap();
    report.add(&rows).unwrap();
    let page = first_page(&report.finish().unwrap().html);
    assert!(page.contains("The change") && !page.contains("due to"), "{page}");
}
