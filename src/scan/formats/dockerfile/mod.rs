//! What a Dockerfile builds from: `FROM`, `COPY --from`, `# syntax=`, and an `ARG` that is a whole `FROM` image.

mod tokens;

use std::collections::{HashMap, HashSet};

use tokens::Word;

use super::Reader;
use crate::config::Format;
use crate::scan::findings::{Finding, Findings};
use crate::scan::source::{self, Source};
use crate::scan::value;

pub const READER: Reader = Reader { wants, read };

/// Files that are only about Dockerfiles. One for a language, such as `Dockerfile.go`, is told by its capital.
const OTHER_FILES: &str = "dockerignore html json markdown md mdx png rst svg yaml yml";
const PROGRAMS: &str = "c cs go java js lua py rb rs sh ts vim";

fn wants(path: &str) -> bool {
    let name = source::file_name(path);
    let starts = |start: &str| {
        name.get(..start.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(start))
    };
    let is_program =
        || name.starts_with(char::is_lowercase) && source::has_any_extension(name, PROGRAMS);
    source::has_any_extension(name, "dockerfile containerfile")
        || ((starts("Dockerfile") || starts("Containerfile"))
            && !source::has_any_extension(name, OTHER_FILES)
            && !is_program())
}

#[derive(Default)]
struct Build<'a> {
    /// The defaults of the arguments before the first stage, which are those that `FROM` sees.
    arguments: HashMap<String, Word<'a>>,
    /// The arguments that are a whole image, each with the `FROM` word that uses it.
    images: Vec<(String, usize)>,
    /// The arguments that are a part of an image's name, to which a digest cannot be added.
    parts: HashSet<String>,
    stages: HashSet<String>,
    has_stage: bool,
    copied: Vec<Word<'a>>,
}

fn read(source: &Source, findings: &mut Findings) {
    let file = tokens::tokenise(source.text);
    file.syntax
        .iter()
        .for_each(|word| findings.add(finding(word)));
    let mut build = Build::default();
    for words in &file.instructions {
        let is_trigger = words
            .first()
            .is_some_and(|word| word.text.eq_ignore_ascii_case("ONBUILD"));
        let Some([keyword, rest @ ..]) = words.get(usize::from(is_trigger)..) else {
            continue;
        };
        let (flags, rest) = rest.split_at(
            rest.iter()
                .take_while(|word| word.text.starts_with("--"))
                .count(),
        );
        match &*keyword.text.to_ascii_uppercase() {
            "ARG" if !build.has_stage => rest.iter().for_each(|word| build.argument(word)),
            "FROM" => build.from(keyword, rest, findings),
            "COPY" => {
                let from = flags.iter().filter(|flag| flag.text.starts_with("--from="));
                build
                    .copied
                    .extend(from.map(|flag| flag.after("--from=".len())));
            }
            _ => {}
        }
    }
    for word in build
        .copied
        .iter()
        .filter(|word| build.is_image(word) && word.text.parse::<u32>().is_err())
    {
        findings.add(finding(word));
    }
    for (name, used_at) in &build.images {
        let Some(default) = build.arguments.get(name) else {
            continue;
        };
        let mut finding = finding(default);
        if build.parts.contains(name) {
            finding.skip(&format!(
                "{name} is also a part of another image's name; give each an ARG of its own"
            ));
        }
        finding.also.push(*used_at);
        findings.add(finding);
    }
}

impl<'a> Build<'a> {
    fn argument(&mut self, word: &Word<'a>) {
        if let Some((name, default)) = word.text.split_once('=') {
            self.parts.extend(variables(default));
            self.arguments
                .insert(name.into(), word.after(name.len() + 1));
        }
    }

    fn from(&mut self, keyword: &Word, words: &[Word], findings: &mut Findings) {
        self.has_stage = true;
        // Docker has no comments after an instruction, but a marker may stand there.
        let words: Vec<&Word> = words
            .iter()
            .take_while(|word| !word.text.starts_with('#'))
            .collect();
        let (image, stage) = match words.as_slice() {
            [image @ .., keyword, stage] if keyword.text.eq_ignore_ascii_case("AS") => {
                (image, Some(stage))
            }
            image => (image, None),
        };
        let text = image
            .iter()
            .map(|word| &*word.text)
            .collect::<Vec<_>>()
            .join(" ");
        match image {
            [word] => self.base(keyword, &word.after(0), findings),
            [first, ..] if value::is_templated(value::clipped(&text)) => {
                findings.add(Finding::new(
                    Format::Dockerfile,
                    first.offset,
                    value::skipped(&text, value::TEMPLATED),
                ));
            }
            _ => {}
        }
        self.stages
            .extend(stage.map(|stage| stage.text.to_lowercase()));
    }

    fn base(&mut self, keyword: &Word, word: &Word, findings: &mut Findings) {
        let name = word.text.strip_prefix('$').map(|it| {
            it.strip_prefix('{')
                .and_then(|it| it.strip_suffix('}'))
                .unwrap_or(it)
        });
        match name.and_then(|name| self.arguments.get_key_value(name)) {
            Some((name, default)) if !default.text.is_empty() => {
                self.images
                    .extend(self.is_image(default).then(|| (name.clone(), word.offset)));
            }
            _ if self.is_image(word) => {
                self.parts.extend(variables(&word.text));
                let mut finding = finding(word);
                finding.also.push(keyword.offset);
                findings.add(finding);
            }
            _ => {}
        }
    }

    fn is_image(&self, word: &Word) -> bool {
        let text = value::clipped(&word.text);
        text != "scratch" && !self.stages.contains(&text.to_lowercase())
    }
}

fn finding(word: &Word) -> Finding {
    let mut finding = value::reference_in_text(Format::Dockerfile, word.offset, &word.text);
    if !word.is_whole() || word.text.trim().len() < word.text.len() {
        finding.skip(value::ESCAPED);
    }
    finding.also.extend(&word.resumes);
    finding
}

/// The names after each `$`.
fn variables(text: &str) -> impl Iterator<Item = String> {
    let is_name = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    text.split('$').skip(1).map(move |rest| {
        rest.trim_start_matches('{')
            .chars()
            .take_while(is_name)
            .collect()
    })
}
