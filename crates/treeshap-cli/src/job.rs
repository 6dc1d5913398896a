//! An explainer and its rows. Reading, computing and writing overlap, in order and in constant memory.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use anyhow::Result;
use treeshap_explain::{Cases, Explainer, Legend, Monitor, Name, Records, Scope, Stream};

use crate::output::Sink;
use crate::progress::Progress;
use crate::terminal::notices;

/// More rows than this would only scroll past on a terminal.
const PREVIEW_ROWS: usize = 50;

/// Whether a run shows its progress.
#[derive(PartialEq)]
enum Bar {
    Shown,
    Hidden,
}

pub struct Job {
    pub explainer: Explainer,
    pub stream: Stream,
    /// The one output to report.
    pub output: Option<Name>,
}

/// A job's rows, apart from its explainer.
pub struct JobRows {
    stream: Stream,
    output: Option<Name>,
}

impl Job {
    /// What the results for the rows will be about.
    pub fn legend(&self) -> Arc<Legend> {
        self.explainer.legend_for_stream(&self.stream)
    }

    pub fn into_parts(self) -> (Explainer, JobRows) {
        (self.explainer, JobRows { stream: self.stream, output: self.output })
    }
}

impl JobRows {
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
        let progress = if sink.is_terminal() { Bar::Hidden } else { Bar::Shown };
        let mut has_given_notices = false;
        rows.run(progress, find, |finding| {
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

    /// As [`Self::write`] for a finding that may keep only the adverse rows, which `describe` spells
    /// one by one. A table for people says so if there are none.
    pub fn write_adverse<T: Records + Send>(
        self,
        sink: &mut Sink,
        mut find: impl FnMut(&Cases) -> Result<T>,
        scope_of: fn(&T) -> &Scope,
        mut heading: impl FnMut(&Legend) -> String + Send,
        describe: fn(&T, usize, usize) -> String,
    ) -> Result<()> {
        let mut n_read = 0;
        let mut n_kept = 0;
        let find_and_count = |cases: &Cases| {
            let finding = find(cases)?;
            n_read += cases.n_rows();
            n_kept += scope_of(&finding).cases.n_rows();
            Ok(finding)
        };
        self.write(sink, find_and_count, |finding| {
            let scope = scope_of(finding);
            let mut page = heading(&scope.legend);
            page.extend(scope.places().map(|(row, output)| describe(finding, row, output)));
            page
        })?;
        if n_kept > 0 {
            return Ok(());
        }
        sink.say(|| match n_read {
            0 => "there are no rows\n\n".into(),
            1 => "the row is not on the adverse side of the cutoff\n\n".into(),
            _ => format!("none of the {n_read} rows is on the adverse side of the cutoff\n\n"),
        })
    }

    /// Passes each chunk to `take`.
    pub fn for_each(self, take: impl FnMut(&Cases) -> Result<()>) -> Result<()> {
        self.run(Bar::Shown, take, Ok)
    }

    /// The first row that a user means by `name`, or else the first of all.
    pub fn find(mut self, name: Option<&str>) -> Result<Cases> {
        let mut latest = None;
        while let Some(chunk) = self.stream.next().transpose()? {
            let row = match name {
                Some(name) => chunk.find_row(name),
                None if chunk.n_rows() > 0 => Some(0),
                None => None,
            };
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
        bar: Bar,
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
        let progress = Progress::new(bar == Bar::Shown);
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
