//! Numbers the distinct patterns among some rows.

/// The patterns that a table needs an entry for, in the order of its entries.
#[derive(Debug, Clone, Copy)]
pub(super) enum Patterns<'a> {
    /// Every pattern of this many players.
    All(usize),
    Listed(&'a [u32]),
}

impl Patterns<'_> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::All(n_players) => 1 << n_players,
            Self::Listed(patterns) => patterns.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, entry: usize) -> u32 {
        match self {
            Self::All(_) => entry as u32,
            Self::Listed(patterns) => patterns[entry],
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Distinct {
    /// The latest entry for each hash. It is never cleared: an entry counts only if `patterns`
    /// bears it out, and a stale one cannot, because listing the pattern would have replaced it.
    entries: Vec<u32>,
    patterns: Vec<u32>,
}

impl Distinct {
    /// Replaces each pattern by its entry's number. Patterns whose hashes collide may be listed
    /// more than once, which costs a little time and no accuracy.
    #[inline(always)]
    pub fn number(&mut self, rows: &mut [u32], n_players: usize) -> Patterns<'_> {
        if 1_u64 << n_players <= rows.len() as u64 / 4 {
            return Patterns::All(n_players);
        }
        let bits = (rows.len().ilog2() + 3).min(22);
        // Short patterns are their own hashes.
        let (factor, shift) =
            if n_players as u32 <= bits { (1, 0) } else { (0x9E37_79B1, 32 - bits) };
        self.entries.resize(self.entries.len().max(1 << bits), 0);
        self.patterns.resize(rows.len(), 0);
        let mut count = 0;
        for row in rows {
            let latest = &mut self.entries[(row.wrapping_mul(factor) >> shift) as usize];
            // No branch here: whether a pattern is new cannot be predicted.
            let candidate = (*latest).min(count);
            let known = (candidate < count) & (self.patterns[candidate as usize] == *row);
            self.patterns[count as usize] = *row;
            *latest = std::hint::select_unpredictable(known, candidate, count);
            *row = *latest;
            count += u32::from(!known);
        }
        Patterns::Listed(&self.patterns[..count as usize])
    }
}
