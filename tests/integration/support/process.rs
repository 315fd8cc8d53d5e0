//! Programs that a test starts, and waiting for them.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

/// How many lines of a program's log a failing test shows.
const LOG_LINES_SHOWN: usize = 30;

/// A running program. Dropping it kills the program, and shows the end of its log if the test is
/// failing.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts the program, with both of its output streams going to the file `log`.
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let started = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        Self {
            child: started.unwrap_or_else(|error| fail_to_start(command, &error)),
            log,
        }
    }

    /// All that the program has written so far.
    pub fn log(&self) -> String {
        let bytes = std::fs::read(&self.log).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Sends `TERM`, `HUP` or another signal.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        succeed(Command::new("sh").args(["-c", &kill]));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the program to end. Gives `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        until("the program ends", || self.has_ended());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last_lines = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("--- {}\n{}", self.log.display(), last_lines.join("\n"));
        }
    }
}

/// Runs a program that must work, and gives its standard output.
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| fail_to_start(command, &error));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn fail_to_start(command: &Command, error: &std::io::Error) -> ! {
    panic!(
        "cannot start {:?}: {error}; run the tests with tests/run, which installs it",
        command.get_program()
    )
}

/// A port for a server that cannot pick its own. It lies below the range that the kernel hands to
/// clients, and is given out once, so nothing takes it before the server starts.
pub fn free_port() -> u16 {
    const LOWEST_PORT: u16 = 10_000;
    const BLOCKS: u32 = 100;
    const PORTS_IN_BLOCK: u16 = 200;
    static GIVEN: AtomicU16 = AtomicU16::new(0);

    // The process id picks a block of ports, so that test runs on one machine seldom collide.
    let block = (std::process::id() % BLOCKS) as u16;
    let first = LOWEST_PORT + block * PORTS_IN_BLOCK;
    loop {
        let port = first + GIVEN.fetch_add(1, Ordering::Relaxed);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// Waits for a condition. The deadline only ends a hung test; it measures nothing.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
