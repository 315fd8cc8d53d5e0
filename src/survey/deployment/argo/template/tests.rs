//! Tests the part of Go's template language that is filled in.

use proptest::prelude::*;
use serde_json::json;

use super::*;

fn fill(template: &str, budget: &Budget) -> String {
    let parameters = json!({"env": "Prod", "on": true, "list": ["a", "b"], "map": {"k-1": "v"}});
    Filler::new(Style::Go, &parameters, false, budget).fill_text(template)
}

#[test]
fn fields_functions_and_blocks_are_filled_in() {
    let cases = [
        (r#"{{ index .map "k-1" }}{{ index .list 1 }}"#, "vb"),
        (
            r#"{{ .env | lower | replace "o" "0" | quote }}"#,
            "\"pr0d\"",
        ),
        (
            r#"{{ default (printf "%s-x" .env) .missing.inner }}"#,
            "Prod-x",
        ),
        (r#"{{ dig "map" "none" "fallback" . }}"#, "fallback"),
        (
            "a {{- /* }} */ -}} b {{`{{ .Values.x }}`}}",
            "ab {{ .Values.x }}",
        ),
        (
            r#"{{if eq .env "dev"}}1{{else if and .on (not .off)}}2{{else}}3{{end}}"#,
            "2",
        ),
        (
            "{{range $i, $v := .list}}{{$i}}{{$v}}{{.}}{{$.env}}{{end}}",
            "0aaProd1bbProd",
        ),
        ("{{$x := 1}}{{with .list}}{{$x = last .}}{{end}}{{$x}}", "b"),
        ("a:{{ toYaml .map | nindent 2 }}", "a:\n  k-1: v"),
    ];
    for (template, expected) in cases {
        assert_eq!(fill(template, &Budget::default()), expected);
    }
}

#[test]
fn what_is_not_understood_gets_a_stand_in_or_is_left_out() {
    let cases = [
        ("v{{ sha1sum .env | lower }}", "vtagpin-stand-in"),
        ("{{ if odd .env }}a{{ end }}", STAND_IN),
        ("{{ if .on }}", STAND_IN),
        (
            "a: {{ odd }}\n{{ odd }}\nb: 1",
            "a: tagpin-stand-in\n\nb: 1",
        ),
    ];
    for (template, expected) in cases {
        assert_eq!(fill(template, &Budget::default()), expected);
    }
}

#[test]
fn nested_loops_stop_when_the_budget_is_spent() {
    let template = "{{range list 1 2 3 4 5 6 7 8}}".repeat(30) + "x" + &"{{end}}".repeat(30);
    let budget = Budget::default();
    budget.spend(MAX_WORK - 10_000);
    assert!(fill(&template, &budget).len() < 10_000);
    assert!(budget.is_spent());
}

proptest! {
    #[test]
    fn no_template_causes_a_panic(
        template in r#"(\{\{|\}\}|[-"`\\()|$.é \n]|if |range |else|end|\.list|:=|/\*|\*/){0,24}"#
    ) {
        fill(&template, &Budget::default());
    }
}
