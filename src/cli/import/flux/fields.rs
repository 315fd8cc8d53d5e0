//! Notes the fields of Flux's objects that no policy can carry, and says what to do about each.

use crate::cli::import::notes::{NoteKind, Notes};
use crate::cli::import::source::SourceObject;
use crate::text::yaml::Node;

/// What to tell the user about an object that sets a field.
struct FieldNote {
    /// The keys below the object's `spec`, joined by dots.
    field: &'static str,
    kind: NoteKind,
    message: &'static str,
}

const GIVE_LOGIN: &str = "Give the registry's login, or its `cloud`, in `registries`.";

const IMAGE_REPOSITORY_NOTES: &[FieldNote] = &[
    FieldNote {
        field: "secretRef",
        kind: NoteKind::ToDo,
        message: GIVE_LOGIN,
    },
    FieldNote {
        field: "serviceAccountName",
        kind: NoteKind::ToDo,
        message: GIVE_LOGIN,
    },
    FieldNote {
        field: "provider",
        kind: NoteKind::ToDo,
        message: GIVE_LOGIN,
    },
    FieldNote {
        field: "certSecretRef",
        kind: NoteKind::ToDo,
        message: "Set `caFile` or `clientCert` in `registries`.",
    },
    FieldNote {
        field: "insecure",
        kind: NoteKind::ToDo,
        message: "Set `insecure: true` in `registries`.",
    },
    FieldNote {
        field: "proxySecretRef",
        kind: NoteKind::ToDo,
        message: "Set HTTPS_PROXY and NO_PROXY in tagpin's environment.",
    },
    FieldNote {
        field: "accessFrom",
        kind: NoteKind::NoEquivalent,
        message: "`accessFrom`: any marker in the repository may name any policy.",
    },
    FieldNote {
        field: "interval",
        kind: NoteKind::Differs,
        message: "Registries are asked on the repository's `schedule`, not at each `interval`.",
    },
];

const IMAGE_POLICY_NOTES: &[FieldNote] = &[FieldNote {
    field: "policy.numerical",
    kind: NoteKind::Differs,
    message: "A tag that is no number is passed over, and does not fail the policy.",
}];

const AUTOMATION_NOTES: &[FieldNote] = &[
    FieldNote {
        field: "git.commit.messageTemplate",
        kind: NoteKind::NoEquivalent,
        message: "`messageTemplate` is a Go template; `commit.message` takes Jinja. The default \
                  names each image.",
    },
    FieldNote {
        field: "git.push.refspec",
        kind: NoteKind::NoEquivalent,
        message: "`push.refspec`: tagpin pushes to the branch, or opens a pull request.",
    },
    FieldNote {
        field: "sourceRef",
        kind: NoteKind::ToDo,
        message: "Add the source to `repositories` with a login that may write, then suspend \
                  or delete the automation. Until then its markers are held.",
    },
];

/// Adds a note for each such field that an object in a named file sets.
pub fn note_fields_without_policy_key(objects: &[SourceObject], notes: &mut Notes) {
    for object in objects.iter().filter(|object| object.file.is_named) {
        let field_notes = match object.kind() {
            Some("ImageRepository") => IMAGE_REPOSITORY_NOTES,
            Some("ImagePolicy") => IMAGE_POLICY_NOTES,
            Some("ImageUpdateAutomation") => AUTOMATION_NOTES,
            _ => continue,
        };
        for note in field_notes {
            if !is_set(object.node, note.field) {
                continue;
            }
            if note.field == "interval" {
                // Every ImageRepository has an interval, so listing them would tell nothing.
                notes.add_general(note.kind, note.message);
            } else {
                let subject = format!("`{}` of {}", note.field, object.description());
                notes.add(note.kind, note.message, subject);
            }
        }
    }
}

/// Flux's defaults, `insecure: false` and `provider: generic`, do not count as set.
fn is_set(object: Node, field: &str) -> bool {
    let mut keys = vec!["spec"];
    keys.extend(field.split('.'));
    let Some(value) = object.at(&keys) else {
        return false;
    };
    !value.is_null() && !matches!(value.text(), Some("false" | "generic"))
}
