//! Names, positions and labels.

use treeshap_core::*;

fn named(names: &[&str]) -> Schema {
    let mut schema = Schema::new(Width::Exactly(names.len()));
    schema.names = Some(names.iter().map(|&name| name.into()).collect());
    schema
}

fn codebook(missing: Missing, categories: Categories) -> Codebook {
    Codebook::new(&Feature { missing, categories: Some(categories), ..Feature::default() })
}

#[test]
fn a_feature_is_found_by_any_spelling_of_its_name_or_by_its_position() {
    let schema = named(&["net_income", "Age"]);
    for name in [Name::from(" AGE "), "f1".into(), "position:1".into(), 1.into()] {
        assert_eq!(schema.find(name), Ok(Input(1)));
    }
    assert_eq!(schema.find("Net Income"), Ok(Input(0)));
    assert_eq!(
        schema.find("net_incom").unwrap_err().to_string(),
        r#"the model has no feature "net_incom"; the closest is "net_income""#
    );
    assert_eq!(named(&["a", "A"]).find("A"), Ok(Input(1)));
}

#[test]
fn a_number_that_is_both_a_name_and_another_position_is_refused() {
    let schema = named(&["1", "2", "3"]);
    assert!(matches!(schema.find(1), Err(NameError::Ambiguous { number: 1, .. })));
    assert_eq!(schema.find("name:1"), Ok(Input(0)));
    assert_eq!(schema.find("position:1"), Ok(Input(1)));
    assert_eq!(schema.find(3), Ok(Input(2)));
}

#[test]
fn text_numbers_and_null_are_different_labels() {
    let labels = vec![
        Label::text("None"),
        Label::text("007"),
        Label::text("7"),
        Label::Number("7".into()),
        Label::Null,
    ];
    let book = codebook(Missing::Routed, Categories::Labels { labels, unseen: Unseen::Refused });
    let found =
        [book.text("None"), book.text("007"), book.text("7"), book.number(7.0), book.null()];
    assert_eq!(found.map(|it| it.unwrap().value), [0.0, 1.0, 2.0, 3.0, 4.0]);
    assert!(book.number(f64::NAN).unwrap().value.is_nan());
    assert_eq!(book.text("7.0"), Err(ValueError::UnseenLabel));
}

#[test]
fn a_bad_value_never_becomes_missing() {
    let book = codebook(Missing::Refused, Categories::Codes);
    assert_eq!(book.number(3.0).unwrap().value, 3.0);
    assert_eq!(book.text("north"), Err(ValueError::LabelForCodes));
    assert_eq!(book.null(), Err(ValueError::MissingRefused));
    assert_eq!(Codebook::default().text("12"), Err(ValueError::NotANumber));
}
