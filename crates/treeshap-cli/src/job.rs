//! An explainer and its rows. Reading, computing and writing overlap, in order and in constant memory.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use anyhow::Result;
use treeshap_explain::{Cases, Explainer, Legend, Monitor, Name, Records, Stream};

use crate::output::Sink;
use crate::progress::Progress;
use crate::terminal::notices;

/// More rows than this would only scroll past on a terminal.
const PREVIEW_ROWS: usize = 50;

pub struct Job {
    pub explainer: Explainer,
    pub stream: Stream,
    /// The one output to report.
    pub output: Option<Name>,
}

/// A job's rows, apart from its explainer.
pub struct Rows {
    stream: Stream,
    output: Option<Name>,
}

impl Job {
    /// What the results for the rows will be about.
    pub fn legend(&self) -> Arc<Legend> {
        self.explainer.legend_for_stream(&self.stream)
    }

    pub fn into_parts(self) -> (Explainer, Rows) {
        (self.explainer, Rows { stream: self.stream, output: self.output })
    }
}

impl Rows {
    /// Changes how the rows are cut into chunks.
    pub fn chunked(self, change: impl FnOnce(Stream) -> Stream) -> Self {
        Self { stream: change(self.stream), ..self }
    }

    /// Writes what `find` gives for each chunk: as its records, or as `text` for people.
    pub fn write<T: Records + Send>(
        self,
        sink: &mut Sink,
        find: impl FnMut(&Cases) -> Result<T>,
        mut text: impl FnMut(&T) -> String + Send,
    ) -> Result<()> {
        let is_preview = sink.is_preview();
        let rows = if is_preview {
            self.chunked(|stream| stream.stopping_after(PREVIEW_ROWS))
        } else {
            self
        };
        let shows_progress = !sink.is_terminal();
        let mut has_given_notices = false;
        rows.run(shows_progress, find, |finding| {
            // Those of later chunks would say much the same.
            if !has_given_notices {
                notices(finding.notices());
                has_given_notices = !finding.notices().is_empty();
            }
            sink.write(&finding, || text(&finding))
        })
    }

    /// The next chunk, for rows that go in step with others.
    pub fn next_chunk(&mut self) -> Result<Option<Cases>> {
        let chunk = self.stream.next().transpose()?;
        Ok(chunk.map(|chunk| for_output(chunk, self.output.as_ref())))
    }

    /// Passes each chunk to `take`.
    pub fn for_each(self, take: impl FnMut(&Cases) -> Result<()>) -> Result<()> {
        self.run(true, take, Ok)
    }

    /// The first row that a user means by `name`, or else the first of all.
    pub fn find(mut self, name: Option<&str>) -> Result<Cases> {
        let mut latest = None;
        while let Some(chunk) = self.stream.next().transpose()? {
            let row = name.map_or((chunk.n_rows() > 0).then_some(0), |name| chunk.find_row(name));
            if let Some(row) = row {
                notices(&self.stream.notices());
                return Ok(for_output(chunk.select(&[row])?, self.output.as_ref()));
            }
            latest = Some(chunk);
        }
        Err(match name.zip(latest) {
            Some((name, chunk)) => chunk.no_such_row(name).into(),
            None => treeshap_plot::Error::NoRows.into(),
        })
    }

    /// Passes each chunk through `compute` and then `write`, each on its own thread.
    fn run<T: Send>(
        self,
        shows_progress: bool,
        mut compute: impl FnMut(&Cases) -> Result<T>,
        write: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { mut stream, output } = self;
        let (read, to_compute) = sync_channel(1);
        // Not scoped: after a failure nobody should wait for a pipe that has gone quiet.
        let reader = std::thread::spawn(move || {
            while let Some(chunk) = stream.next() {
                let failed = chunk.is_err();
                if read.send((chunk, stream.share_read())).is_err() || failed {
                    break;
                }
            }
            stream
        });

        let (computed, to_write) = sync_channel(1);
        let progress = Progress::new(shows_progress);
        std::thread::scope(|scope| {
            let writer = scope.spawn(move || to_write.into_iter().try_for_each(write));
            let compute_all = move || {
                for (chunk, share_read) in to_compute {
                    let monitor = Arc::new(Monitor::default());
                    let chunk = for_output(chunk?, output.as_ref()).watched_by(monitor.clone());
                    progress.follow(monitor, chunk.n_rows(), share_read);
                    if computed.send(compute(&chunk)?).is_err() {
                        break;
                    }
                }
                anyhow::Ok(())
            };
            let computed = compute_all();
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(computed)
        })?;
        let stream = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        notices(&stream.notices());
        if stream.was_cut_short() {
            notices(&[format!(
                "only the first {PREVIEW_ROWS} rows are shown; use --output or --format for all of them"
            )]);
        }
        Ok(())
    }
}

fn for_output(cases: Cases, output: Option<&Name>) -> Cases {
    match output {
        Some(output) => cases.for_output(output.clone()),
        None => cases,
    }
}
