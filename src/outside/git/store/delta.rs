//! Describes one version of an object by another, in the delta format of gitformat-pack(5).
//!
//! tagpin's edits replace a few bytes and seldom move the rest. So nothing is searched for: a block
//! is copied if the base has it at the same distance from its start, or from its end.

use std::ops::Range;

const BLOCK_BYTES: usize = 32;
const LONGEST_INSERTION: usize = 0x7f;
/// The format allows more, but git itself writes no longer copy.
const LONGEST_COPY: usize = 0xffff;
/// The instruction to copy. Four bytes of an offset follow it, and then two of a length.
const COPY: u8 = 0b1011_1111;

/// The delta that makes `target` of `base`. Both must be smaller than 4 GiB.
pub fn between(base: &[u8], target: &[u8]) -> Vec<u8> {
    let mut delta = Vec::new();
    add_size(&mut delta, base.len());
    add_size(&mut delta, target.len());

    let from_the_end = target.rchunks_exact(BLOCK_BYTES);
    let pairs = from_the_end.zip(base.rchunks_exact(BLOCK_BYTES));
    let shared_end = pairs.take_while(|(one, other)| one == other).count() * BLOCK_BYTES;
    let front = &target[..target.len() - shared_end];

    // Everything before `done` is in the delta, and from there to each block the two agree.
    let mut done = 0;
    for (position, block) in front.chunks(BLOCK_BYTES).enumerate() {
        let start = position * BLOCK_BYTES;
        let end = start + block.len();
        if base.get(start..end) != Some(block) {
            add_copy(&mut delta, done..start);
            add_insertion(&mut delta, block);
            done = end;
        }
    }
    add_copy(&mut delta, done..front.len());
    add_copy(&mut delta, base.len() - shared_end..base.len());
    delta
}

/// Each byte has seven bits of the size, the lowest first.
fn add_size(delta: &mut Vec<u8>, mut size: usize) {
    const MORE_BYTES_FOLLOW: u8 = 0x80;
    while size > 0x7f {
        delta.push((size & 0x7f) as u8 | MORE_BYTES_FOLLOW);
        size >>= 7;
    }
    delta.push(size as u8);
}

fn add_copy(delta: &mut Vec<u8>, span: Range<usize>) {
    for start in span.clone().step_by(LONGEST_COPY) {
        let length = LONGEST_COPY.min(span.end - start);
        delta.push(COPY);
        delta.extend((start as u32).to_le_bytes());
        delta.extend((length as u16).to_le_bytes());
    }
}

fn add_insertion(delta: &mut Vec<u8>, bytes: &[u8]) {
    for part in bytes.chunks(LONGEST_INSERTION) {
        delta.push(part.len() as u8);
        delta.extend_from_slice(part);
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use git2::{ObjectType, Repository};
    use proptest::prelude::*;

    use super::super::pack::PackWriter;
    use super::super::pending::id_of;
    use super::*;

    /// Whether libgit2, given `base` and the delta in a pack, finds `target` there.
    fn is_understood(base: &[u8], target: &[u8]) -> bool {
        let mut writer = PackWriter::new(Compression::fast());
        writer.add(ObjectType::Blob, base).unwrap();
        let base_id = id_of(ObjectType::Blob, base);
        writer.add_delta(base_id, &between(base, target)).unwrap();

        let folder = tempfile::tempdir().unwrap();
        let repository = Repository::init_bare(folder.path()).unwrap();
        let odb = repository.odb().unwrap();
        let mut indexer = odb.packwriter().unwrap();
        std::io::Write::write_all(&mut indexer, &writer.finish()).unwrap();
        indexer.commit().unwrap();
        odb.exists(id_of(ObjectType::Blob, target))
    }

    #[test]
    fn an_edit_of_a_large_file_is_small_whether_or_not_it_moves_the_rest() {
        let base: String = (0..50_000).map(|line| format!("{line}\n")).collect();
        for new_line in ["\n54321\n", "\n1\n", "\nmuch longer than before\n"] {
            let target = base.replace("\n25000\n", new_line);
            assert!(between(base.as_bytes(), target.as_bytes()).len() < 150);
            assert!(is_understood(base.as_bytes(), target.as_bytes()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn any_edit_is_understood(
            start in "[ab]{0,150}", old in "[ab]{0,70}", new in "c[ab]{0,70}", end in "[ab]{1,150}",
        ) {
            let base = format!("{start}{old}{end}");
            let target = format!("{start}{new}{end}");
            prop_assert!(is_understood(base.as_bytes(), target.as_bytes()));
            prop_assert!(is_understood(target.as_bytes(), base.as_bytes()));
        }
    }
}
