//! Standard output and error. Colour and the progress bar appear only on a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Failure;

pub fn print(text: impl Display) -> Result<(), Failure> {
    written(
        anstream::stdout()
            .lock()
            .write_all(text.to_string().as_bytes()),
    )
}

pub fn print_bytes(bytes: &[u8]) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    written(out.write_all(bytes).and_then(|()| out.flush()))
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let result = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    written(
        result
            .and_then(|()| writeln!(out))
            .and_then(|()| out.flush()),
    )
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn remark(text: impl Display) {
    let _ = anstream::stderr()
        .lock()
        .write_all(text.to_string().as_bytes());
}

/// Counts registry questions, and disappears when its last clone is dropped.
pub fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template("Asking registries {bar:30} {pos}/{len}");
    ProgressBar::new(0)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

fn written(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        // `tagpin … | head` has all that it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Failed(format!(
            "cannot write to standard output: {error}; check where it leads"
        ))),
        _ => Ok(()),
    }
}
