//! Makes glibc's allocator use freed memory again, and give large blocks back to the system.

#![allow(unsafe_code)]

use std::ffi::c_int;

/// The numbers of these options in `malloc.h`.
const M_TRIM_THRESHOLD: c_int = -1;
const M_MMAP_THRESHOLD: c_int = -3;
const M_ARENA_MAX: c_int = -8;

const MIB: c_int = 1 << 20;

unsafe extern "C" {
    fn mallopt(option: c_int, value: c_int) -> c_int;
}

/// Call this before any other thread exists.
pub fn configure() {
    // SAFETY: `mallopt` takes two numbers, and no other thread is allocating.
    unsafe {
        // The steps of a pass run on different threads. By default each thread has a heap of its
        // own, up to eight for each of the node's cores, and the peaks of those heaps add up.
        mallopt(M_ARENA_MAX, 1);
        // By default these two limits rise with the largest block that was ever freed. After one
        // large file, the process would keep up to 64 MiB that it does not use.
        mallopt(M_MMAP_THRESHOLD, MIB);
        mallopt(M_TRIM_THRESHOLD, 2 * MIB);
    }
}
