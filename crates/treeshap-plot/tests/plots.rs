//! Snapshots of each plot, and what must hold of them whatever the data.

use treeshap_core::ndarray::{Array1, Array2, Axis, array};
use treeshap_core::*;
use treeshap_plot::{
    InputValues, Jump, MOST_POINTS, Overview, Plot, Subject, heat_map, side_by_side, staircase,
};
use treeshap_testkit::{Rng, worked_example};

fn texts(plot: &Plot) -> Vec<String> {
    let document = roxmltree::Document::parse(plot.svg()).unwrap();
    let known = ["svg", "rect", "path", "text", "tspan", "g", "title"];
    assert!(
        document
            .descendants()
            .filter(|node| node.is_element())
            .all(|node| known.contains(&node.tag_name().name()))
    );
    assert!(!plot.svg().contains("NaN") && !plot.svg().contains("inf "), "{}", plot.svg());
    let height: f64 = document.root_element().attribute("height").unwrap().parse().unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text")).inspect(|node| {
        let [x, y] = ["x", "y"].map(|name| node.attribute(name).unwrap().parse::<f64>().unwrap());
        assert!((0.0..=760.0).contains(&x) && (0.0..=height).contains(&y), "{node:?}");
    });
    texts
        .map(|node| {
            node.descendants()
                .filter(|part| part.is_text())
                .filter_map(|part| part.text())
                .collect()
        })
        .collect()
}

fn every_plot(subject: &Subject<'_>) -> [Plot; 7] {
    let (overview, values) = (Overview::of(subject).unwrap(), subject.values.row(0));
    let matrix = values.insert_axis(Axis(1)).dot(&values.insert_axis(Axis(0))).abs().sqrt();
    let jump = |(nth, name): (usize, &'_ String)| (nth, name.clone());
    let named: Vec<_> = subject.names.iter().enumerate().map(jump).collect();
    let jumps: Vec<_> = named
        .iter()
        .map(|(nth, name)| Jump {
            name,
            time: (*nth > 0).then(|| *nth as f64 / named.len() as f64),
            size: values[*nth],
        })
        .collect();
    [
        subject.waterfall(0, 10).unwrap(),
        overview.bar(10).unwrap(),
        overview.beeswarm(10).unwrap(),
        overview.dependence(0).unwrap(),
        heat_map(matrix.view(), &subject.names, subject.unit, &subject.caption, 10).unwrap(),
        side_by_side([("first", subject), ("second", subject)], 0, 10).unwrap(),
        staircase(subject.base_values[0], &jumps, subject.unit, &subject.caption, 10),
    ]
}

fn subject<'a>(
    values: &'a Array2<f64>,
    zeros: &'a Array1<f64>,
    name: impl Fn(usize) -> String,
) -> Subject<'a> {
    Subject {
        values: values.view(),
        base_values: zeros.view(),
        predictions: zeros.view(),
        responses: None,
        offsets: None,
        as_factors: false,
        names: (0..values.ncols()).map(name).collect(),
        inputs: values
            .columns()
            .into_iter()
            .map(|values| Some(InputValues { values, labels: None }))
            .collect(),
        unit: Unit::Target,
        is_additive: true,
        caption: String::new(),
    }
}

#[test]
fn the_worked_example_looks_as_it_did() {
    let mut builder = EnsembleBuilder::from_model(&worked_example());
    builder.schema.names = Some(["group", "plan", "usage"].map(String::from).into());
    let labels =
        Categories::Labels { labels: vec!["old".into(), "new".into()], unseen: Unseen::Missing };
    builder.schema.features.entry(0).or_default().categories = Some(labels);
    let (model, rows) = (
        builder.build().unwrap(),
        array![[1.0, 1.0, 1.0], [0.0, 0.0, 1.0], [f64::NAN, 1.0, 0.0], [1.0, 0.0, 0.25]],
    );
    let mut explanation = TreeShap::path_dependent(&model).unwrap().explain(rows.view()).unwrap();
    // The last bits depend on the vector instructions.
    explanation.values.mapv_inplace(|value| f64::from(value as f32));
    let plots =
        every_plot(&Subject::with_model(&explanation, 0, &model, rows.view(), None).unwrap());
    for wanted in
        ["group = new", "+24.33", "+3.00", "+10.67", "base value 52.00", "prediction 90.00"]
    {
        assert!(texts(&plots[0]).iter().any(|text| text == wanted), "{wanted}");
    }
    let names =
        ["waterfall", "bar", "beeswarm", "dependence", "heat_map", "side_by_side", "staircase"];
    names.into_iter().zip(plots).for_each(|(name, plot)| insta::assert_snapshot!(name, plot.svg()));
}

#[test]
fn any_names_and_sizes_give_a_sound_picture() {
    let names = [
        "</text><script>alert(1)</script>&\u{1b}",
        &"very_long_".repeat(500),
        "年収と負債の比率",
        "نسبة الدين",
        "",
    ];
    for (width, size) in [(1, 1.0), (2, 0.0), (2, 1e-300), (5, 1e150), (500, 1.0)] {
        let mut rng = Rng::with_seed(0);
        let (values, zeros) =
            (Array2::from_shape_fn((20, width), |_| size * (rng.f64() - 0.5)), Array1::zeros(20));
        for plot in
            every_plot(&subject(&values, &zeros, |player| format!("{}{player}", names[player % 5])))
        {
            assert!(texts(&plot).iter().all(|text| text.chars().count() < 150));
            assert!(plot.svg().len() < 400_000);
        }
    }
}

#[test]
fn a_million_rows_are_thinned_but_all_count() {
    // Only one row is not zero, and its value alone makes the mean 1.
    let (mut values, zeros) = (Array2::zeros((1_000_000, 1)), Array1::zeros(1_000_000));
    values[[777_777, 0]] = 1e6;
    let overview = Overview::of(&subject(&values, &zeros, |_| "rare".into())).unwrap();
    assert!(texts(&overview.bar(10).unwrap()).contains(&"1.000".into()));
    let swarm = overview.beeswarm(10).unwrap();
    assert!((MOST_POINTS * 3 / 4..=MOST_POINTS + 2).contains(&swarm.svg().matches("h.1").count()));
    assert!(texts(&swarm).iter().any(|text| text.contains("of 1,000,000 rows are drawn")));
    assert!(texts(&swarm).contains(&"1000000".into()));
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let (values, zeros) = (Array2::zeros((1, 1)), Array1::zeros(1));
    let subject = subject(&values, &zeros, |_| "x".into());
    assert!(subject.waterfall(1, 10).is_err());
    assert_eq!(
        Subject { is_additive: false, ..subject.clone() }.waterfall(0, 10),
        Err(treeshap_plot::Error::NotAdditive)
    );
    assert!(Subject { names: Vec::new(), ..subject }.waterfall(0, 10).is_err());
    assert_eq!(Overview::default().bar(10), Err(treeshap_plot::Error::NoRows));
}
