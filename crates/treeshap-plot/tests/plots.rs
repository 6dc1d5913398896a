//! Snapshots of each plot, and what must hold of them whatever the data.

use treeshap_core::ndarray::{Array1, Array2, Axis, array};
use treeshap_core::*;
use treeshap_plot::{
    Colouring, Cutoff, DriftPart, DriftSteps, Effect, FeatureAxis, Grid, Histogram, ImportanceBars,
    InputValues, JointEffect, Jump, MOST_POINTS, Member, Overview, Plot, Series, Subject, heat_map,
    side_by_side, staircase,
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
    let overview = Overview::of(subject).unwrap();
    let values = subject.values.row(0);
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
        members: Default::default(),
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
    let model = builder.build().unwrap();
    let rows = array![[1.0, 1.0, 1.0], [0.0, 0.0, 1.0], [f64::NAN, 1.0, 0.0], [1.0, 0.0, 0.25]];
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
        let values = Array2::from_shape_fn((20, width), |_| size * (rng.f64() - 0.5));
        let zeros = Array1::zeros(20);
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
    let mut values = Array2::zeros((1_000_000, 1));
    let zeros = Array1::zeros(1_000_000);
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
    let values = Array2::zeros((1, 1));
    let zeros = Array1::zeros(1);
    let subject = subject(&values, &zeros, |_| "x".into());
    assert!(subject.waterfall(1, 10).is_err());
    assert_eq!(
        Subject { is_additive: false, ..subject.clone() }.waterfall(0, 10),
        Err(treeshap_plot::Error::NotAdditive)
    );
    assert!(Subject { names: Vec::new(), ..subject }.waterfall(0, 10).is_err());
    assert_eq!(Overview::default().bar(10), Err(treeshap_plot::Error::NoRows));
}

fn feature_axis(name: &str, grid: Grid, weights: &[f64]) -> FeatureAxis {
    FeatureAxis {
        name: name.into(),
        grid,
        has_missing: true,
        range: Some([18.0, 80.0]),
        weights: Some(weights.to_vec()),
    }
}

fn ages() -> FeatureAxis {
    feature_axis("age", Grid::Thresholds(vec![30.0, 50.0]), &[2.0, 4.0, 3.0, 1.0])
}

fn homes() -> FeatureAxis {
    feature_axis("home", Grid::Categories(vec!["own".into(), "rent".into()]), &[6.0, 3.0, 1.0])
}

fn effect(feature: FeatureAxis, lines: &Array2<f64>) -> treeshap_plot::Result<Plot> {
    let mean = lines.mean_axis(Axis(0)).unwrap();
    let effect = Effect {
        feature,
        values: mean.view(),
        lines: Some(lines.view()),
        quantity: "prediction".into(),
        caption: String::new(),
    };
    effect.plot()
}

fn joint_effect(features: [FeatureAxis; 2], values: &Array2<f64>) -> Plot {
    let quantity = "prediction".into();
    JointEffect { features, values: values.view(), quantity, caption: String::new() }
        .plot()
        .unwrap()
}

fn importance(n_series: usize) -> treeshap_plot::Result<Plot> {
    let series = |nth: usize| Series {
        name: format!("region {nth}"),
        values: vec![0.1, 0.5 + nth as f64 / 4.0, 0.3, 1.0],
    };
    let bars = ImportanceBars {
        names: ["a", "b", "c", "d"].map(String::from).into(),
        series: (0..n_series).map(series).collect(),
        quantity: "importance".into(),
        caption: String::new(),
    };
    bars.plot(2)
}

fn assert_says(plot: &Plot, wanted: &[&str]) {
    let texts = texts(plot);
    for wanted in wanted {
        assert!(texts.iter().any(|text| text.contains(wanted)), "{wanted} is not in {texts:?}");
    }
}

#[test]
fn an_effect_shows_each_cell_s_share_of_the_background() {
    let plot = effect(ages(), &array![[1.0, 2.0, 4.0, 3.0], [2.0, 2.0, 6.0, 1.0]]).unwrap();
    assert_says(&plot, &["age", "missing", "20%", "40%", "30%", "10%"]);
    insta::assert_snapshot!("effect", plot.svg());
    assert_says(&effect(homes(), &array![[1.0, 2.0, 4.0]]).unwrap(), &["own", "60%"]);
    assert!(effect(homes(), &array![[1.0, 2.0]]).is_err());

    let values = Array2::from_shape_fn((4, 3), |(age, home)| (age * home) as f64);
    insta::assert_snapshot!("joint_effect", joint_effect([ages(), homes()], &values).svg());
}

#[test]
fn large_effects_stay_small_and_say_what_they_leave_out() {
    let mut rng = Rng::with_seed(0);
    let thresholds = (0..4998).map(|nth| 18.0 + f64::from(nth) / 80.0).collect();
    let fine = feature_axis("age", Grid::Thresholds(thresholds), &[1.0; 5000]);
    let plot = effect(fine.clone(), &Array2::from_shape_fn((150, 5000), |_| rng.f64())).unwrap();
    assert_says(&plot, &["100 of the 150 rows"]);
    assert!(plot.svg().len() < 4_000_000);

    let names = (0..99).map(|nth| format!("town {nth}")).collect();
    let weights: Vec<f64> = (0..100).map(f64::from).collect();
    let towns = feature_axis("town", Grid::Categories(names), &weights);
    let plot = joint_effect([fine, towns], &Array2::from_shape_fn((5000, 100), |_| rng.f64()));
    assert_says(&plot, &["commonest 30 of the 99", "town 98", "too narrow to see"]);
    assert!(plot.svg().len() < 400_000);
}

#[test]
fn an_effect_on_any_grid_is_a_sound_picture() {
    let grids = [
        Grid::Thresholds(vec![f64::NEG_INFINITY, 1e300]),
        Grid::Thresholds(vec![5.0, 5.0]),
        Grid::Points(vec![3.0, f64::NAN, -1e308]),
        Grid::Points(vec![f64::NAN; 3]),
        Grid::Points(vec![1.0; 3]),
    ];
    for grid in grids {
        for range in [None, Some([1.0, 1.0]), Some([f64::MIN, f64::INFINITY])] {
            let feature =
                FeatureAxis { range, ..feature_axis("<x>", grid.clone(), &[0.0, 1.0, 0.0, 2.0]) };
            texts(&effect(feature.clone(), &Array2::zeros((1, 4))).unwrap());
            texts(&joint_effect([feature.clone(), feature], &Array2::zeros((4, 4))));
        }
    }
}

#[test]
fn importance_is_ranked_over_all_series_and_has_no_direction() {
    let two = importance(2).unwrap();
    assert_says(&two, &["region 1", "0.750", "2 other features", "0.400"]);
    insta::assert_snapshot!("importance", two.svg());
    for n_series in [1, 2, 10, 20] {
        let plot = importance(n_series).unwrap();
        let first = texts(&plot).into_iter().find(|text| text == "b" || text == "d").unwrap();
        assert_eq!(first, if n_series > 5 { "b" } else { "d" });
        assert!(!plot.svg().contains("#d6204e"));
    }
    assert!(importance(21).is_err());
}

#[test]
fn drift_leads_from_one_mean_to_the_other() {
    let part = |name: &str, value, movement: &str| DriftPart {
        name: name.into(),
        value,
        movement: movement.into(),
    };
    let drift = DriftSteps {
        parts: vec![part("sugar", -0.25, ""), part("alcohol", 1.0, "mean 10.4 to 10.9")],
        before: 5.0,
        quantity: "mean prediction".into(),
        caption: String::new(),
    };
    let plot = drift.plot(10).unwrap();
    assert_says(&plot, &["before 5.000", "after 5.750", "-0.250", "mean 10.4 to 10.9"]);
    insta::assert_snapshot!("drift", plot.svg());
}

#[test]
fn a_title_stays_text_and_can_be_replaced() {
    let plain = importance(1).unwrap();
    let titled = plain.clone().titled("\"A\" & <b>");
    assert_eq!(texts(&titled)[0], "\"A\" & <b>");
    assert!(texts(&plain.clone().titled(&"long ".repeat(999))).iter().all(|text| text.len() < 150));
    assert_eq!(titled.titled(""), plain);
}

#[test]
fn no_bar_of_a_histogram_reaches_across_the_cutoff() {
    let marked_bars = |values: &[f64], at: f64, marks_below: bool| {
        let cutoff = Cutoff { at, below: "below".into(), above: "above".into(), marks_below };
        let quantity = "risk".into();
        let histogram =
            Histogram { values, unit: Unit::Probability, quantity, cutoff: Some(cutoff) };
        let plot = histogram.plot().unwrap();
        assert_says(&plot, &["cutoff", "risk (%)"]);
        // One more is in the key.
        plot.svg().matches("#e69f00").count() - 1
    };
    let values = [0.0, 0.3_f64.next_down(), 0.3, 0.9, 1.0];
    assert_eq!(marked_bars(&values, 0.3, true), 2);
    assert_eq!(marked_bars(&values, 0.3, false), 3);
    assert_eq!(marked_bars(&values, 0.0, true), 0);
    assert_eq!(marked_bars(&values, 1.0, false), 1);
    assert_eq!(marked_bars(&[0.5], 0.5, false), 1);
}

#[test]
fn without_interaction_values_the_colour_is_judged_from_the_dots() {
    let mut rng = Rng::with_seed(0);
    let inputs = Array2::from_shape_fn((400, 6), |_| rng.f64());
    let mut values = inputs.clone();
    // The first feature's value depends on the fourth's input, and the second's on its own alone.
    values.column_mut(0).assign(&(&inputs.column(0) * &inputs.column(3)));
    let zeros = Array1::zeros(400);
    let mut subject = subject(&values, &zeros, |player| format!("x{player}"));
    subject.inputs[0] = Some(InputValues { values: inputs.column(0), labels: None });
    let overview = Overview::of(&subject).unwrap();
    let plot =
        |player: usize| overview.coloured_dependence(player.into(), Colouring::Guessed).unwrap();
    assert_says(&plot(0), &["x3 best accounts", "no interaction values were used"]);
    assert_eq!(plot(1), overview.dependence(1).unwrap());
}

#[test]
fn a_group_is_one_category_only_if_it_is_one_hot() {
    let values = array![[1.0], [2.0], [3.0]];
    let zeros = Array1::zeros(3);
    let plot = |flags: Array2<f64>| {
        let mut subject = subject(&values, &zeros, |_| "home".into());
        let member = |(name, values): (&str, _)| Member {
            name: name.into(),
            input: InputValues { values, labels: None },
        };
        subject.inputs[0] = None;
        subject
            .members
            .insert(0, ["owns", "rents"].into_iter().zip(flags.columns()).map(member).collect());
        Overview::of(&subject).unwrap().dependence(0).unwrap()
    };
    assert_says(
        &plot(array![[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]),
        &["owns", "rents", "none of these"],
    );
    assert_says(&plot(array![[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]), &["the whole group “home”"]);
}
