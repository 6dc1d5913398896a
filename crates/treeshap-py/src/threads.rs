//! Runs work without the GIL, on a pool that survives `fork`, while Ctrl-C is still heard.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use treeshap_explain::{Monitor, Result};

use crate::errors::{raise, value_error};

const POLL: Duration = Duration::from_millis(50);

/// The pool with this many threads, or rayon's default for 0. A forked child inherits the parent's
/// pools without their threads, so each process has its own. The GIL keeps `fork` out of the lock.
fn pool(_: Python<'_>, threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock().map_err(value_error)?;
    let key = (std::process::id(), threads);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(value_error)?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// How one call uses the machine: its threads, and a function that is told the rows done.
#[derive(FromPyObject)]
pub struct Run(usize, Option<Py<PyAny>>);

impl Run {
    pub fn reports_progress(&self) -> bool {
        self.1.is_some()
    }

    /// Does `work` on the pool, while this thread listens for signals and reports the rows done.
    pub fn watch<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Arc<Monitor>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self(threads, progress) = self;
        let monitor = &Arc::new(Monitor::default());
        let pool = pool(py, *threads)?;
        let attend = |py: Python<'_>| {
            py.check_signals()?;
            match progress {
                Some(progress) => progress.call1(py, (monitor.rows_done(),)).map(drop),
                None => Ok(()),
            }
        };
        let result = py.detach(|| {
            pool.in_place_scope(|scope| {
                let (finished, waiting) = channel();
                scope.spawn(move |_| drop(finished.send(work(monitor))));
                loop {
                    match waiting.recv_timeout(POLL) {
                        Ok(result) => return result.map_err(raise),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(attend).inspect_err(|_| monitor.stop())?
                        }
                        Err(panicked) => return Err(value_error(panicked)),
                    }
                }
            })
        })?;
        attend(py).map(|()| result)
    }
}
