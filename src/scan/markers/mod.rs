//! Markers: comments that tell tagpin about the image on their line.
//!
//! There are tagpin's own, such as `# tagpin: pause`, and Flux's `# {"$imagepolicy": "ns:name"}`. A
//! marker adds to the finding on its line, or makes one where no format has found any.
//!
//! 1. `comment` finds the marked lines, and `directives` reads what each marker says.
//!    `lookalike` recognises the comments that are meant as markers, but are none.
//! 2. `placement` decides which line, and so which findings, a marker means.
//! 3. `apply` changes those findings or makes new ones. It takes a marked value from `flux` if the
//!    marker is Flux's, and from `line` if the file's language is one that tagpin does not parse.
//! 4. `blocks` pauses the images around a `pause` or an `ignore` that marks none.
//!
//! `pause` has what a pause marker says, and the edits that add or remove one.

mod apply;
mod blocks;
mod comment;
mod directives;
mod flux;
mod line;
mod lookalike;
pub mod pause;
mod placement;

use memchr::memmem;

use super::findings::Findings;
use super::source::Source;
use super::{is_utf16, paths};
use comment::FLUX_KEYWORD;
pub use comment::TAGPIN_KEYWORD;
pub use directives::{resembles_directive, word_spans};
pub use pause::Pause;
use placement::{FindingIndex, Placement};

/// The extensions of files in which no marker is looked for. Markdown shows markers as examples.
/// The rest are never text, and are not even opened.
const UNREAD_EXTENSIONS: &str = "markdown md mdx \
    7z a apk avi avif bin bmp bz2 class db deb dll dmg doc docx dylib eot exe flac gif gz heic \
    ico icns iso jar jpeg jpg mkv mov mp3 mp4 o ogg otf parquet pdf png ppt pptx psd pyc rar rpm \
    so sqlite tar tgz tif tiff ttf war wasm wav webm webp whl woff woff2 xls xlsx xz zip zst";

/// What all the markers beside a site say. The survey reads it to choose the site's policies.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Marker {
    /// True for `tagpin: track`.
    pub track: bool,
    /// True for `tagpin: ignore`.
    pub ignore: bool,
    /// What `tagpin: pause` says.
    pub pause: Option<Pause>,
    /// The name in each `tagpin: policy=NAME`.
    pub policies: Vec<String>,
    /// The `namespace:name` of the ImagePolicy in a Flux marker.
    pub flux: Option<String>,
    /// The name in `tagpin: image=NAME`, which says what image a bare tag belongs to.
    pub image: Option<String>,
    /// Why one of the markers is not understood. The site is then skipped, and fails `check`.
    pub mistake: Option<String>,
}

impl Marker {
    /// Whether the marker tells tagpin to look after its line. Every marker does, except a pause
    /// that ends by itself: after that, the site is what it was before.
    pub fn claims_the_site(&self) -> bool {
        let ends_by_itself = self.pause.as_ref().is_some_and(|one| one.until.is_some());
        let without_pause = Self {
            pause: None,
            ..self.clone()
        };
        !ends_by_itself || without_pause != Self::default()
    }

    /// Whether the marker asks for the policy of this name.
    pub fn names(&self, policy: &str) -> bool {
        let mut names = self.policies.iter().chain(&self.flux);
        names.any(|name| name == policy)
    }
}

/// Whether markers are looked for in a file at this path.
pub fn wants(path: &str) -> bool {
    !paths::has_any_extension(path, UNREAD_EXTENSIONS)
}

/// A quick test on bytes that are not decoded yet. It cannot see into UTF-16, so that passes.
pub fn might_be_in(bytes: &[u8]) -> bool {
    let has = |keyword: &str| memmem::find(bytes, keyword.as_bytes()).is_some();
    is_utf16(bytes) || has(TAGPIN_KEYWORD) || has(FLUX_KEYWORD) || lookalike::mentions_name(bytes)
}

/// Applies the file's markers to its findings, which must have been merged. The markers are read
/// from `text`, which has the offsets of the source.
pub fn read(source: &Source, text: &str, findings: &mut Findings) {
    if !wants(source.path) || !might_be_in(text.as_bytes()) {
        return;
    }
    let index = FindingIndex::new(&findings.all);
    let mut comments = Vec::new();
    let mut guards = Vec::new();
    for comment in placement::join_with_marked_lines(comment::find_all(text)) {
        guards.extend(blocks::Guard::of(&comment));
        match placement::place(comment, &index, &findings.all) {
            Placement::OnLine(comment) => comments.push(comment),
            Placement::Stray(finding) => findings.all.push(finding),
        }
    }
    if !comments.is_empty() && paths::is_yaml(source.path) {
        // Have the file parsed, because only the parse shows whether SOPS has signed it.
        source.documents();
    }
    apply::all(source, &comments, index, &mut findings.all);
    if paths::is_yaml(source.path) {
        blocks::pause_blocks(text, guards, &mut findings.all);
    }
}
