//! What each colour means. Red and blue are kept for what raises and lowers, or is high and low.

/// Red against blue stays distinct under every common kind of colour blindness.
pub(crate) const RED: &str = "#d6204e";
pub(crate) const BLUE: &str = "#1874cd";
/// For a size or a level, which has no direction.
pub(crate) const TEAL: &str = "#17726d";
pub(crate) const PALE_TEAL: &str = "#b5dbd7";
pub(crate) const INK: &str = "#222222";
pub(crate) const GREY: &str = "#6b6b6b";
/// For a dot whose input has no place in the colours.
pub(crate) const NO_ORDER: &str = "#8c8c8c";
pub(crate) const FAINT: &str = "#dddddd";
pub(crate) const WHITE: &str = "#ffffff";

/// For things that have no order, such as cohorts and categories.
pub(crate) const DISTINCT: [&str; 6] =
    [TEAL, "#e69f00", "#6a3d9a", "#9ccb5a", "#7a4a21", "#e99ac4"];

/// For an input from low to high. Lightness changes along it as well as hue.
pub(crate) const LOW_TO_HIGH: [[u8; 3]; 3] = [[24, 116, 205], [190, 160, 205], [214, 32, 78]];
/// For a size, from none to large.
pub(crate) const PALE_TO_DARK: [[u8; 3]; 3] = [[255, 255, 255], [120, 190, 182], [12, 84, 80]];

pub(crate) fn colour_of(value: f64) -> &'static str {
    if value < 0.0 {
        BLUE
    } else if value > 0.0 {
        RED
    } else {
        GREY
    }
}

/// The colour `share` of the way along `stops`.
pub(crate) fn blend(stops: &[[u8; 3]], share: f64) -> String {
    let position = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let first = (position as usize).min(stops.len() - 2);
    let channel = |at: usize| {
        let from = f64::from(stops[first][at]);
        let to = f64::from(stops[first + 1][at]);
        (from + (to - from) * (position - first as f64)).round() as u8
    };
    format!("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2))
}
