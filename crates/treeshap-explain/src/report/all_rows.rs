//! The sections on all the rows together. Each has a sentence on how to read it.

use treeshap_core::{Player, Scale};
use treeshap_plot::{Cutoff, Histogram, ImportanceBars, Overview, Plot, Series, in_unit};

use super::page::{Block, Entry, Part, Section, Table};
use super::phrases::{count_and_share, rows};
use super::{Findings, strongest};
use crate::{Adverse, Drift, EffectOptions, ErrorKind, Grid, Result, ScaleName, Summary, Vary};

const N_BARS: usize = 12;
const N_REASONS: usize = 15;
/// The values at which the effect of a number is computed.
const N_QUANTILES: usize = 40;

impl Findings<'_> {
    pub(super) fn distribution(&self) -> Result<Section> {
        let responses = &self.report.responses;
        let title = "What the model predicts";
        if responses.shown.len() > 1 {
            return Ok(Section::new(title, [self.responses_by_output()]));
        }
        let noun = self.response_noun();
        let cutoff = self.report.sides.as_ref().map(|sides| {
            let words = |side: Adverse, name: &str, count: usize| {
                let adverse = if self.report.adverse == Some(side) { ", adverse" } else { "" };
                format!("{name}{adverse}: {}", count_and_share(count, self.n_rows()))
            };
            Cutoff {
                at: sides.cutoff,
                below: words(Adverse::Low, "below", sides.n_low),
                above: words(Adverse::High, "at or above", sides.n_high),
                marks_below: self.report.adverse == Some(Adverse::Low),
            }
        });
        let line = if cutoff.is_some() { " The upright line is the cutoff." } else { "" };
        let reading = format!("Each bar counts the rows whose {noun} is in its range.{line}");
        let histogram = Histogram {
            values: &responses.each,
            unit: self.scope.legend.response_unit,
            quantity: noun.into(),
            cutoff,
        };
        Ok(Section::new(title, [vec![Block::Aside(reading), Block::Figure(histogram.plot()?)]]))
    }

    fn responses_by_output(&self) -> Part {
        let responses = &self.report.responses;
        let outputs = responses.outputs.as_ref().unwrap_or(&self.scope.outputs);
        let noun = self.response_noun();
        let are_classes = outputs.are_classes();
        let mut heads = vec![Entry::words(if are_classes { "Class" } else { "Output" })];
        heads.push(Entry::number(format!("Average {noun}")));
        let mut reading = format!("Each line gives one {noun}, averaged over all the rows.");
        if are_classes {
            heads.push(Entry::number("Rows where it is the likeliest"));
            reading +=
                " The last column counts the rows for which the model would pick that class.";
        }
        let mut table = Table::new(heads);
        for output in responses.shown.clone() {
            let mean = responses.sums[output] / self.n_rows() as f64;
            table.line([
                outputs.names.as_ref().map_or(output.to_string(), |names| names[output].clone()),
                in_unit(self.scope.legend.response_unit, mean),
                count_and_share(responses.n_largest[output], self.n_rows()),
            ]);
        }
        vec![Block::Aside(reading), Block::Table(table)]
    }

    pub(super) fn influence(&self) -> Result<Section> {
        let title = "How much each feature matters";
        let noun = self.explained_noun();
        let reading = Block::Aside(format!(
            "A feature's contribution is how far it moves one row's {noun}. Each bar is the average \
             size of those moves, up or down, so a longer bar is a feature that matters more."
        ));
        let [overview] = &self.report.overviews[..] else {
            return Ok(Section::new(title, [vec![reading, Block::Figure(self.bars_by_output()?)]]));
        };
        let swarm_reading = Block::Aside(format!(
            "Each dot is one row. To the right of zero the feature raises that row's {noun}, and to \
             the left it lowers it. Red dots have high values of the feature, and blue dots low ones."
        ));
        let bars = vec![reading, Block::Figure(overview.bar(N_BARS)?)];
        let swarm = vec![swarm_reading, Block::Figure(overview.beeswarm(N_BARS)?)];
        Ok(Section::new(title, [bars, swarm]))
    }

    fn bars_by_output(&self) -> Result<Plot> {
        let legend = &self.scope.legend;
        let series = |(output, overview): (usize, &Overview)| Series {
            name: legend.outputs.names.as_ref().map_or(output.to_string(), |it| it[output].clone()),
            values: overview.importance(),
        };
        let bars = ImportanceBars {
            names: legend.players.to_vec(),
            series: self.scope.shown.clone().zip(&self.report.overviews).map(series).collect(),
            quantity: format!("mean absolute contribution ({})", legend.unit),
            caption: format!("{} against {}", legend.method, legend.reference),
        };
        Ok(bars.plot(N_BARS)?)
    }

    /// Partial dependence where the explainer can give it, and otherwise the rows' own values.
    pub(super) fn effects(&self) -> Result<Section> {
        let n_plots = match self.scope.shown.len() {
            1 => 6,
            2 | 3 => 2,
            _ => 1,
        };
        let mut unread_curve = Some(format!(
            "The line, or each mark, is the average {} that the reference group would get if all its \
             rows had that value and kept their other features. Grey bars show which values are \
             common; where they are low, few real rows are like this.",
            self.response_noun()
        ));
        let mut unread_dots = Some(format!(
            "Each dot is one row, placed by its value of the feature. Above zero the feature raises \
             that row's {}, and below zero it lowers it.",
            self.explained_noun()
        ));
        let mut parts = Vec::new();
        for (output, overview) in self.scope.shown.clone().zip(&self.report.overviews) {
            for player in strongest(&overview.importance(), n_plots) {
                let (plot, reading, noun) = match self.curve(Player(player), output)? {
                    Some(curve) => (curve, unread_curve.take(), self.response_noun()),
                    None => {
                        (overview.dependence(player)?, unread_dots.take(), self.explained_noun())
                    }
                };
                let name = &self.scope.legend.players[player];
                let title = format!("How {name} moves the {noun}{}", self.for_output(output));
                let mut part: Part = reading.map(Block::Aside).into_iter().collect();
                part.push(Block::Figure(plot.titled(&title)));
                parts.push(part);
            }
        }
        Ok(Section::new("How the main features act", parts))
    }

    fn curve(&self, player: Player, output: usize) -> Result<Option<Plot>> {
        let legend = &self.scope.legend;
        let Some(input) = legend.input_of(player) else { return Ok(None) };
        if legend.scale == Scale::Loss || self.scope.cases.offsets.is_some() {
            return Ok(None);
        }
        let feature = format!("position:{}", input.0).into();
        let vary = Vary { feature, grid: Grid::Quantiles(N_QUANTILES) };
        let monitor = self.scope.cases.monitor.clone();
        let options = EffectOptions { scale: Some(ScaleName::Response), output: None, monitor };
        match self.report.explainer.partial_dependence(vary, &options) {
            Ok(curve) => curve.plot(output, None).map(Some),
            Err(error) if error.kind() == ErrorKind::Stopped => Err(error),
            // It needs one background for all rows.
            Err(_) => Ok(None),
        }
    }

    /// Such as `the 120 rows on the adverse side`.
    pub(super) fn rows_with_reasons(&self) -> String {
        let side = if self.report.sides.is_some() { " on the adverse side" } else { "" };
        format!("the {}{side}", rows(self.report.citations.n_rows))
    }

    pub(super) fn citations(&self) -> Option<Section> {
        let title = "How often each reason is given";
        let citations = &self.report.citations;
        self.report.adverse?;
        if citations.n_rows == 0 {
            let none = "No row is on the adverse side, so no reasons are given.";
            return Some(Section::new(title, [vec![Block::Text(none.into())]]));
        }
        let reading = format!(
            "A reason is a feature that counts against a row. Each of {} gets up to {}, and the \
             strongest is its main reason.",
            self.rows_with_reasons(),
            self.report.options.top
        );
        let heads = ["Rows with it as the main reason", "Rows with it as any reason"];
        let mut table =
            Table::new([Entry::words("Reason")].into_iter().chain(heads.map(Entry::number)));
        let mut cited: Vec<usize> =
            (0..citations.as_any.len()).filter(|&player| citations.as_any[player] > 0).collect();
        cited.sort_by_key(|&at| std::cmp::Reverse((citations.as_first[at], citations.as_any[at])));
        let share = |count: usize| count_and_share(count, citations.n_rows);
        for &player in cited.iter().take(N_REASONS) {
            let name = self.scope.legend.players[player].clone();
            table.line([name, share(citations.as_first[player]), share(citations.as_any[player])]);
        }

        let mut part = vec![Block::Aside(reading), Block::Table(table)];
        let remarks = [
            ("Further reasons, which are not listed", cited.len().saturating_sub(N_REASONS)),
            ("Rows with no reason to give", citations.n_without),
            ("Rows with a reason left out because it may never be cited", citations.n_withholding),
        ];
        for (words, count) in remarks {
            if count > 0 {
                part.push(Block::Text(format!("{words}: {}.", treeshap_plot::thousands(count))));
            }
        }
        Some(Section::new(title, [part]))
    }

    pub(super) fn sensitivity(&self) -> Section {
        let parts = self.report.comparison.summaries.iter().map(|summary| self.shift(summary));
        Section::new("Sensitivity: would another choice tell another story?", parts)
    }

    fn shift(&self, summary: &Summary) -> Part {
        let [ours, theirs] = &summary.titles;
        let reading = format!(
            "The same rows are explained twice{}. The table gives each feature's average contribution \
             both ways, and how far it differs in a row on average. The smaller that is, the less the \
             findings depend on the choice.",
            self.for_output(summary.output)
        );
        let heads = ["Mean in A", "Mean in B", "Mean change"].map(Entry::number);
        let mut table = Table::new([Entry::words("")].into_iter().chain(heads));
        for line in summary.lines() {
            let [ours, theirs] = line.means;
            table.line([line.name, ours, theirs, line.change]);
        }
        vec![
            Block::Aside(reading),
            Block::Text(format!("A is {ours}. B is {theirs}.")),
            Block::Verdict(summary.verdict()),
            Block::Table(table),
        ]
    }

    /// Such as `the 300 rows of march.csv`.
    pub(super) fn earlier_rows(&self, drift: &Drift) -> String {
        let name = self.report.options.before_name.as_deref().unwrap_or("the earlier data");
        format!("the {} of {name}", rows(drift.before.n_rows))
    }

    pub(super) fn drift(&self, drift: &Drift) -> Result<Section> {
        let mut parts = Vec::new();
        for output in self.scope.shown.clone() {
            let reading = format!(
                "Read from the bottom, the arrows lead from the average {}{} in {} to that of these rows. Each is \
                 the part of the change that is due to one feature, and the words beside it say how \
                 that feature's values moved.",
                self.explained_noun(),
                self.for_output(output),
                self.earlier_rows(drift)
            );
            parts.push(vec![Block::Aside(reading), Block::Figure(drift.plot(output, 10)?)]);
        }
        Ok(Section::new("Drift: what has changed since the earlier data", parts))
    }
}
