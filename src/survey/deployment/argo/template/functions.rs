//! The functions of Go, Sprig and Argo CD that ApplicationSets commonly use.

use serde_json::Value;

use crate::scan::paths::{file_name, folder};

/// A function whose result could be longer than this is not worked out.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// `None` if the function is not known here, or does not take these arguments.
pub fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let value = match (name, arguments) {
        ("default", [fallback, value]) => either(value, value, fallback),
        ("ternary", [yes, no, test]) => either(test, yes, no),
        ("or" | "coalesce", [.., last]) => {
            let first_true = arguments.iter().find(|value| is_true(value));
            first_true.unwrap_or(last).clone()
        }
        ("and", [.., last]) => {
            let first_false = arguments.iter().find(|value| !is_true(value));
            first_false.unwrap_or(last).clone()
        }
        ("not" | "empty", [value]) => (!is_true(value)).into(),
        ("eq", [value, others @ ..]) => others.contains(value).into(),
        ("ne", [one, other]) => (one != other).into(),
        ("hasKey", [Value::Object(map), Value::String(key)]) => map.contains_key(key).into(),
        ("dig", [keys @ .., fallback, map]) => match dig(keys, map)? {
            Value::Null => fallback.clone(),
            found => found.clone(),
        },
        ("list", _) => arguments.into(),
        ("first", [Value::Array(items)]) => items.first()?.clone(),
        ("last", [Value::Array(items)]) => items.last()?.clone(),
        ("toJson", [value]) => value.to_string().into(),
        ("toYaml", [value]) => serde_yaml::to_string(value).ok()?.trim_end().into(),
        _ => {
            let texts: Vec<String> = arguments.iter().map(printed).collect::<Option<_>>()?;
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            call_on_texts(name, &texts)?
        }
    };
    Some(value)
}

fn call_on_texts(name: &str, arguments: &[&str]) -> Option<Value> {
    let value = match (name, arguments) {
        ("toString", [text]) => (*text).into(),
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("trim", [text]) => text.trim().into(),
        ("quote", [text]) => Value::from(*text).to_string().into(),
        ("squote", [text]) => format!("'{text}'").into(),
        ("normalize", [text]) => normalized(text).into(),
        ("base", [path]) => file_name(path).into(),
        ("dir", [path]) if path.contains('/') => folder(path).into(),
        ("trimPrefix", [prefix, text]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimSuffix", [suffix, text]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("hasPrefix", [prefix, text]) => text.starts_with(prefix).into(),
        ("hasSuffix", [suffix, text]) => text.ends_with(suffix).into(),
        ("contains", [part, text]) => text.contains(part).into(),
        ("splitList", [separator, text]) => text.split(separator).collect(),
        ("replace", [old, new, text]) => replaced(text, old, new)?.into(),
        ("trunc", [count, text]) => {
            let kept: String = text.chars().take(count.parse().ok()?).collect();
            kept.into()
        }
        ("indent", [width, text]) => indented(text, width)?.into(),
        ("nindent", [width, text]) => format!("\n{}", indented(text, width)?).into(),
        ("printf", [format, values @ ..]) => formatted(format, values)?.into(),
        _ => return None,
    };
    Some(value)
}

/// Whether `if` takes this value for true.
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

/// How a template writes a scalar. `None` for anything else, and for a missing value.
pub fn printed(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// The text as Argo CD makes it fit for the name of an object.
pub fn normalized(text: &str) -> String {
    const MAX_NAME_CHARS: usize = 253;
    let is_unfit = |letter: char| !letter.is_ascii_alphanumeric() && letter != '.';
    let mut name = text.to_lowercase().replace(is_unfit, "-");
    name.truncate(MAX_NAME_CHARS);
    name.trim_matches(['-', '.']).into()
}

fn either(test: &Value, if_true: &Value, if_false: &Value) -> Value {
    let chosen = if is_true(test) { if_true } else { if_false };
    chosen.clone()
}

/// The value under these keys. It is null if one is missing, and `None` if one leads into no map.
fn dig<'v>(keys: &[Value], map: &'v Value) -> Option<&'v Value> {
    let mut value = map;
    for key in keys {
        if !value.is_null() && !value.is_object() {
            return None;
        }
        value = &value[key.as_str()?];
    }
    Some(value)
}

fn replaced(text: &str, old: &str, new: &str) -> Option<String> {
    let growth = text.matches(old).count().checked_mul(new.len())?;
    (growth <= MAX_TEXT_BYTES).then(|| text.replace(old, new))
}

fn indented(text: &str, width: &str) -> Option<String> {
    let blanks = " ".repeat(width.parse::<u8>().ok()?.into());
    let inner = replaced(text, "\n", &format!("\n{blanks}"))?;
    Some(blanks + &inner)
}

/// Go's `printf`, for the verbs that write a value as it is.
fn formatted(format: &str, values: &[&str]) -> Option<String> {
    let mut pieces = format.split('%');
    let mut text = pieces.next()?.to_owned();
    let mut values = values.iter();
    for piece in pieces {
        text += values.next()?;
        text += piece.strip_prefix(['s', 'v', 'd'])?;
    }
    Some(text)
}
