//! The standard output, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::write::GzEncoder;
use tempfile::TempPath;

/// More rows than this would only scroll past on a terminal.
const PREVIEW_ROWS: usize = 50;

#[derive(Debug)]
pub struct Destination {
    path: Option<PathBuf>,
    preview: bool,
}

impl Destination {
    pub fn new(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-"));
        if inputs.iter().filter(|&&input| input == Path::new("-")).count() > 1 {
            return Err(crate::usage("only one file can come from the standard input"));
        }
        let resolve = |path: &Path| {
            fs::canonicalize(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })
                .ok()
        };
        if let Some(target) = path.and_then(resolve).filter(|target| target.is_file())
            && inputs.iter().any(|input| resolve(input).as_ref() == Some(&target))
        {
            bail!("the output {} is also an input, and would replace it", target.display());
        }
        if path.is_some() {
            console::set_colors_enabled(false);
        }
        Ok(Self { path: path.map(Into::into), preview: false })
    }

    pub fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    pub fn limit_to_preview(&mut self) {
        self.preview = true;
    }

    /// How many rows to stop after, if the user asked for no format and is watching.
    pub fn preview_rows(&self) -> Option<usize> {
        self.preview.then_some(PREVIEW_ROWS)
    }

    fn is_gzip(&self) -> bool {
        self.path
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    }

    /// The file's extension, before any `.gz`, in lower case; empty if it has none.
    pub fn extension(&self) -> Option<String> {
        let path = self.path.as_ref()?;
        let path = if self.is_gzip() { path.with_extension("") } else { path.clone() };
        Some(path.extension().unwrap_or_default().to_string_lossy().to_lowercase())
    }

    pub fn open(&self) -> Result<Writer> {
        let Some(path) = &self.path else {
            return Ok(Writer::new(
                Stream::Stdout(io::stdout()),
                None,
                "the standard output".into(),
            ));
        };
        let name = path.display().to_string();
        let (file, pending) = open_file(path).with_context(|| format!("cannot write {name}"))?;
        let stream = if self.is_gzip() {
            Stream::Gzip(Box::new(GzEncoder::new(file, flate2::Compression::fast())))
        } else {
            Stream::File(file)
        };
        Ok(Writer::new(stream, pending, name))
    }

    /// Writes a whole document.
    pub fn write_all(&self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.open()?;
        writer.write_all(bytes)?;
        writer.commit()
    }
}

/// A file beside `path` that will be renamed to it, unless `path` is a device or a pipe.
fn open_file(path: &Path) -> Result<(File, Option<(TempPath, PathBuf)>)> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|about| !about.is_file()) {
        return Ok((File::create(path)?, None));
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    // Unlike a plain temporary file, this one gets the permissions that the user's mask gives.
    let create = |path: &Path| File::create_new(path);
    let folder = target.parent().context("it is not a file name")?;
    let (file, temporary) =
        tempfile::Builder::new().prefix(".treeshap-").make_in(folder, create)?.into_parts();
    existing.map_or(Ok(()), |about| file.set_permissions(about.permissions()))?;
    let leftover = temporary.to_path_buf();
    ctrlc::set_handler(move || {
        _ = fs::remove_file(&leftover);
        std::process::exit(130);
    })?;
    Ok((file, Some((temporary, target))))
}

enum Stream {
    Stdout(io::Stdout),
    File(File),
    Gzip(Box<GzEncoder<File>>),
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout(stdout) => stdout.write(bytes),
            Self::File(file) => file.write(bytes),
            Self::Gzip(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Self::Stdout(stdout) = self { stdout.flush() } else { Ok(()) }
    }
}

/// Dropping it without [`Writer::commit`] leaves no file.
pub struct Writer {
    stream: BufWriter<Stream>,
    pending: Option<(TempPath, PathBuf)>,
    name: String,
}

impl Writer {
    fn new(stream: Stream, pending: Option<(TempPath, PathBuf)>, name: String) -> Self {
        Self { stream: BufWriter::with_capacity(1 << 17, stream), pending, name }
    }

    pub fn commit(self) -> Result<()> {
        let Self { stream, pending, name } = self;
        let commit = || {
            let file = match stream.into_inner().map_err(io::IntoInnerError::into_error)? {
                Stream::Stdout(mut stdout) => return stdout.flush(),
                Stream::File(file) => file,
                Stream::Gzip(encoder) => encoder.finish()?,
            };
            let Some((temporary, target)) = pending else { return Ok(()) };
            file.sync_data()?;
            Ok(temporary.persist(target)?)
        };
        commit().with_context(|| format!("cannot write {name}"))
    }
}

impl Write for Writer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
