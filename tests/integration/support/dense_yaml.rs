//! Manifests that have as many YAML nodes as fit into their size.

use super::fleet::APP;
use super::world::deployment;

/// The size of the largest file that tagpin reads.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// For each way of being dense, its description and a text of about `size` bytes. Each text has
/// one site.
pub fn every_shape(size: usize) -> Vec<(&'static str, String)> {
    vec![
        (
            "one list of tiny values",
            filled(size, "x: [", |_| "a,".into()) + "]\n",
        ),
        (
            "tiny keys",
            filled(size, "", |number| format!("k{number:x}: 1\n")),
        ),
        ("tiny maps", filled(size, "x:\n", |_| "- a: 1\n".into())),
        ("tiny documents", filled(size, "", |_| "---\na: 1\n".into())),
    ]
}

/// A Deployment, then `start`, and then one piece after another.
fn filled(size: usize, start: &str, piece: impl Fn(usize) -> String) -> String {
    let mut text = deployment(APP) + start;
    let mut number = 0;
    while text.len() < size {
        text += &piece(number);
        number += 1;
    }
    text
}
