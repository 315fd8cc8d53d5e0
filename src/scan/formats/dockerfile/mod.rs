//! Finds the images that a Dockerfile builds from: `FROM`, `COPY --from`, `# syntax=`, and an `ARG`
//! that is a whole `FROM` image.
//!
//! `tokens` splits the file into instructions and words, and `heredoc` keeps it from reading the
//! lines of a here-document as instructions. This file follows the stages and arguments.

mod heredoc;
mod tokens;

use std::collections::{HashMap, HashSet};

use super::Reader;
use crate::config::Format;
use crate::scan::finding::Finding;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::{paths, placeholder, reference, value};
use tokens::Word;

pub const READER: Reader = Reader { wants, read };

/// A file such as `Dockerfile.md` is only about a Dockerfile.
const OTHER_EXTENSIONS: &str = "dockerignore html json markdown md mdx png rst svg yaml yml";
/// `dockerfile.go` is a program, but `Dockerfile.go` is the Dockerfile for one. The capital tells.
const PROGRAM_EXTENSIONS: &str = "c cs go java js lua py rb rs sh ts vim";

const FROM_FLAG: &str = "--from=";

fn wants(path: &str) -> bool {
    let name = paths::file_name(path);
    if paths::has_any_extension(name, "dockerfile containerfile") {
        return true;
    }
    if !starts_in_any_case(name, "Dockerfile") && !starts_in_any_case(name, "Containerfile") {
        return false;
    }
    let is_program =
        name.starts_with(char::is_lowercase) && paths::has_any_extension(name, PROGRAM_EXTENSIONS);
    !is_program && !paths::has_any_extension(name, OTHER_EXTENSIONS)
}

fn starts_in_any_case(name: &str, start: &str) -> bool {
    name.get(..start.len())
        .is_some_and(|found| found.eq_ignore_ascii_case(start))
}

fn read(source: &Source, findings: &mut Findings) {
    let file = tokens::tokenise(source.text);
    if let Some(syntax) = &file.syntax {
        findings.add(finding_for(syntax));
    }
    let mut build = Build::default();
    for words in &file.instructions {
        build.read_instruction(words, findings);
    }
    build.report_copy_sources(findings);
    build.report_image_arguments(findings);
}

/// What the instructions of a Dockerfile have said so far. A `COPY --from` or an `ARG` can be
/// judged only when all of them have been read.
#[derive(Default)]
struct Build<'a> {
    /// By name, the default of each `ARG` before the first stage. `FROM` sees only those.
    arguments: HashMap<String, Word<'a>>,
    /// Each `FROM` whose whole image is an argument.
    image_arguments: Vec<ArgumentUse>,
    /// The arguments that are only a part of some image's name, so that they cannot take a digest.
    partial_arguments: HashSet<String>,
    /// The names that `AS` has given to stages, in lower case.
    stage_names: HashSet<String>,
    has_stage: bool,
    /// The value of each `COPY --from`: an image, or the name or number of a stage.
    copy_sources: Vec<Word<'a>>,
}

/// A `FROM $NAME`.
struct ArgumentUse {
    name: String,
    offset: usize,
}

impl<'a> Build<'a> {
    fn read_instruction(&mut self, words: &[Word<'a>], findings: &mut Findings) {
        let words = match words {
            [first, rest @ ..] if first.is_keyword("ONBUILD") => rest,
            _ => words,
        };
        let [keyword, rest @ ..] = words else {
            return;
        };
        let flag_count = rest.iter().take_while(|word| word.is_flag()).count();
        let (flags, operands) = rest.split_at(flag_count);

        if keyword.is_keyword("FROM") {
            self.read_from(keyword, operands, findings);
        } else if keyword.is_keyword("ARG") && !self.has_stage {
            for declaration in operands {
                self.read_argument(declaration);
            }
        } else if keyword.is_keyword("COPY") {
            for flag in flags.iter().filter(|flag| flag.text.starts_with(FROM_FLAG)) {
                self.copy_sources.push(flag.unquoted_after(FROM_FLAG.len()));
            }
        }
    }

    /// Reads `NAME=default`.
    fn read_argument(&mut self, declaration: &Word<'a>) {
        let Some((name, default)) = declaration.text.split_once('=') else {
            return;
        };
        self.partial_arguments.extend(variables_in(default));
        let default = declaration.unquoted_after(name.len() + "=".len());
        self.arguments.insert(name.into(), default);
    }

    /// Reads the `IMAGE [AS STAGE]` after `FROM`.
    fn read_from(&mut self, keyword: &Word, operands: &[Word], findings: &mut Findings) {
        self.has_stage = true;
        // Docker has no comments after an instruction, but a marker may stand there.
        let comment_start = operands.iter().position(|word| word.text.starts_with('#'));
        let operands = &operands[..comment_start.unwrap_or(operands.len())];
        let (image, stage) = match operands {
            [image @ .., word, stage] if word.is_keyword("AS") => (image, Some(stage)),
            image => (image, None),
        };
        match image {
            [word] => self.read_base_image(keyword, &word.unquoted_after(0), findings),
            words => report_if_templated(words, findings),
        }
        if let Some(stage) = stage {
            self.stage_names.insert(stage.text.to_lowercase());
        }
    }

    fn read_base_image(&mut self, keyword: &Word, base: &Word, findings: &mut Findings) {
        if let Some(name) = as_variable(&base.text)
            && let Some(default) = self.arguments.get(name)
            && !default.text.is_empty()
        {
            if self.is_image(default) {
                self.image_arguments.push(ArgumentUse {
                    name: name.into(),
                    offset: base.offset,
                });
            }
        } else if self.is_image(base) {
            self.partial_arguments.extend(variables_in(&base.text));
            let mut finding = finding_for(base);
            finding.marker_offsets.push(keyword.offset);
            findings.add(finding);
        }
    }

    fn report_copy_sources(&self, findings: &mut Findings) {
        for source in &self.copy_sources {
            let is_stage_number = source.text.parse::<u32>().is_ok();
            if !is_stage_number && self.is_image(source) {
                findings.add(finding_for(source));
            }
        }
    }

    /// The site of `FROM $NAME` is the argument's default.
    fn report_image_arguments(&self, findings: &mut Findings) {
        for ArgumentUse { name, offset } in &self.image_arguments {
            let Some(default) = self.arguments.get(name) else {
                continue;
            };
            let mut finding = finding_for(default);
            if self.partial_arguments.contains(name) {
                finding.skip(&format!(
                    "{name} is also a part of another image's name; give each an ARG of its own"
                ));
            }
            finding.marker_offsets.push(*offset);
            findings.add(finding);
        }
    }

    /// False for `scratch`, and for the name of a stage.
    fn is_image(&self, word: &Word) -> bool {
        let text = value::clipped(&word.text);
        text != "scratch" && !self.stage_names.contains(&text.to_lowercase())
    }
}

fn finding_for(word: &Word) -> Finding {
    let mut finding = reference::in_text(Format::Dockerfile, word.offset, &word.text);
    let has_padding = word.text.trim().len() < word.text.len();
    if !word.is_in_one_piece() || has_padding {
        finding.skip(value::ESCAPED);
    }
    finding.marker_offsets.extend(&word.continuation_offsets);
    finding
}

/// Several words in place of one image are reported if they are a template, as `{{ base }}` is.
fn report_if_templated(words: &[Word], findings: &mut Findings) {
    let Some(first) = words.first() else {
        return;
    };
    let texts: Vec<&str> = words.iter().map(|word| &*word.text).collect();
    let text = texts.join(" ");
    if placeholder::is_templated(value::clipped(&text)) {
        let subject = value::skipped(&text, value::TEMPLATED);
        findings.add(Finding::new(Format::Dockerfile, first.offset, subject));
    }
}

/// The name in `$NAME` or `${NAME}`.
fn as_variable(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('$')?;
    let in_braces = rest
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    Some(in_braces.unwrap_or(rest))
}

/// The name after each `$`.
fn variables_in(text: &str) -> impl Iterator<Item = String> {
    text.split('$').skip(1).map(leading_name)
}

fn leading_name(after_dollar: &str) -> String {
    after_dollar
        .trim_start_matches('{')
        .chars()
        .take_while(|c| c.is_ascii_alphanumeric() || *c == '_')
        .collect()
}
