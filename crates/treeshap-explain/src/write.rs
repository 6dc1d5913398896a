//! The one writer: the standard output, or a file that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::TempPath;

use crate::{Error, Result};

/// More links in a row than this are a loop.
const MOST_LINKS: usize = 40;

/// Where something is to be written. Nothing is created until it is opened.
#[derive(Debug, Clone)]
pub struct Destination {
    /// None for the standard output.
    path: Option<PathBuf>,
}

impl Destination {
    /// Fails if the file is one of `inputs`. No path, or `-`, is the standard output.
    pub fn new(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-"));
        let resolve = |path: &Path| {
            fs::canonicalize(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })
                .ok()
        };
        if let Some(target) = path.and_then(resolve).filter(|target| target.is_file())
            && inputs.iter().any(|input| resolve(input).as_ref() == Some(&target))
        {
            let cause =
                format!("the output {} is also an input, and would replace it", target.display());
            return Err(Error::choice(cause));
        }
        Ok(Self { path: path.map(Into::into) })
    }

    /// The file, unless it is the standard output.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn is_gzip(&self) -> bool {
        self.path().and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case("gz"))
    }

    /// The file's extension, before any `.gz`, in lower case; empty if it has none.
    pub fn extension(&self) -> Option<String> {
        let path = self.path()?;
        let path = if self.is_gzip() { path.with_extension("") } else { path.into() };
        Some(path.extension().unwrap_or_default().to_string_lossy().to_lowercase())
    }

    /// Opens it. A name that ends in `.gz` is gzipped.
    pub fn open(&self) -> Result<Writer> {
        let name =
            self.path().map_or("the standard output".into(), |path| path.display().to_string());
        let (target, draft) = match self.path() {
            Some(path) => open_path(path).map_err(|error| cannot_write(&name, &error))?,
            None => (Target::Stdout(io::stdout()), None),
        };
        let stream = if self.is_gzip() {
            Stream::Gzip(Box::new(GzEncoder::new(target, flate2::Compression::fast())))
        } else {
            Stream::Plain(target)
        };
        Ok(Writer { stream: BufWriter::with_capacity(1 << 17, stream), draft, name })
    }

    /// Writes a whole document.
    pub fn write_all(&self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.open()?;
        writer.write_all(bytes)?;
        writer.commit()
    }
}

fn cannot_write(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}

/// A file beside its target, which is renamed to it once it is whole.
struct Draft {
    path: TempPath,
    target: PathBuf,
}

fn open_path(path: &Path) -> io::Result<(Target, Option<Draft>)> {
    let target = follow_links(path)?;
    // A descriptor is a file that the shell has opened, perhaps to append to.
    match descriptor(&target) {
        Some("1") => return Ok((Target::Stdout(io::stdout()), None)),
        Some(_) => return Ok((Target::File(OpenOptions::new().append(true).open(&target)?), None)),
        None => {}
    }
    let existing = fs::metadata(&target).ok();
    if existing.as_ref().is_some_and(|about| !about.is_file()) {
        return Ok((Target::File(File::create(&target)?), None));
    }
    let folder = target.parent().ok_or_else(|| io::Error::other("it is not a file name"))?;
    let create = |path: &Path| create_like(path, existing.as_ref());
    let (file, path) =
        tempfile::Builder::new().prefix(".treeshap-").make_in(folder, create)?.into_parts();
    Ok((Target::File(file), Some(Draft { path, target })))
}

/// The file that a path leads to, which need not exist, or the first descriptor on the way.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(next) if descriptor(&path).is_none() => path = path.with_file_name("").join(next),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("it leads through too many links"))
}

/// The number in a path such as `/dev/fd/1` or `/proc/self/fd/1`.
fn descriptor(path: &Path) -> Option<&str> {
    let is_listed = path.starts_with("/dev") || path.starts_with("/proc");
    if is_listed && path.parent()?.ends_with("fd") { path.file_name()?.to_str() } else { None }
}

/// A new file with the owner and permissions of the one that it will replace, or else with those
/// that the user's mask gives. It is never open to more people than that, even for a moment.
fn create_like(path: &Path, existing: Option<&fs::Metadata>) -> io::Result<File> {
    let Some(existing) = existing else { return File::create_new(path) };
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.open(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only some users may give a file away, and the others still get their output.
        _ = fchown(&file, Some(existing.uid()), Some(existing.gid()))
            .or_else(|_| fchown(&file, None, Some(existing.gid())));
    }
    file.set_permissions(existing.permissions())?;
    Ok(file)
}

enum Target {
    Stdout(io::Stdout),
    File(File),
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout(stdout) => stdout.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Self::Stdout(stdout) = self { stdout.flush() } else { Ok(()) }
    }
}

enum Stream {
    Plain(Target),
    Gzip(Box<GzEncoder<Target>>),
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(target) => target.write(bytes),
            Self::Gzip(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Self::Plain(target) = self { target.flush() } else { Ok(()) }
    }
}

/// An open [`Destination`]. Dropping it without [`Writer::commit`] leaves no file.
pub struct Writer {
    stream: BufWriter<Stream>,
    draft: Option<Draft>,
    name: String,
}

impl Writer {
    /// The unfinished file, which a program should remove if it is ended by a signal.
    pub fn draft_path(&self) -> Option<&Path> {
        self.draft.as_ref().map(|draft| &*draft.path)
    }

    /// Writes out all that is held back, and puts the file in its place.
    pub fn commit(self) -> Result<()> {
        let Self { stream, draft, name } = self;
        let commit = || {
            let mut target = match stream.into_inner().map_err(io::IntoInnerError::into_error)? {
                Stream::Plain(target) => target,
                Stream::Gzip(encoder) => encoder.finish()?,
            };
            match (&mut target, draft) {
                (Target::File(file), Some(draft)) => {
                    file.sync_data()?;
                    Ok(draft.path.persist(draft.target)?)
                }
                _ => target.flush(),
            }
        };
        Ok(commit().map_err(|error| cannot_write(&name, &error))?)
    }
}

impl Write for Writer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).map_err(|error| cannot_write(&self.name, &error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
