//! Runs a Docker credential helper, such as `docker-credential-ecr-login`, to get a login.
//!
//! Nothing that a helper prints is ever shown, since any of it may be a secret.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::renewal::TemporaryLogin;
use super::{Credential, IDENTITY_TOKEN_USER, Login};
use crate::failure::{Classified, ErrorKind};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// A helper does not say how long its login lasts.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(80);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// What a helper prints, before it fails, if it has no login for the host.
const NOTHING_STORED: &str = "credentials not found in native keychain";

/// Why a credential helper gave no login.
#[derive(Debug, Clone, thiserror::Error)]
pub enum HelperError {
    #[error(
        "no login for {host}: the credential helper {program} cannot be started ({cause}); \
         put it on PATH, or take it out of Docker's config.json"
    )]
    Start {
        host: String,
        program: String,
        #[source]
        cause: Arc<io::Error>,
    },
    #[error(
        "no login for {host}: the credential helper {program} {cause}; \
         try `echo {} | {program} get` to see why",
        key_for(host)
    )]
    Run {
        host: String,
        program: String,
        #[source]
        cause: HelperRunError,
    },
}

/// What went wrong with a helper that did start.
#[derive(Debug, Clone, thiserror::Error)]
pub enum HelperRunError {
    #[error("cannot be read ({0})")]
    Read(#[source] Arc<io::Error>),
    #[error("timed out after {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("failed ({0})")]
    Exit(ExitStatus),
    /// The JSON error is not kept, since it may quote the secret.
    #[error("printed something other than JSON with a `Secret`")]
    BadOutput,
}

impl Classified for HelperError {
    fn kind(&self) -> ErrorKind {
        let Self::Run { cause, .. } = self else {
            return ErrorKind::Lasting;
        };
        match cause {
            HelperRunError::Read(_) | HelperRunError::Timeout(_) => ErrorKind::Passing,
            // An exit code does not say why the helper failed, and its own network may be down.
            HelperRunError::Exit(_) => ErrorKind::Passing,
            HelperRunError::BadOutput => ErrorKind::Lasting,
        }
    }
}

/// What a helper prints if it succeeds.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperReply {
    #[serde(default, alias = "username")]
    username: String,
    #[serde(alias = "secret")]
    secret: String,
}

/// Asks `docker-credential-<name>` for a host's login.
pub async fn get_login(
    name: &str,
    host: &str,
    timeout: Duration,
) -> Result<TemporaryLogin, Box<HelperError>> {
    let program = format!("docker-credential-{name}");
    let mut child = start(&program).map_err(|cause| HelperError::Start {
        host: host.into(),
        program: program.clone(),
        cause: Arc::new(cause),
    })?;
    let outcome = tokio::time::timeout(timeout, ask(&mut child, key_for(host)))
        .await
        .unwrap_or(Err(HelperRunError::Timeout(timeout)));
    stop(&mut child).await;

    let credential = outcome.map_err(|cause| HelperError::Run {
        host: host.into(),
        program: program.clone(),
        cause,
    })?;
    Ok(TemporaryLogin {
        login: Login::new(credential, program),
        lifetime: ASSUMED_LIFETIME,
    })
}

/// The key under which `docker login` stores a host's login.
fn key_for(host: &str) -> &str {
    match host {
        "docker.io" => "https://index.docker.io/v1/",
        other => other,
    }
}

/// Starts the helper in a process group of its own, so that [`stop`] can end all that it starts.
fn start(program: &str) -> io::Result<Child> {
    Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .process_group(0)
        .spawn()
}

/// Gives the helper the key, and reads its reply.
async fn ask(child: &mut Child, key: &str) -> Result<Credential, HelperRunError> {
    let unreadable = |cause| HelperRunError::Read(Arc::new(cause));
    if let Some(mut stdin) = child.stdin.take() {
        // A helper may answer without reading its input, so a failed write is no error.
        let _ = stdin.write_all(key.as_bytes()).await;
    }
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        let mut reader = stdout.take(MAX_OUTPUT_BYTES);
        reader.read_to_end(&mut output).await.map_err(unreadable)?;
    }
    let status = child.wait().await.map_err(unreadable)?;
    parse_reply(status, &output)
}

fn parse_reply(status: ExitStatus, output: &[u8]) -> Result<Credential, HelperRunError> {
    if !status.success() {
        if String::from_utf8_lossy(output).contains(NOTHING_STORED) {
            return Ok(Credential::Anonymous);
        }
        return Err(HelperRunError::Exit(status));
    }
    let HelperReply { username, secret } =
        serde_json::from_slice(output).map_err(|_| HelperRunError::BadOutput)?;
    if secret.is_empty() {
        Ok(Credential::Anonymous)
    } else if username == IDENTITY_TOKEN_USER {
        Ok(Credential::IdentityToken(secret.into()))
    } else {
        Ok(Credential::Password {
            username,
            password: secret.into(),
        })
    }
}

/// Ends a helper that is still running, and the processes that it started: many helpers are shell
/// scripts.
async fn stop(child: &mut Child) {
    // A child has an id only until it is reaped, and until then no other process can have that id.
    let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else {
        return;
    };
    let _ = kill_process_group(group, Signal::KILL);
    let _ = child.kill().await;
    // As a container's first process, tagpin inherits the helper's orphans and must reap them. A
    // thread does that, so that a process that cannot be killed holds up neither pass nor exit.
    let reap_orphans = move || while waitpgid(group, WaitOptions::empty()).is_ok() {};
    let _ = std::thread::Builder::new().spawn(reap_orphans);
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;

    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;
    use crate::outside::registry::Error;

    #[test]
    fn a_helper_that_hangs_or_fails_is_passing_and_a_broken_one_is_lasting() {
        let killed = ExitStatus::from_raw(Signal::KILL.as_raw());
        let exit_code_1 = ExitStatus::from_raw(1 << 8);
        for (cause, expected) in [
            (HelperRunError::Timeout(DEFAULT_TIMEOUT), ErrorKind::Passing),
            (HelperRunError::Exit(killed), ErrorKind::Passing),
            (HelperRunError::Exit(exit_code_1), ErrorKind::Passing),
            (HelperRunError::BadOutput, ErrorKind::Lasting),
        ] {
            let error = Error::CredentialHelper(Box::new(HelperError::Run {
                host: "a.example".into(),
                program: "docker-credential-test".into(),
                cause,
            }));
            assert_eq!(error.kind(), expected, "{error}");
        }
    }

    #[tokio::test]
    async fn a_helper_that_is_not_installed_is_lasting() {
        let outcome = get_login("tagpin-not-installed", "a.example", DEFAULT_TIMEOUT).await;
        assert_eq!(outcome.err().unwrap().kind(), ErrorKind::Lasting);
    }

    #[tokio::test]
    async fn what_a_stopped_helper_started_is_reaped_by_a_first_process() {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
        let mut child = Command::new("sh")
            .args(["-c", "sleep 600 & echo $!; wait"])
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let orphan_id = lines.next_line().await.unwrap().unwrap();
        let orphan = Path::new("/proc").join(orphan_id);
        assert!(orphan.exists());

        stop(&mut child).await;
        // A real thread reaps a real process, so a paused clock cannot stand in for this wait.
        let reaped = async {
            while orphan.exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reaped)
            .await
            .expect("the orphan is still a zombie");
    }
}
