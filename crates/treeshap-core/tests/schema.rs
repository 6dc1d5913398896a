//! Matching columns and reading cells.

use treeshap_core::*;

fn named(names: &[&str]) -> Schema {
    let mut schema = Schema::new(Width::Exactly(names.len()));
    schema.names = Some(names.iter().map(|&name| name.into()).collect());
    schema
}

fn reader(missing: Missing, categories: Categories) -> CellReader {
    let mut schema = Schema::new(Width::Exactly(1));
    schema.features.insert(0, Feature { missing, categories: Some(categories) });
    schema.cell_reader(0)
}

#[test]
fn columns_match_whatever_their_order_case_or_spacing() {
    let schema = named(&["net_income", "Age"]);
    assert_eq!(schema.match_columns(&["id", " AGE ", "Net Income"]), Ok(vec![2, 1]));
    let missing = schema.match_columns(&["Age", "id", "net_incom"]).unwrap_err();
    assert_eq!(
        missing.to_string(),
        r#"no column is named "net_income"; the closest is "net_incom""#
    );
    let twice = schema.match_columns(&["age", "net_income", "Age"]);
    assert_eq!(twice, Err(ColumnError::Ambiguous { feature: "Age".into(), columns: [0, 2] }));
    assert_eq!(named(&["a", "A"]).match_columns(&["A", "a"]), Ok(vec![1, 0]));
}

#[test]
fn a_label_is_tried_as_written_before_anything_else() {
    let labels = ["NA", "007", "7", "x ", "x", "True"].map(String::from).to_vec();
    let reader = reader(Missing::Routed, Categories::Labels { labels, unseen: Unseen::Refused });
    let read = |text| reader.text(text, DecimalMark::Point).map(|cell| cell.value);
    let codes = ["NA", "007", "7.0", "x ", " x", "TRUE"].map(|text| read(text).unwrap());
    assert_eq!(codes, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert!(read("").unwrap().is_nan() && read("null").unwrap().is_nan());
    assert_eq!(read("y"), Err(CellError::UnseenLabel));
}

#[test]
fn a_bad_cell_never_becomes_missing() {
    let reader = reader(Missing::Refused, Categories::Codes);
    assert_eq!(reader.text("3,0", DecimalMark::Comma).unwrap().value, 3.0);
    assert_eq!(reader.text("north", DecimalMark::Point), Err(CellError::LabelForCodes));
    assert_eq!(reader.text("NA", DecimalMark::Point), Err(CellError::MissingRefused));
    let plain = Schema::new(Width::Exactly(1)).cell_reader(0);
    for text in ["12x", "1,5", "-", "1 000"] {
        assert_eq!(plain.text(text, DecimalMark::Point), Err(CellError::NotANumber));
    }
}
