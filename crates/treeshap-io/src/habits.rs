//! How each library's Python package treats tables. No file says so, but every file names its library.

use treeshap_core::Habits;

pub(crate) fn of(library: &str) -> Habits {
    let booster = Habits { has_scalar_base: true, ..Habits::default() };
    match library {
        "XGBoost" => Habits { takes_own_codes: true, offset_replaces_intercept: true, ..booster },
        "LightGBM" => {
            Habits { labels_follow_category_columns: true, rounds_other_arrays: true, ..booster }
        }
        "CatBoost" => booster,
        _ => Habits::default(),
    }
}
