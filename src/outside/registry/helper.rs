//! Running a Docker credential helper. Nothing that it prints is ever shown, since any of it may be a secret.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::credentials::{Login, Proof};
use super::error::Error;
use super::renewal::Fetched;

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(15);
/// A helper does not say how long its login lasts.
const LIFE: Duration = Duration::from_secs(80);
const LONGEST_OUTPUT: u64 = 1 << 20;
const NOTHING_STORED: &str = "credentials not found in native keychain";

/// Asks `docker-credential-NAME` for a host's login.
pub async fn run(name: &str, host: &str, deadline: Duration) -> Result<Fetched, Error> {
    let program = format!("docker-credential-{name}");
    let key = if host == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        host
    };
    let failed = |what: &str| {
        Error::Config(format!(
            "no login for {host}: the credential helper {program} {what}"
        ))
    };
    let mut command = Command::new(&program);
    command
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    command.process_group(0);
    let mut child = command.spawn().map_err(|cause| {
        failed(&format!(
            "cannot be started ({cause}); put it on PATH, or take it out of Docker's config.json"
        ))
    })?;
    let outcome = match tokio::time::timeout(deadline, converse(&mut child, key)).await {
        Ok(Ok((status, output))) => read(status, &output),
        Ok(Err(cause)) => Err(format!("cannot be read ({cause})")),
        Err(_) => Err(format!(
            "timed out after {}",
            humantime::format_duration(deadline)
        )),
    };
    stop(&mut child).await;
    let proof = outcome.map_err(|what| {
        failed(&format!(
            "{what}; try `echo {key} | {program} get` to see why"
        ))
    })?;
    Ok(Fetched {
        login: Login::new(proof, program),
        life: LIFE,
    })
}

async fn converse(child: &mut Child, key: &str) -> io::Result<(ExitStatus, Vec<u8>)> {
    if let Some(mut input) = child.stdin.take() {
        // It may answer without reading.
        let _ = input.write_all(key.as_bytes()).await;
    }
    let mut output = Vec::new();
    if let Some(pipe) = child.stdout.take() {
        pipe.take(LONGEST_OUTPUT).read_to_end(&mut output).await?;
    }
    Ok((child.wait().await?, output))
}

/// Ends a helper that is still running, and what it started: many are shell scripts.
async fn stop(child: &mut Child) {
    // Until the child is reaped, nobody else can have its id.
    let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else {
        return;
    };
    let _ = kill_process_group(group, Signal::KILL);
    let _ = child.kill().await;
    // A container's first process inherits the orphans, and nobody else would reap them. One that cannot be
    // killed must not hold up the pass or the exit.
    let _ = std::thread::Builder::new()
        .spawn(move || while waitpgid(group, WaitOptions::empty()).is_ok() {});
}

fn read(status: ExitStatus, output: &[u8]) -> Result<Proof, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        #[serde(default, alias = "username")]
        username: String,
        #[serde(alias = "secret")]
        secret: String,
    }
    if !status.success() {
        let has_nothing = String::from_utf8_lossy(output).contains(NOTHING_STORED);
        return if has_nothing {
            Ok(Proof::Anonymous)
        } else {
            Err(format!("failed ({status})"))
        };
    }
    let Reply { username, secret } = serde_json::from_slice(output)
        .map_err(|_| "printed something other than JSON with a `Secret`")?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => Proof::Anonymous,
        "<token>" => Proof::IdentityToken(secret.into()),
        _ => Proof::Password {
            username,
            password: secret.into(),
        },
    })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;

    #[tokio::test]
    async fn what_a_stopped_helper_started_is_reaped_by_a_first_process() {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", "sleep 600 & echo $!; wait"])
            .stdout(Stdio::piped())
            .process_group(0);
        let mut child = command.spawn().unwrap();
        let id = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        let orphan = std::path::Path::new("/proc").join(id);
        assert!(orphan.exists());
        stop(&mut child).await;
        let reaped = async {
            while orphan.exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reaped)
            .await
            .expect("it is still a zombie");
    }
}
