//! One coalition's value for each kind of row, read from a [`Grid`](super::grid::Grid).
//!
//! A row's *half* is the sum of its terms for the known players, and a reference's is the sum of its
//! terms for the others. The two halves add up to the number of a cell.

/// Marks a half that is not in the list.
const NONE: u32 = u32::MAX;

/// The sums for one coalition.
pub(super) struct Coalition {
    /// The references' different halves, each with their weight.
    theirs: Vec<(u32, f64)>,
    values: Vec<f64>,
    /// For each half, its place in the list that is being made. Otherwise all are [`NONE`].
    places: Vec<u32>,
}

impl Coalition {
    pub fn new(n_cells: usize) -> Self {
        Self { theirs: Vec::new(), values: Vec::new(), places: vec![NONE; n_cells] }
    }

    /// Lists the references' different halves, and adds up the weights of equal ones.
    pub fn merge(&mut self, halves: &[u32], weights: &[f64]) {
        self.theirs.clear();
        for (&half, &weight) in halves.iter().zip(weights) {
            let place = &mut self.places[half as usize];
            if *place == NONE {
                *place = self.theirs.len() as u32;
                self.theirs.push((half, 0.0));
            }
            self.theirs[*place as usize].1 += weight;
        }
        self.theirs.iter().for_each(|&(half, _)| self.places[half as usize] = NONE);
    }

    /// Its value for each row, where `weights` has a list for each, as long as `theirs`.
    pub fn own_values(
        &mut self,
        ours: &[u32],
        theirs: &[u32],
        weights: &[f64],
        cells: &[f64],
    ) -> &[f64] {
        let value = |(&half, weights): (&u32, &[f64])| {
            let cells = &cells[half as usize..];
            let terms = theirs.iter().zip(weights);
            terms.fold(0.0_f64, |sum, (&theirs, weight)| {
                sum.algebraic_add(weight * cells[theirs as usize])
            })
        };
        self.values.clear();
        self.values.extend(ours.iter().zip(weights.chunks_exact(theirs.len())).map(value));
        &self.values
    }

    /// The coalition's value for each of the rows' halves.
    pub fn values(&mut self, ours: &[u32], cells: &[f64]) -> &[f64] {
        self.values.clear();
        for &half in ours {
            let place = &mut self.places[half as usize];
            let value = if *place == NONE {
                *place = self.values.len() as u32;
                let cells = &cells[half as usize..];
                self.theirs.iter().map(|&(theirs, weight)| weight * cells[theirs as usize]).sum()
            } else {
                self.values[*place as usize]
            };
            self.values.push(value);
        }
        ours.iter().for_each(|&half| self.places[half as usize] = NONE);
        &self.values
    }
}
