//! Has GitHub make and sign a commit, through its API for git objects.
//!
//! GitHub signs a commit that an App creates with no author, committer or signature given. Nothing
//! here moves a ref, so a request that is repeated, or a crash between two, leaves only objects
//! that nothing refers to.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::App;
use crate::config::forge::{Forge, Kind};
use crate::config::repository::Repository;
use crate::history::ObjectId;
use crate::outside::forge::Error;
use crate::outside::forge::address::ApiAddress;
use crate::outside::forge::api::{Api, Login};
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::error::Cause;
use crate::outside::forge::sender::Sender;
use crate::outside::http::quotable;

const ACTION: &str = "make a signed commit";
const PERMISSION: &str = "`Contents: write` on this repository";
/// GitHub gives up on a request that takes it long, so a large change is sent in steps.
const FILES_PER_REQUEST: usize = 100;
/// A larger file is uploaded by a request of its own.
const MOST_INLINE_BYTES: usize = 256 << 10;

/// Makes commits in one repository as its GitHub App. The git door uses it for `signWithApp`.
pub struct AppCommitter {
    api: Api,
}

/// The new content of a file that exists already.
pub struct ChangedFile {
    pub path: Arc<str>,
    pub is_executable: bool,
    pub content: Vec<u8>,
}

/// GitHub's description of a commit that it has made.
#[derive(Deserialize)]
pub struct CreatedCommit {
    #[serde(rename = "sha")]
    pub id: ObjectId,
    pub verification: Verification,
}

#[derive(Deserialize)]
pub struct Verification {
    pub verified: bool,
    /// GitHub's code for why it is verified or not, such as `unsigned`.
    pub reason: String,
    pub signature: Option<String>,
    /// The commit's text without its signature.
    pub payload: Option<String>,
}

#[derive(Deserialize)]
struct CreatedObject {
    sha: ObjectId,
}

impl AppCommitter {
    /// `None` if the repository's `url` names none on a server. This makes no request.
    pub fn new(app: &Arc<App>, repository: &Repository, ca_file: Option<&Path>) -> Option<Self> {
        let forge = repository.forge.as_ref().unwrap_or(&Forge::GITHUB);
        let address = ApiAddress::of(&repository.url, forge).ok()?;
        let api = Api {
            sender: Sender::new(Kind::Github, address, ca_file),
            login: Login::App(Arc::clone(app)),
        };
        Some(Self { api })
    }

    /// Makes a copy of the tree `base` with these files changed, and gives its id. No other file is
    /// named, because GitHub holds each named one against the repository's rules for paths.
    pub async fn create_tree(
        &self,
        base: ObjectId,
        files: &[ChangedFile],
    ) -> Result<ObjectId, Error> {
        let mut tree = base;
        for some_files in files.chunks(FILES_PER_REQUEST) {
            let mut entries = Vec::new();
            for file in some_files {
                entries.push(self.tree_entry(file).await?);
            }
            let fields = json!({"base_tree": tree, "tree": entries});
            let created: CreatedObject = self.create("/git/trees", fields).await?;
            tree = created.sha;
        }
        Ok(tree)
    }

    pub async fn create_commit(
        &self,
        parent: ObjectId,
        tree: ObjectId,
        message: &str,
    ) -> Result<CreatedCommit, Error> {
        let fields = json!({"message": message, "tree": tree, "parents": [parent]});
        let mut commit: CreatedCommit = self.create("/git/commits", fields).await?;
        commit.verification.reason = quotable(&commit.verification.reason, &[]);
        Ok(commit)
    }

    /// An entry can hold only UTF-8 text. Any other file is uploaded first, and named by its id.
    async fn tree_entry(&self, file: &ChangedFile) -> Result<Value, Error> {
        let mode = if file.is_executable {
            "100755"
        } else {
            "100644"
        };
        let mut entry = json!({"path": file.path, "mode": mode, "type": "blob"});
        if file.content.len() <= MOST_INLINE_BYTES
            && let Ok(text) = str::from_utf8(&file.content)
            && !text.contains('\0')
        {
            entry["content"] = text.into();
            return Ok(entry);
        }
        let encoded = BASE64_STANDARD.encode(&file.content);
        let fields = json!({"content": encoded, "encoding": "base64"});
        let blob: CreatedObject = self.create("/git/blobs", fields).await?;
        entry["sha"] = blob.sha.to_string().into();
        Ok(entry)
    }

    async fn create<T: DeserializeOwned>(&self, path: &str, fields: Value) -> Result<T, Error> {
        let call = ApiCall::idempotent(ACTION, Method::POST, self.api.path(path));
        let created = self.api.fetch(call.with_body(fields)).await;
        created.map_err(name_permission_for_contents)
    }
}

/// Every other write to a forge is about a pull request, so the usual advice names that permission.
fn name_permission_for_contents(mut error: Error) -> Error {
    if let Cause::Denied { permission, .. } | Cause::NotFound { permission, .. } = &mut error.cause
    {
        *permission = PERMISSION;
    }
    error
}

impl Error {
    /// GitHub's words, if it refused a commit for what is in it, as under a rule for paths.
    pub fn refusal_of_content(&self) -> Option<&str> {
        match &self.cause {
            Cause::Refused { message, .. } if self.action == ACTION => Some(message),
            _ => None,
        }
    }
}
