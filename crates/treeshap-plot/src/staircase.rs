//! TreeIG's path: the prediction from the baseline to the row, jump by jump.

use treeshap_core::Unit;

use crate::draw::*;
use crate::waterfall::digits_for;
use crate::{Digits, Plot, rank, thousands};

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

/// A rectangle that labels must keep out of, or within.
#[derive(Clone, Copy)]
struct Area {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl Area {
    /// A little more than a stretch of the path.
    fn around((x1, y1): Point, (x2, y2): Point) -> Self {
        Self {
            left: x1.min(x2) - 2.0,
            top: y1.min(y2) - 2.0,
            right: x1.max(x2) + 2.0,
            bottom: y1.max(y2) + 2.0,
        }
    }

    fn holds(&self, other: &Self) -> bool {
        let holds_across = self.left <= other.left && other.right <= self.right;
        holds_across && self.top <= other.top && other.bottom <= self.bottom
    }

    fn overlaps(&self, other: &Self) -> bool {
        let overlaps_across = self.left < other.right && other.left < self.right;
        overlaps_across && self.top < other.bottom && other.top < self.bottom
    }
}

/// The prediction along the path, given the jumps in order with the switches first. The `count`
/// largest are named, as far as there is room, and every one names itself under the pointer.
pub fn staircase(base: f64, jumps: &[Jump<'_>], unit: Unit, caption: &str, count: usize) -> Plot {
    let sizes: Vec<f64> = jumps.iter().map(|jump| jump.size).collect();
    let digits = digits_for(&sizes, base);
    let mut levels = vec![base];
    let mut prediction = base;
    for size in &sizes {
        prediction += size;
        levels.push(prediction);
    }

    let mut canvas = Canvas::default();
    let heights = Scale::new(levels.iter().copied(), [BOTTOM - 24.0, TOP + 24.0]);
    let left = canvas.y_axis(&heights, [BOTTOM, TOP], &format!("prediction ({unit})"));
    let right = WIDTH - MARGIN;
    // Switches have no time, and so stand in a band before the start.
    let n_switches = jumps.iter().filter(|jump| jump.time.is_none()).count();
    let mut band = 0.0;
    if n_switches > 0 {
        band = (60.0 + 12.0 * n_switches as f64).min(160.0);
        canvas.rectangle((left + 1.0, TOP), (left + band, BOTTOM), "#f3f3f3");
        canvas.text((left + band / 2.0, BOTTOM + 15.0), Style::SMALL.centred(), "switches");
    }
    let times = Scale::new([0.0, 1.0], [left + band + 16.0, right - 16.0]);
    let riser = |nth: usize| {
        let x = match jumps[nth].time {
            Some(time) => times.at(time),
            None => left + band * (nth + 1) as f64 / (n_switches + 1) as f64,
        };
        [(x, heights.at(levels[nth])), (x, heights.at(levels[nth + 1]))]
    };

    let mut path = vec![(left, heights.at(base))];
    path.extend((0..jumps.len()).flat_map(riser));
    path.push((right, heights.at(prediction)));
    canvas.line(&path, GREY, 1.2);
    for (nth, jump) in jumps.iter().enumerate() {
        canvas.with_tip(&describe(jump, digits, 400.0), |canvas| {
            canvas.line(&riser(nth), colour_of(jump.size), 2.5)
        });
    }

    let frame = Area { left: left + 3.0, top: TOP, right, bottom: BOTTOM };
    let mut taken: Vec<Area> = path.windows(2).map(|ends| Area::around(ends[0], ends[1])).collect();
    let mut n_named = 0;
    for nth in rank(sizes, count).shown {
        let text = describe(&jumps[nth], digits, 150.0);
        let style = Style::SMALL.coloured(colour_of(jumps[nth].size));
        let [(x, from), (_, to)] = riser(nth);
        let anchor = (x, f64::midpoint(from, to));
        if let Some(area) = free_area(anchor, measure(&text, style), frame, &taken) {
            draw_label(&mut canvas, anchor, area, style, &text);
            taken.push(area);
            n_named += 1;
        }
    }

    canvas.text((left, TOP - 16.0), Style::PLAIN, &format!("baseline {}", digits.plain(base)));
    let end = format!("prediction {}", digits.plain(prediction));
    canvas.text((right, TOP - 16.0), Style::PLAIN.ending(), &end);
    canvas.x_axis(&times, [left, right], BOTTOM);
    let quantity = "share of the way from the baseline to the row";
    canvas.text_near((times.at(0.5), BOTTOM + 38.0), Style::PLAIN, quantity);
    let mut note = String::new();
    if n_named < jumps.len() {
        note = format!("{n_named} of the largest of {} jumps are named", thousands(jumps.len()));
    }
    canvas.finish("TreeIG staircase", BOTTOM + 42.0, &[&note, caption])
}

fn describe(jump: &Jump<'_>, digits: Digits, room: f64) -> String {
    format!("{} {}", fit(jump.name, Style::SMALL, room), digits.signed(jump.size))
}

/// Text in an area, with a thin line from `anchor` to its nearer end.
fn draw_label(canvas: &mut Canvas, anchor: Point, area: Area, style: Style, text: &str) {
    const LEADER: &str = "#aaaaaa";
    let y = area.top + 7.0;
    if area.right < anchor.0 {
        canvas.line(&[anchor, (area.right + 2.0, y)], LEADER, 0.7);
        canvas.text((area.right, y), style.ending(), text);
    } else {
        canvas.line(&[anchor, (area.left - 2.0, y)], LEADER, 0.7);
        canvas.text((area.left, y), style, text);
    }
}

/// The place nearest to a point for a line of text, inside `frame` and clear of all that is taken.
fn free_area((x, y): Point, width: f64, frame: Area, taken: &[Area]) -> Option<Area> {
    let mut offsets: Vec<Point> = Vec::new();
    for across in 0..8 {
        for down in -10..=10 {
            offsets.push((8.0 + 14.0 * f64::from(across), 8.0 * f64::from(down)));
        }
    }
    offsets.sort_by(|a, b| a.0.hypot(a.1).total_cmp(&b.0.hypot(b.1)));
    for (across, down) in offsets {
        for left in [x + across, x - across - width] {
            let area =
                Area { left, top: y + down - 7.0, right: left + width, bottom: y + down + 7.0 };
            if frame.holds(&area) && !taken.iter().any(|other| other.overlaps(&area)) {
                return Some(area);
            }
        }
    }
    None
}
