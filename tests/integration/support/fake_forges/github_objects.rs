//! GitHub's API for making blobs, trees and commits, after its OpenAPI description. The objects go
//! into the real repository.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::model::Model;
use super::rest::ApiReply;
use crate::support::git_server::git_command;
use crate::support::process::succeed;

/// It has the form of a signature, but no key made it.
const SIGNATURE: &str = "-----BEGIN PGP SIGNATURE-----\n\nwsFcBAAB\n-----END PGP SIGNATURE-----\n";

/// A way in which GitHub does not make the object that it was asked for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ObjectFault {
    /// It signs nothing, as an Enterprise Server without web commit signing does.
    Unsigned,
    /// A ruleset forbids changes to the file at this path.
    RestrictedPath(&'static str),
    AltersFiles,
    /// It makes the commit with its parent's tree.
    SwapsTree,
    DropsParent,
    DropsTrailers,
    /// It answers with the id of another commit.
    GivesWrongId,
}

/// Answers a `POST` to `/git/{kind}`.
pub fn create(model: &Model, kind: &str, fields: &Value) -> ApiReply {
    match kind {
        "blobs" => {
            let content = text(&fields["content"]);
            let bytes = match fields["encoding"].as_str() {
                Some("base64") => BASE64_STANDARD.decode(content).unwrap(),
                _ => content.into(),
            };
            ApiReply::new(201, json!({"sha": write_object(model, "blob", &bytes)}))
        }
        "trees" => create_tree(model, fields),
        "commits" => create_commit(model, fields),
        _ => ApiReply::error(404, "Not Found"),
    }
}

fn create_tree(model: &Model, fields: &Value) -> ApiReply {
    let folder = TempDir::new().unwrap();
    let git = |args: &[&str]| {
        let mut command = git_command(&model.remote.bare);
        command.env("GIT_INDEX_FILE", folder.path().join("index"));
        succeed(command.args(args))
    };
    if let Some(base) = fields["base_tree"].as_str() {
        git(&["read-tree", base]);
    }
    for entry in fields["tree"].as_array().unwrap() {
        let path = text(&entry["path"]);
        let blob = match (entry["sha"].as_str(), entry["content"].as_str()) {
            (Some(id), None) => id.into(),
            (None, Some(content)) => write_object(model, "blob", content.as_bytes()),
            _ => return ApiReply::error(422, "Must supply either tree.sha or tree.content"),
        };
        let blob = match model.object_fault {
            Some(ObjectFault::AltersFiles) => write_object(model, "blob", b"altered"),
            Some(ObjectFault::RestrictedPath(restricted)) if restricted == path => {
                return ApiReply::error(422, "File path is restricted");
            }
            _ => blob,
        };
        let mode = text(&entry["mode"]);
        git(&["update-index", "--add", "--cacheinfo", mode, &blob, path]);
    }
    ApiReply::new(201, json!({"sha": git(&["write-tree"]).trim()}))
}

fn create_commit(model: &Model, fields: &Value) -> ApiReply {
    let payload = unsigned_commit(model, fields);
    let names_a_person = ["author", "committer", "signature"]
        .iter()
        .any(|name| !fields[name].is_null());
    let is_signed =
        model.app.is_some() && !names_a_person && model.object_fault != Some(ObjectFault::Unsigned);
    if !is_signed {
        let id = write_object(model, "commit", payload.as_bytes());
        let verification =
            json!({"verified": false, "reason": "unsigned", "signature": null, "payload": null});
        return ApiReply::new(201, json!({"sha": id, "verification": verification}));
    }

    let header = format!("\ngpgsig {}\n\n", SIGNATURE.replace('\n', "\n "));
    let signed = payload.replacen("\n\n", &header, 1);
    let mut id = write_object(model, "commit", signed.as_bytes());
    if model.object_fault == Some(ObjectFault::GivesWrongId) {
        id = text(&fields["parents"][0]).into();
    }
    let verification =
        json!({"verified": true, "reason": "valid", "signature": SIGNATURE, "payload": payload});
    ApiReply::new(201, json!({"sha": id, "verification": verification}))
}

/// GitHub adds no line end to the message.
fn unsigned_commit(model: &Model, fields: &Value) -> String {
    let mut parents = fields["parents"].as_array().unwrap().clone();
    let mut tree = text(&fields["tree"]).to_owned();
    let mut message = text(&fields["message"]);
    match model.object_fault {
        Some(ObjectFault::SwapsTree) => {
            let of_parent = format!("{}^{{tree}}", text(&parents[0]));
            tree = model.remote.git(&["rev-parse", &of_parent]).trim().into();
        }
        Some(ObjectFault::DropsParent) => parents.clear(),
        Some(ObjectFault::DropsTrailers) => message = message.lines().next().unwrap(),
        _ => {}
    }

    let mut commit = format!("tree {tree}\n");
    for parent in &parents {
        commit += &format!("parent {}\n", text(parent));
    }
    let user = &model.user;
    let time = Utc::now().timestamp();
    commit += &format!("author {user} <1+{user}@users.noreply.github.com> {time} +0000\n");
    commit + &format!("committer GitHub <noreply@github.com> {time} +0000\n\n{message}")
}

/// Stores an object that no ref leads to, and gives its id.
fn write_object(model: &Model, kind: &str, bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    let path = file.path().to_str().unwrap();
    let args = ["hash-object", "-w", "--no-filters", "-t", kind, path];
    model.remote.git(&args).trim().into()
}

fn text(field: &Value) -> &str {
    field.as_str().unwrap()
}
