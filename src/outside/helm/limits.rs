//! How much time, memory and disk a chart or a kustomization may take.

use std::fs;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

pub const MIB: usize = 1 << 20;

/// The memory that one program may take. `deploy` sets the Pod's limit to cover it.
const PROGRAM_MEMORY_BYTES: usize = 384 * MIB;
/// The share of a container's memory that is left for tagpin itself.
const OWN_MEMORY_BYTES: usize = 256 * MIB;
const MAX_PROGRAMS: usize = 4;
/// Where a container sees its own memory limit, under cgroups v2 and v1.
const MEMORY_LIMIT_FILES: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

/// The limits of one [`Helm`](super::Helm). Only tests use other values than the defaults.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How long one program may run.
    pub deadline: Duration,
    pub memory_bytes: usize,
    pub output_bytes: usize,
    pub programs_at_once: usize,
    /// The size of a repository's index, once it is decompressed.
    pub index_bytes: usize,
    pub packed_bytes: usize,
    /// The size of a chart's files, those in the archives of its subcharts included.
    pub unpacked_bytes: usize,
    pub file_count: usize,
    pub cache_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            deadline: Duration::from_secs(30),
            memory_bytes: PROGRAM_MEMORY_BYTES,
            output_bytes: 32 * MIB,
            programs_at_once: programs_at_once(cores, container_memory_bytes()),
            index_bytes: 128 * MIB,
            packed_bytes: 20 * MIB,
            unpacked_bytes: 100 * MIB,
            file_count: 20_000,
            cache_bytes: 256 * MIB,
        }
    }
}

/// One program for each core, as far as the memory covers them, and at least one.
fn programs_at_once(cores: usize, memory_bytes: Option<usize>) -> usize {
    let memory_bytes = memory_bytes.unwrap_or(usize::MAX);
    let covered = memory_bytes.saturating_sub(OWN_MEMORY_BYTES) / PROGRAM_MEMORY_BYTES;
    cores.min(covered).clamp(1, MAX_PROGRAMS)
}

/// `None` outside a container, or if it has no limit.
fn container_memory_bytes() -> Option<usize> {
    let read = |path: &&str| fs::read_to_string(path).ok()?.trim().parse().ok();
    MEMORY_LIMIT_FILES.iter().find_map(read)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_programs_run_than_the_cores_and_the_memory_cover() {
        for (cores, memory_mib, expected) in [
            (2, None, 2),
            (64, None, 4),
            (64, Some(1024), 2),
            (1, Some(1024), 1),
            (8, Some(128), 1),
            (8, Some(2048), 4),
        ] {
            let memory_bytes = memory_mib.map(|mib| mib * MIB);
            assert_eq!(programs_at_once(cores, memory_bytes), expected);
        }
    }
}
