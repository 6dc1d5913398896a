//! Ranks, comparisons and bootstraps on the worked example, whose numbers are known by hand.

use std::collections::BTreeSet;

use treeshap_audit::*;
use treeshap_core::ndarray::{Array2, Axis, array, s};
use treeshap_core::{Background, Explainer, Explanation, Index, Monitor, Player, Scale};
use treeshap_testkit::*;

static NOBODY: BTreeSet<Player> = BTreeSet::new();

fn against(rows: Array2<f64>) -> Recipe {
    let against = Against::Background(Background::new(rows.view()).unwrap());
    let rule = Rule::Interventional(Index::Shapley, against);
    Recipe::new(&worked_example(), rule, Scale::Raw, None).unwrap()
}

fn explain(recipe: &Recipe, rows: &Array2<f64>) -> Explanation {
    recipe.explainer(&Monitor::default()).unwrap().explain(rows.view()).unwrap()
}

fn highest(recipe: &Recipe, count: usize) -> Ranker<'_> {
    Ranker { recipe, ranking: Ranking::High, count, output: 0, never: &NOBODY }
}

#[test]
fn reasons_are_adverse_allowed_and_in_order() {
    let recipe = against(worked_customers());
    let found = explain(&recipe, &array![[1.0, 1.0, 1.0]]);
    // The values are 23, 3 and 12.
    assert_eq!(highest(&recipe, 9).players(&found, 0), [0, 2, 1].map(Player));
    let ranker = highest(&recipe, 2);
    assert_eq!(ranker.players(&found, 0), [0, 2].map(Player));
    assert_eq!(Ranker { ranking: Ranking::Low, ..ranker }.players(&found, 0), []);
    let never = &BTreeSet::from([Player(0)]);
    assert_eq!(Ranker { never, ..ranker }.players(&found, 0), [2, 1].map(Player));
}

#[test]
fn rounding_neither_breaks_a_tie_nor_makes_a_reason() {
    let recipe = against(worked_customers());
    let mut found = explain(&recipe, &Array2::ones((3, 3)));
    found.values = array![[1.0, 5.0, 5.0 + 1e-12], [1.0, 5.0 + 1e-12, 5.0], [1e-13, -4.0, 0.0]]
        .insert_axis(Axis(2));
    let tops = [0, 1, 2].map(|row| highest(&recipe, 1).players(&found, row));
    assert_eq!(tops, [vec![Player(1)], vec![Player(1)], vec![]]);
}

#[test]
fn a_comparison_counts_the_rows_whose_reasons_change() {
    let zeros = against(Array2::zeros((1, 3)));
    let rows = array![[1.0, 1.0, 1.0], [0.0, 1.0, 0.0]];
    // Against zeros the rows get (50, 10, 20) and (0, 20, 0).
    // Against (1, 0, 0) they get (0, 0, 40) and (-30, 10, 0).
    let pair = [explain(&zeros, &rows), explain(&against(array![[1.0, 0.0, 0.0]]), &rows)];
    let mut shift = Shift::new(3);
    shift.add(&highest(&zeros, 2), pair.each_ref()).unwrap();
    assert_eq!(shift.base_values(), [10.0, 50.0]);
    assert_eq!([shift.share_changed(), shift.share_replaced()], [0.5, 0.5]);
    let found = [0, 1, 2].map(Player).map(|player| {
        let [first, second] = shift.mean_values(player);
        [first, second, shift.mean_distance(player)]
    });
    let wanted = array![[25.0, -15.0, 40.0], [15.0, 5.0, 10.0], [10.0, 20.0, 10.0]];
    assert_close(&Array2::from(found.to_vec()), &wanted, 1e-12, "shifts");
}

#[test]
fn a_bootstrap_finds_the_chance_of_drawing_each_background() {
    // Group is a reason unless both draws are the second row, which has a chance of one in four.
    let table = array![[0.0, 0.0, 0.0], [1.0, 1.0, 0.0]];
    let rows = array![[1.0, 1.0, 0.0]];
    let run = |table: Array2<f64>, seed| {
        let recipe = against(table);
        let bootstrap = Bootstrap { resamples: 1000.try_into().unwrap(), seed };
        bootstrap
            .run(&highest(&recipe, 1), rows.view().into(), &[vec![Player(0)]])
            .unwrap()
            .remove(0)
    };
    let stability = run(table.clone(), 1);
    assert!((stability.same_order - 0.75).abs() < 0.05, "{stability:?}");
    assert_eq!(stability.cited, [stability.same_order]);
    assert_eq!(run(table.slice(s![..;-1, ..]).to_owned(), 1), stability);
    assert_ne!(run(table, 2), stability);
}
