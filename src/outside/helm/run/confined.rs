//! Starts a process with no environment, no input, limited memory and, where the kernel allows it,
//! no network. It kills the process with all that this has started.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, future, io};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use crate::outside::helm::limits::{Limits, MIB};

/// If tagpin itself is killed, nobody enforces the deadline. The process then ends once it has
/// used this many times the deadline in CPU time.
const CPU_TIME_FACTOR: u64 = 8;
/// A build that links the C library maps a stack of this size for each thread, and all of it counts
/// as data. With the usual 8 MiB, the threads of a machine with many cores would use up the limit.
const STACK_BYTES: usize = MIB;
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// A running program, in a process group of its own. Dropping it kills the group.
pub struct Process(Child);

impl Process {
    pub fn start(
        program: &OsStr,
        arguments: &[String],
        folder: &Path,
        limits: Limits,
    ) -> io::Result<Self> {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        // SAFETY: the closure runs between `fork` and `exec`. It only makes system calls, and
        // neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || confine_this_process(limits));
        }
        command.spawn().map(Self)
    }

    pub fn pipes(&mut self) -> io::Result<(ChildStdout, ChildStderr)> {
        let pipes = self.0.stdout.take().zip(self.0.stderr.take());
        pipes.ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Ends once the process has mapped more than `limit` bytes of data.
    ///
    /// `RLIMIT_DATA` lets one allocation of any size through, because Go maps its heap over address
    /// space that it has reserved before, which Linux does not count as growth.
    pub fn exceeds_memory(&self, limit: usize) -> impl Future<Output = ()> + use<> {
        let id = self.0.id();
        async move {
            while let Some(bytes) = id.and_then(data_bytes) {
                if bytes > limit {
                    return;
                }
                tokio::time::sleep(MEMORY_CHECK_INTERVAL).await;
            }
            future::pending().await
        }
    }

    /// Kills the process if it is still running, and waits until its memory is free.
    pub async fn stop(&mut self) {
        self.kill_group();
        let _ = self.0.wait().await;
    }

    /// Helm ignores SIGTERM while it renders, so only SIGKILL will do.
    fn kill_group(&self) {
        // A child has an id only until it is reaped, and until then no other process can have it.
        if let Some(group) = self
            .0
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}

/// `None` if the process has ended, or the system has no `/proc`.
fn data_bytes(process_id: u32) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmData:"))?;
    let kib: usize = line.split_whitespace().next()?.parse().ok()?;
    Some(kib.saturating_mul(1024))
}

fn confine_this_process(limits: Limits) -> io::Result<()> {
    lower_limit(Resource::Core, 0)?;
    let cpu_seconds = (limits.deadline.as_secs() + 1) * CPU_TIME_FACTOR;
    lower_limit(Resource::Cpu, cpu_seconds)?;
    // Elsewhere this limit does not cover the mappings in which Go keeps its heap.
    if cfg!(target_os = "linux") {
        lower_limit(Resource::Data, limits.memory_bytes as u64)?;
        lower_limit(Resource::Stack, STACK_BYTES as u64)?;
    }
    #[cfg(target_os = "linux")]
    leave_the_network();
    Ok(())
}

fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let inherited = getrlimit(resource).current.unwrap_or(u64::MAX);
    let limit = Some(limit.min(inherited));
    let both = Rlimit {
        current: limit,
        maximum: limit,
    };
    Ok(setrlimit(resource, both)?)
}

/// Enters a network namespace that has no interface up, not even loopback. Without privileges that
/// takes a user namespace too, which many container runtimes forbid. The program then runs without.
#[cfg(target_os = "linux")]
fn leave_the_network() {
    use rustix::thread::{UnshareFlags, unshare_unsafe};

    for flags in [
        UnshareFlags::NEWNET,
        UnshareFlags::NEWNET | UnshareFlags::NEWUSER,
    ] {
        // SAFETY: only unsharing the table of file descriptors is unsafe, and these flags do not.
        if unsafe { unshare_unsafe(flags) }.is_ok() {
            return;
        }
    }
}
