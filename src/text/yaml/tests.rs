use super::*;

/// The text of `key` in the map `it` of the only document.
fn value(text: &str, key: &str) -> Option<String> {
    parse(text).unwrap()[0]
        .root()
        .text_at(&["it", key])
        .map(String::from)
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones() {
    let text = "a: &a {x: a, y: a}\nb: &b {<<: {w: deep}, y: b, z: b}\nit: {x: own, <<: [*a, *b]}";
    assert_eq!(
        ["x", "y", "z", "w"].map(|key| value(text, key).unwrap()),
        ["own", "a", "b", "deep"]
    );
    assert_eq!(value(text, "absent"), None);
    assert_eq!(value("it: [{x: 1}]", "x"), None);
}

#[test]
fn values_are_their_text_and_the_last_duplicate_wins() {
    let text = "it: {a: 1.10, 'b': 007, c: 1, \"c\": 2, d: ~, e: '~', f: }";
    let values = ["a", "b", "c", "d", "e", "f"].map(|key| value(text, key));
    assert_eq!(
        values.each_ref().map(Option::as_deref),
        [Some("1.10"), Some("007"), Some("2"), None, Some("~"), None]
    );
}

#[test]
fn an_alias_names_the_latest_anchor_and_never_its_own_parent() {
    assert_eq!(value("a: &x 1\nb: &x 2\nit: {k: *x}", "k").unwrap(), "2");
    for text in [
        "a: &a {<<: *a}",
        "a: &a [*a]",
        "a: *nowhere",
        "a: &a 1\n---\nb: *a",
    ] {
        assert!(parse(text).is_err_and(|error| error.is_syntax()), "{text}");
    }
}

#[test]
fn nesting_stops_at_256_levels_however_it_is_written() {
    let shapes: [fn(usize) -> String; 4] = [
        |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth)),
        |depth| format!("{}x", "- ".repeat(depth)),
        |depth| {
            format!(
                "{}{}{}",
                "- ".repeat(200),
                "{a: ".repeat(depth - 200),
                "}".repeat(depth - 200)
            )
        },
        |depth| {
            (1..depth).fold("a0: &a0 x\n".into(), |text, n| {
                text + &format!("a{n}: &a{n} {{<<: *a{}}}\n", n - 1)
            })
        },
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
    for (text, located) in [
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
            located.then_some("HERE"),
            "{text}"
        );
    }
}

#[test]
fn a_route_leads_to_the_line_of_its_deepest_step() {
    let text = "# top\nversion: 1\nlist:\n  - &a\n    name: a\n  - name: b\n    auth:\n      token: x\n  - *a\n";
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
