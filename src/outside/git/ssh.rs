//! Logging in over SSH, and checking the server's key.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, io};

use git2::{Cred, CredentialType};
use secrecy::{ExposeSecret, SecretString};

use super::Error;
use super::known_hosts::HostKeys;
use super::settings::RemoteSettings;
use crate::config::Secret;
use crate::config::remote::{KnownHosts, SshAddress};

/// What one connection needs, read afresh so that keys can be rotated.
pub struct Ssh {
    url: String,
    user: String,
    identities: Vec<Identity>,
    tried: Cell<usize>,
    host_keys: HostKeys,
    _hint: Hint,
}

enum Identity {
    Agent,
    Key(SecretString),
}

impl Ssh {
    pub fn new(settings: &RemoteSettings, address: &SshAddress) -> Result<Self, Error> {
        let auth = &settings.auth;
        let host_keys = read_host_keys(auth.known_hosts.as_ref(), &address.known_as())?;
        Ok(Self {
            url: settings.url.to_string(),
            user: settings
                .url
                .user()
                .or(auth.username.as_deref())
                .unwrap_or("git")
                .into(),
            identities: match &auth.ssh_key {
                Some(key) => vec![read_key(key)?],
                None => usual_identities(),
            },
            tried: Cell::new(0),
            _hint: Hint::new(host_keys.plain_lines()),
            host_keys,
        })
    }

    /// The next thing to try. libgit2 would ask for ever, so each identity is offered once.
    pub fn credential(&self, wanted: CredentialType) -> Result<Cred, Error> {
        let credential = if wanted.contains(CredentialType::USERNAME) {
            Cred::username(&self.user)
        } else {
            match self
                .identities
                .get(self.tried.replace(self.tried.get() + 1))
            {
                Some(Identity::Agent) => Cred::ssh_key_from_agent(&self.user),
                Some(Identity::Key(key)) => {
                    Cred::ssh_key_from_memory(&self.user, None, key.expose_secret(), None)
                }
                None if self.identities.is_empty() => {
                    return Err(self.denied("there is no SSH key to log in with"));
                }
                None => return Err(self.denied("it did not accept the SSH key")),
            }
        };
        credential.map_err(|_| self.denied("the SSH key cannot be used"))
    }

    pub fn denied(&self, cause: &str) -> Error {
        let advice = "set `auth.sshKey` to a private key that may write to this repository";
        Error::Denied {
            url: self.url.clone(),
            cause: cause.into(),
            advice,
        }
    }

    pub fn check_host(&self, certificate: &git2::cert::Cert<'_>) -> Result<(), Error> {
        let key = certificate
            .as_hostkey()
            .and_then(|key| key.hostkey())
            .unwrap_or_default();
        self.host_keys.check(key).map_err(Error::HostKey)
    }
}

fn in_ssh_folder(name: &str) -> PathBuf {
    env::home_dir()
        .unwrap_or_else(|| "/".into())
        .join(".ssh")
        .join(name)
}

fn read_host_keys(place: Option<&KnownHosts>, host: &str) -> Result<HostKeys, Error> {
    let path = match place {
        Some(KnownHosts::Path(path) | KnownHosts::Kept(Secret::File(path))) => path.clone(),
        Some(KnownHosts::Kept(kept)) => {
            return Ok(HostKeys::parse(
                kept.read()?.expose_secret(),
                host,
                &kept.to_string(),
            ));
        }
        None => in_ssh_folder("known_hosts"),
    };
    let source = path.display().to_string();
    let text = match fs::read(&path) {
        Err(error) if place.is_none() && error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|cause| {
            Error::Setting(format!(
                "cannot read {source}: {cause}; check `auth.knownHosts`"
            ))
        })?,
    };
    Ok(HostKeys::parse(
        String::from_utf8_lossy(&text).trim_start_matches('\u{feff}'),
        host,
        &source,
    ))
}

fn read_key(place: &Secret) -> Result<Identity, Error> {
    let key = format!(
        "{}\n",
        place.read()?.expose_secret().trim().replace("\r\n", "\n")
    );
    let is_locked = key.contains("ENCRYPTED")
        || ssh_key::PrivateKey::from_openssh(&key).is_ok_and(|k| k.is_encrypted());
    if is_locked {
        return Err(Error::Setting(format!(
            "the SSH key in {place} has a passphrase; use a key with none"
        )));
    }
    if !key.contains("PRIVATE KEY-----\n") {
        return Err(Error::Setting(format!(
            "{place} holds no private SSH key; give `auth.sshKey` the whole key with its line breaks, not the `.pub` file"
        )));
    }
    Ok(Identity::Key(key.into()))
}

fn usual_identities() -> Vec<Identity> {
    let files = ["id_ed25519", "id_ecdsa", "id_rsa"]
        .map(|name| read_key(&Secret::File(in_ssh_folder(name))));
    let agent = env::var_os("SSH_AUTH_SOCK").filter(|socket| fs::exists(socket).unwrap_or(false));
    agent
        .map(|_| Identity::Agent)
        .into_iter()
        .chain(files.into_iter().flatten())
        .collect()
}

/// Makes libgit2 ask the server for a type of host key that we hold.
///
/// It picks the type from `.ssh/known_hosts` in its home directory, and from nothing else. So it gets a home of
/// its own, which exists while a connection does. Trust never rests on that file: [`Ssh::check_host`] decides.
struct Hint(String);

struct Hints {
    lines: Vec<String>,
    home: Option<&'static PathBuf>,
}

static HINTS: Mutex<Hints> = Mutex::new(Hints {
    lines: Vec::new(),
    home: None,
});

/// libgit2 takes the first that exists. A container with a read-only root can still write to `/dev/shm`.
static HOMES: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let name = format!(
        "tagpin-ssh-{:016x}",
        RandomState::new().hash_one(std::process::id())
    );
    [env::temp_dir(), "/dev/shm".into()].map(|parent| parent.join(&name))
});

/// The home directory to give libgit2, as a search path.
pub fn private_home() -> OsString {
    env::join_paths(HOMES.iter()).unwrap_or_default()
}

impl Hint {
    fn new(lines: String) -> Self {
        Hints::change(|all| all.push(lines.clone()));
        Self(lines)
    }
}

impl Drop for Hint {
    fn drop(&mut self) {
        Hints::change(|all| {
            drop(
                all.iter()
                    .position(|lines| *lines == self.0)
                    .map(|index| all.swap_remove(index)),
            )
        });
    }
}

impl Hints {
    fn change(change: impl FnOnce(&mut Vec<String>)) {
        let mut hints = HINTS.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut hints.lines);
        if let Err(cause) = hints.save() {
            tracing::debug!(%cause, "cannot say which type of SSH host key is known; the server will choose");
        }
    }

    fn save(&mut self) -> io::Result<()> {
        if self.lines.is_empty() {
            return self.home.take().map_or(Ok(()), fs::remove_dir_all);
        }
        self.home = self.home.or_else(|| {
            HOMES
                .iter()
                .find(|home| DirBuilder::new().mode(0o700).create(home).is_ok())
        });
        let folder = self
            .home
            .ok_or(io::ErrorKind::ReadOnlyFilesystem)?
            .join(".ssh");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("next"), self.lines.concat())?;
        fs::rename(folder.join("next"), folder.join("known_hosts"))
    }
}
