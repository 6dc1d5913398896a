//! Grey bars under an effect, which show where the background's rows lie.

use super::Grid;
use super::layout::{Band, Layout};
use crate::draw::*;

pub(super) const HEIGHT: f64 = 52.0;
const TALLEST: f64 = 32.0;
const BAR: &str = "#c4c4c4";
/// Up to this many cells get a bar each. More are spread over bins of one width.
const MOST_CELLS: usize = 12;
const N_BINS: usize = 40;

struct Bar {
    from: f64,
    to: f64,
    weight: f64,
    has_number: bool,
}

/// Draws bars that stand on `floor`.
pub(super) fn draw(canvas: &mut Canvas, layout: &Layout<'_>, weights: &[f64], floor: f64) {
    let total: f64 = weights.iter().sum();
    if !(total > 0.0 && total.is_finite()) {
        return;
    }
    let mut bars = Vec::new();
    if layout.numbered.len() > MOST_CELLS {
        bars = bins(layout, weights);
    } else {
        for band in &layout.numbered {
            let weight = weights[band.place];
            bars.push(Bar { from: band.from, to: band.to, weight, has_number: true });
        }
    }
    // Many missing values would flatten the numbers' bars. Their own bar is cut short instead.
    let mut heaviest = bars.iter().map(|bar| bar.weight).fold(0.0, f64::max);
    let sets_height = heaviest == 0.0;
    for (band, _) in &layout.named {
        let reach = (0.35 * band.length()).min(30.0);
        let weight = weights[band.place];
        bars.push(Bar {
            from: band.centre - reach,
            to: band.centre + reach,
            weight,
            has_number: true,
        });
        if sets_height {
            heaviest = heaviest.max(weight);
        }
    }

    for Bar { from, to, weight, has_number } in bars {
        if weight <= 0.0 {
            continue;
        }
        let top = floor - (TALLEST * weight / heaviest).clamp(0.7, TALLEST);
        let seam = ((to - from) / 4.0).min(0.5);
        canvas.rectangle((from + seam, top), (to - seam, floor), BAR);
        let number = percentage(weight / total);
        if has_number && measure(&number, Style::NOTE) < to - from + 6.0 {
            canvas.text((f64::midpoint(from, to), top - 7.0), Style::NOTE.centred(), &number);
        }
    }
}

fn percentage(share: f64) -> String {
    if share < 0.005 { "<1%".into() } else { format!("{:.0}%", 100.0 * share) }
}

/// Bars of one width. Where in a cell its rows lie is not known, so they are spread evenly.
fn bins(layout: &Layout<'_>, weights: &[f64]) -> Vec<Bar> {
    let bands = &layout.numbered;
    let start = bands[0].from;
    let width = (bands[bands.len() - 1].to - start) / N_BINS as f64;
    let bin = |nth: usize| {
        let from = start + nth as f64 * width;
        Bar { from, to: from + width, weight: 0.0, has_number: false }
    };
    let mut bars: Vec<Bar> = (0..N_BINS).map(bin).collect();
    let bin_of = |x: f64| (((x - start) / width) as usize).min(N_BINS - 1);
    for band in bands {
        let [from, to] = part_with_data(layout, band);
        let weight = weights[band.place];
        if bin_of(from) >= bin_of(to) {
            bars[bin_of(from)].weight += weight;
            continue;
        }
        for bar in &mut bars[bin_of(from)..=bin_of(to)] {
            bar.weight += weight * (to.min(bar.to) - from.max(bar.from)) / (to - from);
        }
    }
    bars
}

/// The outermost cells reach beyond the data.
fn part_with_data(layout: &Layout<'_>, band: &Band) -> [f64; 2] {
    match (&layout.feature.grid, layout.feature.range, layout.scale) {
        (Grid::Thresholds(_), Some([least, most]), Some(scale)) => {
            [band.from, band.to].map(|x| x.max(scale.at(least)).min(scale.at(most)))
        }
        _ => [band.from, band.to],
    }
}
