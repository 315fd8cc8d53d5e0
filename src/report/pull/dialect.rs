//! Rewrites a description for a forge whose Markdown lacks something that GitHub's has.
//!
//! All outside text is inside code spans and fenced blocks, which stay as they are. So every tag
//! that is replaced here is one that tagpin wrote.

use crate::config::abilities::Abilities;

/// What stands in for each piece of HTML that a description uses. The first that fits is taken.
const WITHOUT_HTML: [(&str, &str); 10] = [
    ("<details><summary><code>", "**`"),
    ("</code></summary>", "`**"),
    ("<summary>", "**"),
    ("</summary>", "**"),
    ("<details>", ""),
    ("</details>\n\n", ""),
    ("</details>", ""),
    ("<sub>", ""),
    ("</sub>", ""),
    ("<br>", "; "),
];

/// The description as this forge can show it. It grows by a few bytes at most.
pub fn for_forge(description: &str, forge: &Abilities) -> String {
    let close_advice = format!("**{}** this", forge.close_button);
    let mut replacements = vec![("**Close** this", close_advice.as_str())];
    if !forge.renders_alerts {
        replacements.push(("> [!WARNING]\n", "> **Warning**\n>\n"));
    }
    if !forge.renders_html {
        replacements.extend(WITHOUT_HTML);
    }

    let mut rewritten = String::new();
    let mut rest = description;
    while !rest.is_empty() {
        let (markup, code, after) = split_at_code(rest);
        let mut markup = markup.to_owned();
        for (old, new) in &replacements {
            markup = markup.replace(old, new);
        }
        rewritten += &markup;
        rewritten += code;
        rest = after;
    }
    rewritten
}

/// The text before the first code span or fenced block, that code, and the text after it.
fn split_at_code(text: &str) -> (&str, &str, &str) {
    let Some((start, fence_length)) = next_backticks(text, 0) else {
        return (text, "", "");
    };
    let mut end = start + fence_length;
    while let Some((offset, length)) = next_backticks(text, end) {
        end = offset + length;
        if length == fence_length {
            return (&text[..start], &text[start..end], &text[end..]);
        }
    }
    (&text[..start], &text[start..], "")
}

/// The offset and the length of the first run of backticks at or after `from`.
fn next_backticks(text: &str, from: usize) -> Option<(usize, usize)> {
    let offset = from + text[from..].find('`')?;
    let length = text[offset..].bytes().take_while(|byte| *byte == b'`');
    Some((offset, length.count()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::forge::Kind;

    const TEXT: &str = "> [!WARNING]\n> a\n\n<details><summary><code>b:1</code></summary>\n\n\
                        `<br>`<br>`` `<sub> ``\n\n</details>\n\n<sub>**Close** this</sub>";

    #[test]
    fn tags_are_replaced_only_outside_code() {
        assert_eq!(for_forge(TEXT, Kind::Github.abilities()), TEXT);
        assert_eq!(
            for_forge(TEXT, Kind::BitbucketCloud.abilities()),
            "> **Warning**\n>\n> a\n\n**`b:1`**\n\n`<br>`; `` `<sub> ``\n\n**Decline** this"
        );
    }
}
