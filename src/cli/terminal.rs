//! Writes to standard output and error. Colour and the progress bar appear only on a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::CommandError;

const JSON_BUFFER_BYTES: usize = 64 * 1024;

/// Prints text, without its colours if standard output is not a terminal.
pub fn print(text: impl Display) -> Result<(), CommandError> {
    let text = text.to_string();
    let result = anstream::stdout().lock().write_all(text.as_bytes());
    ignore_broken_pipe(result)
}

/// Prints bytes exactly as they are.
pub fn print_bytes(bytes: &[u8]) -> Result<(), CommandError> {
    ignore_broken_pipe(write_bytes(bytes))
}

pub fn print_json(value: &impl Serialize) -> Result<(), CommandError> {
    ignore_broken_pipe(write_json(value))
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn print_to_stderr(text: impl Display) {
    let text = text.to_string();
    let _ = anstream::stderr().lock().write_all(text.as_bytes());
}

/// A bar that counts the questions to registries and the renderings of charts. It disappears when its last clone is dropped.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:17} {bar:30} {pos}/{len}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(0)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

fn write_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

fn write_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(JSON_BUFFER_BYTES, io::stdout().lock());
    serde_json::to_writer_pretty(&mut stdout, value)?;
    writeln!(stdout)?;
    stdout.flush()
}

/// A closed pipe is no failure: in `tagpin … | head`, the reader has all that it wanted.
fn ignore_broken_pipe(result: io::Result<()>) -> Result<(), CommandError> {
    match result {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(CommandError::WriteStdout(error)),
    }
}
