//! TreeIG's path: the prediction from the baseline to the row, jump by jump.

use treeshap_core::Unit;

use crate::Digits;

use crate::draw::*;
use crate::{Plot, rank, thousands};

const TOP: f64 = 34.0;
const BOTTOM: f64 = 390.0;

/// What one feature does to the prediction at one time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Jump<'a> {
    /// The feature.
    pub name: &'a str,
    /// From 0 at the baseline to 1 at the row; none for a feature that switches.
    pub time: Option<f64>,
    /// The change in the prediction.
    pub size: f64,
}

/// A rectangle that labels must keep out of: left, top, right, bottom.
type Area = [f64; 4];

/// The prediction along the path, given the jumps in order with the switches first. The `count`
/// largest are named, as far as there is room, and every one names itself under the pointer.
pub fn staircase(base: f64, jumps: &[Jump<'_>], unit: Unit, caption: &str, count: usize) -> Plot {
    let mut levels = vec![base];
    jumps.iter().for_each(|jump| levels.push(levels[levels.len() - 1] + jump.size));
    let (mut canvas, heights) =
        (Canvas::default(), Scale::new(levels.iter().copied(), [BOTTOM - 24.0, TOP + 24.0]));
    let left = canvas.y_axis(&heights, [BOTTOM, TOP], &format!("prediction ({unit})"));
    let (n_switches, right) =
        (jumps.iter().filter(|jump| jump.time.is_none()).count(), WIDTH - MARGIN);
    let band = if n_switches == 0 { 0.0 } else { (60.0 + 12.0 * n_switches as f64).min(160.0) };
    if n_switches > 0 {
        canvas.rectangle((left + 1.0, TOP), (left + band, BOTTOM), "#f3f3f3");
        canvas.text((left + band / 2.0, BOTTOM + 15.0), Style::SMALL.centred(), "switches");
    }
    let times = Scale::new([0.0, 1.0], [left + band + 16.0, right - 16.0]);
    let x_of = |nth: usize| {
        jumps[nth]
            .time
            .map_or(left + band * (nth + 1) as f64 / (n_switches + 1) as f64, |time| times.at(time))
    };
    let riser = |nth: usize| [nth, nth + 1].map(|level| (x_of(nth), heights.at(levels[level])));

    let mut path = vec![(left, heights.at(base))];
    path.extend((0..jumps.len()).flat_map(riser).chain([(right, heights.at(levels[jumps.len()]))]));
    canvas.line(&path, GREY, 1.2);
    let digits =
        crate::waterfall::digits_for(&jumps.iter().map(|jump| jump.size).collect::<Vec<_>>(), base);
    for (nth, jump) in jumps.iter().enumerate() {
        canvas.with_tip(&describe(jump, digits, 400.0), |canvas| {
            canvas.line(&riser(nth), colour_of(jump.size), 2.5)
        });
    }

    let around = |pair: &[Point]| {
        [
            pair[0].0.min(pair[1].0) - 2.0,
            pair[0].1.min(pair[1].1) - 2.0,
            pair[0].0.max(pair[1].0) + 2.0,
            pair[0].1.max(pair[1].1) + 2.0,
        ]
    };
    let mut taken: Vec<Area> = path.windows(2).map(around).collect();
    let mut named = 0;
    for nth in rank(jumps.iter().map(|jump| jump.size), count).shown {
        let (text, style, [from, to]) = (
            describe(&jumps[nth], digits, 150.0),
            Style::SMALL.coloured(colour_of(jumps[nth].size)),
            riser(nth),
        );
        let anchor = (from.0, f64::midpoint(from.1, to.1));
        let Some(area) =
            free_area(anchor, measure(&text, style), [left + 3.0, TOP, right, BOTTOM], &taken)
        else {
            continue;
        };
        let (y, is_left) = (area[1] + 7.0, area[2] < anchor.0);
        let near = if is_left { area[2] } else { area[0] };
        canvas.line(&[anchor, (near + if is_left { 2.0 } else { -2.0 }, y)], "#aaaaaa", 0.7);
        canvas.text((near, y), if is_left { style.ending() } else { style }, &text);
        taken.push(area);
        named += 1;
    }
    canvas.text((left, TOP - 16.0), Style::PLAIN, &format!("baseline {}", digits.plain(base)));
    canvas.text(
        (right, TOP - 16.0),
        Style::PLAIN.ending(),
        &format!("prediction {}", digits.plain(levels[jumps.len()])),
    );
    canvas.x_axis(&times, [left, right], BOTTOM);
    canvas.text_near(
        (times.at(0.5), BOTTOM + 38.0),
        Style::PLAIN,
        "share of the way from the baseline to the row",
    );
    let note = if named < jumps.len() {
        format!("{named} of the largest of {} jumps are named", thousands(jumps.len()))
    } else {
        String::new()
    };
    canvas.finish("TreeIG staircase", BOTTOM + 42.0, &[&note, caption])
}

fn describe(jump: &Jump<'_>, digits: Digits, room: f64) -> String {
    format!("{} {}", fit(jump.name, Style::SMALL, room), digits.signed(jump.size))
}

/// The place nearest to `anchor` for a line of text, inside `frame` and clear of all that is taken.
fn free_area((x, y): Point, width: f64, frame: Area, taken: &[Area]) -> Option<Area> {
    let mut offsets: Vec<Point> = (0..8)
        .flat_map(|across| {
            (-10..=10).map(move |down| (8.0 + 14.0 * f64::from(across), 8.0 * f64::from(down)))
        })
        .collect();
    offsets.sort_by(|a, b| a.0.hypot(a.1).total_cmp(&b.0.hypot(b.1)));
    let areas = offsets.into_iter().flat_map(|(across, down)| {
        [x + across, x - across - width]
            .map(|left| [left, y + down - 7.0, left + width, y + down + 7.0])
    });
    let is_inside = |area: &Area| {
        area[0] >= frame[0] && area[1] >= frame[1] && area[2] <= frame[2] && area[3] <= frame[3]
    };
    areas
        .filter(is_inside)
        .find(|a| !taken.iter().any(|b| a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]))
}
