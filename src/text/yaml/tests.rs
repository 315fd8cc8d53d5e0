//! Tests of the parser and the tree together, from a text to values and their places.

use super::*;

/// The text of `key` in the map under the top-level key `map`.
fn value(text: &str, key: &str) -> Option<String> {
    parse(text).unwrap()[0]
        .root()
        .text_at(&["map", key])
        .map(String::from)
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones() {
    let text = "a: &a {x: a, y: a}\nb: &b {<<: {w: deep}, y: b, z: b}\nmap: {x: own, <<: [*a, *b]}";
    assert_eq!(
        ["x", "y", "z", "w"].map(|key| value(text, key).unwrap()),
        ["own", "a", "b", "deep"]
    );
    assert_eq!(value(text, "absent"), None);
    assert_eq!(value("map: [{x: 1}]", "x"), None);
}

#[test]
fn values_are_their_text_and_the_last_duplicate_wins() {
    let text = "map: {a: 1.10, 'b': 007, c: 1, \"c\": 2, d: ~, e: '~', f: }";
    let values = ["a", "b", "c", "d", "e", "f"].map(|key| value(text, key));
    assert_eq!(
        values.each_ref().map(Option::as_deref),
        [Some("1.10"), Some("007"), Some("2"), None, Some("~"), None]
    );
}

#[test]
fn an_alias_names_the_latest_anchor_and_never_its_own_parent() {
    assert_eq!(value("a: &x 1\nb: &x 2\nmap: {k: *x}", "k").unwrap(), "2");
    for text in [
        "a: &a {<<: *a}",
        "a: &a [*a]",
        "a: *nowhere",
        "a: &a 1\n---\nb: *a",
    ] {
        assert!(parse(text).is_err_and(|error| error.is_syntax()), "{text}");
    }
}

fn nested_flow_lists(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn nested_block_lists(depth: usize) -> String {
    "- ".repeat(depth) + "x"
}

fn flow_maps_in_block_lists(depth: usize) -> String {
    let lists = 200;
    let maps = depth - lists;
    "- ".repeat(lists) + &"{a: ".repeat(maps) + &"}".repeat(maps)
}

fn chain_of_merges(depth: usize) -> String {
    let mut text = String::from("a0: &a0 x\n");
    for level in 1..depth {
        text += &format!("a{level}: &a{level} {{<<: *a{}}}\n", level - 1);
    }
    text
}

#[test]
fn nesting_stops_at_256_levels_however_it_is_written() {
    let shapes = [
        nested_flow_lists,
        nested_block_lists,
        flow_maps_in_block_lists,
        chain_of_merges,
    ];
    for shape in shapes {
        assert!(parse(&shape(256)).is_ok());
        for depth in [257, 9000] {
            let error = parse(&shape(depth)).err().unwrap().to_string();
            assert!(error.contains("limit of 256"), "{error}");
        }
    }
}

#[test]
fn a_part_of_a_value_is_located_in_every_style() {
    for (text, is_located) in [
        ("a: &x !!str é HERE", true),
        ("a: one\n  HERE two", true),
        ("a: 'it''s HERE'", true),
        (
            r#"a: "\/\x41\u00e9\U0001F680\ud83d\ude80\n\t\ \x20\\\"HERE""#,
            true,
        ),
        ("a: \"one\\\r\n   HERE\"", true),
        ("a: |+2 # HEAD\n\n    one\n  HERE\n\n", true),
        ("a: >-\r\n  one\r\n  HERE\r\n", true),
        (r#"a: "H\x45RE""#, false),
        ("a: \"HE\\\n  RE\"", false),
    ] {
        let documents = parse(text).unwrap();
        let node = documents[0].root().get("a").unwrap();
        let at = node.text().unwrap().find("HERE").unwrap();
        let found = node.source_map().unwrap().locate(at..at + 4);
        assert_eq!(
            found.map(|span| &text[span]),
            is_located.then_some("HERE"),
            "{text}"
        );
    }
}

#[test]
fn a_route_leads_to_the_line_of_its_deepest_step() {
    let text = "# top\nversion: 1\nlist:\n  - &a\n    name: a\n  \
                - name: b\n    auth:\n      token: x\n  - *a\n";
    let step = |step: &str| step.parse().map_or(Step::Key(step.into()), Step::Index);
    let route = |dotted: &str| dotted.split('.').map(step).collect();
    let routes = [
        "list.1.auth.token",
        "version",
        "list.1.auth.gone",
        "list.1",
        "list.2",
        "list.9",
        "gone",
    ]
    .map(route);
    assert_eq!(lines_of(text, &routes), [8, 2, 7, 6, 9, 3, 1]);
    assert_eq!(lines_of("a: [", &routes[..1]), [1]);
}

#[test]
fn a_dense_text_takes_twelve_bytes_a_node_and_sixteen_a_document() {
    let documents = parse("a: [b, 'c', \"d\", {}]\n---\n---\ne\n").unwrap();
    let nodes = &documents[0].tree.nodes;
    assert_eq!(size_of_val(nodes.as_slice()), 9 * 12);
    assert!(size_of_val(documents.as_slice()) <= 3 * 16);
    for node in nodes {
        if let stored_node::Content::Scalar { decoded, .. } = node.content() {
            assert_eq!(decoded, None, "the value was copied");
        }
    }
}

#[test]
fn each_document_has_its_own_scalars_even_an_empty_one() {
    let documents = parse("a: [1]\n---\n---\n# none\n...\n[2, {b: 3, b: 4}]").unwrap();
    let texts_of = |document: &Document| {
        let scalars = document.scalars();
        String::from_iter(scalars.filter_map(|(_, _, scalar)| scalar.text()))
    };
    assert_eq!(
        Vec::from_iter(documents.iter().map(texts_of)),
        ["1", "", "", "24"]
    );
}

#[test]
fn every_item_of_a_long_list_is_found_by_its_index() {
    let text = String::from_iter((0..40).map(|index| format!("- {{n: {index}, more: [a, b]}}\n")));
    let documents = parse(&text).unwrap();
    let list = documents[0].root();
    for index in 0..40 {
        let number = list.item(index).unwrap().text_at(&["n"]).unwrap();
        assert_eq!(number, index.to_string());
    }
    assert!(list.item(40).is_none());
}
