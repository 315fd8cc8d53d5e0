//! The config file of the test Gitea, which keeps it on loopback and off the network.

use std::path::Path;

use super::{HOST_KEY_TYPES, USER};

/// The text of `app.ini`. Gitea runs as the system user `account`, and trusts commits that are
/// signed with the public key `signer`.
pub fn app_ini(root: &Path, account: &str, port: u16, ssh_port: u16, signer: &str) -> String {
    let root = root.display();
    let host_keys = HOST_KEY_TYPES
        .map(|kind| format!("{root}/host_{kind}"))
        .join(",");
    format!(
        "RUN_MODE = prod
RUN_USER = {account}
WORK_PATH = {root}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
SSH_LISTEN_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {host_keys}
[database]
DB_TYPE = sqlite3
PATH = {root}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_CHECK_PWN = false
[repository.signing]
SIGNING_NAME = {USER}
SIGNING_EMAIL = t@example.com
TRUSTED_SSH_KEYS = {signer}
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
"
    )
}
