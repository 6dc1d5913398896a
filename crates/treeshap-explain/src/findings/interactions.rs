//! The mean absolute interaction of each pair of players. Only pairs that share a path are held.

use std::collections::HashMap;

use treeshap_core::ndarray::{Array1, Array3, ArrayView2, s};
use treeshap_core::{PairSums, Player, try_zeros};
use treeshap_plot::Plot;

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::explainer::Chunking;
use crate::{Data, Error, Explainer, Result};

/// Mean absolute interactions, over rows that can be added in batches.
#[derive(Debug, Clone)]
pub struct InteractionMeans {
    /// The outputs, and the first batch of rows.
    pub scope: Scope,
    sums: PairSums,
    n_rows: usize,
}

/// Two players, and one cell of their interaction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pair {
    /// The players, in order.
    pub players: [Player; 2],
    /// The cell.
    pub value: f64,
}

impl Explainer {
    /// The mean magnitude of each cell of the rows' interaction values.
    pub fn interaction_means<'a>(&self, data: impl Into<Data<'a>>) -> Result<InteractionMeans> {
        let scope = self.scope(self.read(data)?)?;
        let n_rows = scope.cases.n_rows();
        if n_rows == 0 {
            return Err(Error::rows("a mean needs at least one row"));
        }
        let kernel = self.interaction_kernel(scope.cases.monitor.as_deref())?;
        let mut sums: Option<PairSums> = None;
        self.for_each_chunk(&scope.cases, Chunking::Whole, |_, batch| {
            let part = kernel.absolute_sums(batch)?;
            match &mut sums {
                Some(sums) => add(sums, &part),
                None => sums = Some(part),
            }
            Ok(())
        })?;
        Ok(InteractionMeans { scope, sums: sums.expect("there is always a chunk"), n_rows })
    }
}

fn add(sums: &mut PairSums, more: &PairSums) {
    sums.own += &more.own;
    sums.shared += &more.shared;
}

/// The `count` largest cells off the diagonal of one row's matrix.
pub fn strongest_pairs(matrix: ArrayView2<'_, f64>, count: usize) -> Vec<Pair> {
    let above = matrix.indexed_iter().filter(|&((a, b), _)| a < b);
    strongest(above.map(|((a, b), &value)| Pair { players: [Player(a), Player(b)], value }), count)
}

fn strongest(pairs: impl Iterator<Item = Pair>, count: usize) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = pairs.filter(|pair| pair.value != 0.0).collect();
    pairs.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()).then(a.players.cmp(&b.players)));
    pairs.truncate(count);
    pairs
}

impl InteractionMeans {
    /// Adds the rows of another batch from the same explainer.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        if self.sums.pairs != other.sums.pairs || self.sums.own.dim() != other.sums.own.dim() {
            return Err(treeshap_audit::Error::NotComparable.into());
        }
        add(&mut self.sums, &other.sums);
        self.n_rows += other.n_rows;
        Ok(())
    }

    fn own(&self, player: usize, output: usize) -> f64 {
        self.sums.own[[player, output]] / self.n_rows as f64
    }

    fn pairs(&self, output: usize) -> impl Iterator<Item = Pair> {
        let sums = self.sums.pairs.iter().zip(self.sums.shared.column(output));
        sums.map(|(players, sum)| Pair {
            players: players.map(Player),
            value: sum / self.n_rows as f64,
        })
    }

    /// The `count` pairs that interact most.
    pub fn strongest(&self, output: usize, count: usize) -> Vec<Pair> {
        strongest(self.pairs(output), count)
    }

    /// Players by players by outputs. Fails, with the size, if that cannot be allocated.
    pub fn matrix(&self) -> Result<Array3<f64>> {
        let (n_players, n_outputs) = self.sums.own.dim();
        let mut matrix = try_zeros((n_players, n_players, n_outputs))?;
        for output in 0..n_outputs {
            let mut cells = matrix.slice_mut(s![.., .., output]);
            (0..n_players).for_each(|player| cells[[player, player]] = self.own(player, output));
            for Pair { players: [a, b], value } in self.pairs(output) {
                cells[[a.0, b.0]] = value;
                cells[[b.0, a.0]] = value;
            }
        }
        Ok(matrix)
    }

    /// For each player, the others that it interacts with.
    fn partners(&self, output: usize) -> Vec<HashMap<usize, f64>> {
        let mut partners = vec![HashMap::new(); self.sums.own.nrows()];
        for Pair { players: [a, b], value } in self.pairs(output) {
            partners[a.0].insert(b.0, value);
            partners[b.0].insert(a.0, value);
        }
        partners
    }

    /// A heat map of the `top` players that interact most.
    pub fn heat_map(&self, output: usize, top: usize) -> Result<Plot> {
        let legend = &self.scope.legend;
        let mut strengths = vec![0.0; legend.players.len()];
        for Pair { players, value } in self.pairs(output) {
            players.iter().for_each(|player| strengths[player.0] += value);
        }
        let partners = self.partners(output);
        let cell = |a: usize, b: usize| {
            if a == b { self.own(a, output) } else { partners[a].get(&b).copied().unwrap_or(0.0) }
        };
        Ok(treeshap_plot::sparse_heat_map(
            &strengths,
            cell,
            &legend.players,
            legend.unit,
            &legend.caption(output),
            top,
        )?)
    }
}

impl Records for InteractionMeans {
    fn fields(&self) -> Vec<Field> {
        let legend = &self.scope.legend;
        let mut fields = vec![Kind::Integer.named("output")];
        if legend.fingerprint.is_some() {
            fields.push(Kind::Text.named("fingerprint"));
        }
        fields.extend([Kind::Text.named("unit"), Kind::Text.named("feature")]);
        fields.push(Kind::Named(legend.players.clone()).named("values"));
        fields
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let legend = &self.scope.legend;
        for output in self.scope.shown.clone() {
            for (player, partners) in self.partners(output).into_iter().enumerate() {
                let mut cells = Array1::zeros(legend.players.len());
                cells[player] = self.own(player, output);
                partners.into_iter().for_each(|(other, value)| cells[other] = value);
                let mut record = vec![output.into()];
                record.extend(legend.fingerprint.as_deref().map(Value::Text));
                record.extend([legend.unit.name(), &legend.players[player]].map(Value::Text));
                record.push(Value::Named(cells.view()));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(InteractionMeans);
