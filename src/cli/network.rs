//! What a command needs to use the network: an async runtime, and a way to ask registries.

use super::{CommandError, terminal};
use crate::config::Config;
use crate::decide::Mode;
use crate::pass::{self, FactCache, SharedAnswers};

/// The work is mostly waiting on networks, so a large node need not give a thread for each core.
const MAX_THREADS: usize = 4;

/// Runs a command's asynchronous part. The error says that the runtime could not start.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, CommandError> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_THREADS))
        .enable_all()
        .build()
        .map_err(CommandError::StartRuntime)?;
    let output = runtime.block_on(work);
    // A git call that was given up must not keep the process alive.
    runtime.shutdown_background();
    Ok(output)
}

/// Like [`block_on`], for work that can itself stop the command.
pub fn try_block_on<T>(
    work: impl Future<Output = Result<T, CommandError>>,
) -> Result<T, CommandError> {
    block_on(work)?
}

/// An empty cache that asks the config's registries and shows a progress bar.
///
/// The bar stays until the cache is dropped, so a command drops the cache before it prints.
pub fn fact_cache(config: &Config) -> FactCache {
    // A person runs the command, so registries on local addresses are allowed.
    let registries = pass::registries(config, Mode::Pin);
    let answers = SharedAnswers::new(config, registries, terminal::progress_bar());
    FactCache::new(answers)
}
