//! The vector instructions that kernels run on, chosen when the program runs.

use std::fmt;
use std::sync::OnceLock;

use fearless_simd::Level;

/// A set of vector instructions that this machine has.
///
/// The default is the widest, unless the environment variable `TREESHAP_SIMD` holds the name of
/// another available level.
#[derive(Debug, Clone, Copy)]
pub struct SimdLevel {
    name: &'static str,
    level: Level,
}

impl SimdLevel {
    /// Every level that this machine can run, widest first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("avx512", best.as_avx512().map(Level::Avx512)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("baseline", Some(Level::baseline())),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [(Self::name_of_only(best), Some(best))];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// Other processors have one level, which is settled when the program is built.
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    fn name_of_only(level: Level) -> &'static str {
        match level {
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Level::WasmSimd128(_) => "simd128",
            _ => "baseline",
        }
    }

    /// How many `f64` one of its vectors holds.
    pub(crate) fn vector_len(self) -> usize {
        match self.name {
            "avx512" => 8,
            "avx2" => 4,
            _ => 2,
        }
    }

    /// The token for `fearless_simd::dispatch!`.
    pub fn token(self) -> Level {
        self.level
    }
}

impl Default for SimdLevel {
    fn default() -> Self {
        static CHOSEN: OnceLock<SimdLevel> = OnceLock::new();
        *CHOSEN.get_or_init(|| {
            let levels = Self::available();
            let wanted = std::env::var("TREESHAP_SIMD");
            *levels.iter().find(|level| wanted.as_deref() == Ok(level.name)).unwrap_or(&levels[0])
        })
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

#[cfg(all(test, target_arch = "aarch64"))]
#[test]
fn aarch64_runs_on_neon() {
    assert_eq!(SimdLevel::default().to_string(), "neon");
}
