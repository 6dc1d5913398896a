//! Pixels, for places that take no SVG.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{FontdbResolver, Options, Resolvers, Tree, fontdb};

use crate::{Error, Plot, Result};

const PIXELS_PER_UNIT: f32 = 2.0;
/// Each shape is held as a path while the picture is drawn.
const MOST_SVG_BYTES: usize = 16 << 20;

impl Plot {
    /// The picture at twice its nominal size, set in the system's fonts.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        if self.svg().len() > MOST_SVG_BYTES {
            let found = self.svg().len();
            return Err(Error::TooLarge { what: "bytes to draw", found, limit: MOST_SVG_BYTES });
        }
        let fail = |cause: &dyn std::fmt::Display| Error::Png(cause.to_string());
        let mut fonts = fontdb::Database::new();
        fonts.load_system_fonts();
        let any = fonts.faces().find_map(|face| Some(face.families.first()?.0.clone()));
        fonts.set_sans_serif_family(
            any.ok_or_else(|| fail(&"this system has no fonts; write SVG instead"))?,
        );
        let resolvers =
            Resolvers { font: &FontdbResolver::new(move || fonts), ..Resolvers::default() };
        let tree = Tree::from_str(self.svg(), &Options::default(), &resolvers)
            .map_err(|error| fail(&error))?;
        let size = tree.size().to_int_size().scale_by(PIXELS_PER_UNIT);
        let mut pixels = size
            .and_then(|size| Pixmap::new(size.width(), size.height()))
            .ok_or_else(|| fail(&"it is too large"))?;
        resvg::render(
            &tree,
            Transform::from_scale(PIXELS_PER_UNIT, PIXELS_PER_UNIT),
            &mut pixels.as_mut(),
        );
        pixels.encode_png().map_err(|error| fail(&error))
    }
}
