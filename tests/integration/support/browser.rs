//! Loads pages in headless Chromium, which can reach loopback alone.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use super::process::succeed;
use super::world::World;

/// The colour scheme that the browser prefers.
#[derive(Clone, Copy)]
pub enum Scheme {
    Light,
    Dark,
}

/// The page's HTML after its scripts have run.
pub fn dom(world: &World, url: &str) -> String {
    succeed(chromium(world).args(["--dump-dom", url]))
}

/// Writes a PNG of the page, in a window of this width and height.
pub fn screenshot(
    world: &World,
    url: &str,
    scheme: Scheme,
    (width, height): (u32, u32),
    to: &Path,
) {
    let preferred = match scheme {
        Scheme::Dark => 0,
        Scheme::Light => 1,
    };
    succeed(chromium(world).args([
        &format!("--blink-settings=preferredColorScheme={preferred}"),
        &format!("--window-size={width},{height}"),
        &format!("--screenshot={}", to.display()),
        "--hide-scrollbars",
        url,
    ]));
}

fn chromium(world: &World) -> Command {
    let profile = world.folder(&[]);
    let mut command = world.command("chromium");
    command
        .arg(format!("--user-data-dir={}", profile.display()))
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            // The page's clock runs this far, and stands still while a request is open.
            "--virtual-time-budget=2000",
        ]);
    // Chromium will not start its sandbox as root.
    if profile.metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    command
}
