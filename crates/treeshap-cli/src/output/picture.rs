//! Where a plot goes: an SVG or a PNG file, or SVG on the standard output.

use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_explain::{Destination, Plot};

use super::{destination, write_document};
use crate::usage;

/// For a command that can draw its result instead of listing it.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct PictureArgs {
    /// Draw the result into this .svg or .png file, instead of listing it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "format"])]
    plot: Option<PathBuf>,
    /// A title above the plot
    #[arg(long, value_name = "TEXT", requires = "plot")]
    title: Option<String>,
}

impl PictureArgs {
    pub fn picture(&self, inputs: &[&Path]) -> Result<Option<Picture>> {
        let picture = |path| Picture::new(Some(path), self.title.as_deref(), inputs);
        self.plot.as_deref().map(picture).transpose()
    }
}

pub struct Picture {
    destination: Destination,
    title: String,
}

impl Picture {
    /// Checks the file's name. Nothing is created yet.
    pub fn new(path: Option<&Path>, title: Option<&str>, inputs: &[&Path]) -> Result<Self> {
        let destination = destination(path, inputs)?;
        if !matches!(destination.extension().as_deref(), None | Some("svg" | "png")) {
            return Err(usage("the output must end in .svg or .png"));
        }
        Ok(Self { destination, title: title.unwrap_or_default().into() })
    }

    pub fn write(&self, plot: Plot) -> Result<()> {
        let plot = plot.titled(&self.title);
        let is_png = self.destination.extension().as_deref() == Some("png");
        let bytes = if is_png { plot.to_png()? } else { plot.svg().into() };
        write_document(&self.destination, &bytes)
    }
}
