//! An even sample of rows whose number is not known in advance.
//!
//! Each row draws a lot from its number alone, and those with the lowest lots stay. The sample is
//! thus the same however the rows are cut into batches.

/// The most rows that are drawn as dots, beside each player's two extremes.
pub const MOST_POINTS: usize = 2000;

#[derive(Debug, Clone)]
pub(super) struct Row {
    pub number: usize,
    /// One for each player.
    pub values: Vec<f64>,
    /// One for each feature.
    pub inputs: Vec<f64>,
}

#[derive(Debug, Clone)]
pub(super) struct Sample {
    /// Every row whose lot is below the limit.
    rows: Vec<Row>,
    limit: u64,
}

impl Default for Sample {
    fn default() -> Self {
        Self { rows: Vec::new(), limit: u64::MAX }
    }
}

/// A number's bits, well mixed (SplitMix64's last steps), so that no order of rows biases a sample.
pub(super) fn lot(number: usize) -> u64 {
    let mixed = (number as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl Sample {
    pub fn offer(&mut self, number: usize, row: impl FnOnce() -> Row) {
        if lot(number) < self.limit {
            self.rows.push(row());
        }
        while self.rows.len() > MOST_POINTS {
            self.limit -= self.limit / 8;
            self.rows.retain(|row| lot(row.number) < self.limit);
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The numbers of the `count` rows with the lowest lots, in order.
    pub fn first_drawn(&self, count: usize) -> Vec<usize> {
        let mut numbers: Vec<usize> = self.rows.iter().map(|row| row.number).collect();
        numbers.sort_by_key(|&number| lot(number));
        numbers.truncate(count);
        numbers.sort_unstable();
        numbers
    }
}
