//! Watches a long call from another thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// Counts the rows that a call has finished, and can stop it. See [`Batch::watched_by`](crate::Batch::watched_by).
#[derive(Debug, Default)]
pub struct Monitor {
    stopped: Arc<AtomicBool>,
    rows_done: AtomicUsize,
}

impl Monitor {
    /// One that nobody stops.
    pub fn idle() -> &'static Self {
        static IDLE: LazyLock<Monitor> = LazyLock::new(Monitor::default);
        &IDLE
    }

    /// A monitor that stops when this one does, for work that should not count as its rows.
    pub fn uncounted(&self) -> Self {
        Self { stopped: self.stopped.clone(), rows_done: AtomicUsize::new(0) }
    }

    /// Makes the call end soon with [`Error::Stopped`](crate::Error::Stopped).
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Fails if it has been told to stop. An explainer asks often.
    pub fn check(&self) -> crate::Result<()> {
        if self.stopped.load(Relaxed) { Err(crate::Error::Stopped) } else { Ok(()) }
    }

    /// The rows finished so far. Work that passes over a row several times counts it each time.
    pub fn rows_done(&self) -> usize {
        self.rows_done.load(Relaxed)
    }

    /// Lets an explainer report finished rows.
    pub fn add_rows(&self, count: usize) {
        self.rows_done.fetch_add(count, Relaxed);
    }
}
