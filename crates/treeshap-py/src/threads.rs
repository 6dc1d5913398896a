//! Runs work without the GIL, on a pool that survives `fork`, while Ctrl-C is still heard.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use treeshap_audit::Result;
use treeshap_core::Monitor;

use crate::{raise, value_error};

const POLL: Duration = Duration::from_millis(50);

/// The pool with this many threads, or rayon's default for 0. A forked child inherits the parent's
/// pools without their threads, so each process has its own. The GIL keeps `fork` out of the lock.
fn pool(_: Python<'_>, threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) = (POOLS.lock().map_err(value_error)?, (std::process::id(), threads));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(value_error)?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// How one call uses the machine.
#[derive(FromPyObject)]
pub struct Run(usize, Option<Py<PyAny>>);

impl Run {
    /// Does `work` on the pool, while this thread listens for signals and reports the rows done.
    pub fn watch<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Monitor) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (Self(threads, progress), monitor) = (self, &Monitor::default());
        let pool = pool(py, *threads)?;
        let attend = |py: Python<'_>| {
            py.check_signals()?;
            progress
                .iter()
                .try_for_each(|progress| progress.call1(py, (monitor.rows_done(),)).map(drop))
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

    /// The same, except that a `small` call stays on this thread: waking another would cost more.
    pub fn watch_unless<T: Send>(
        &self,
        py: Python<'_>,
        small: bool,
        work: impl FnOnce(&Monitor) -> Result<T> + Send,
    ) -> PyResult<T> {
        if !small || self.1.is_some() {
            return self.watch(py, work);
        }
        py.detach(|| work(&Monitor::default())).map_err(raise)
    }
}
