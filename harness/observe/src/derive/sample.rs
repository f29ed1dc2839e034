//! A text that one of Envoy's matchers accepts.

use chainproof_xds::proto::text;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

/// What stands for a wildcard.
pub(super) const ANY: &str = "x";
/// Nested repeats multiply, so a short expression can ask for any length.
const MOST_BYTES: usize = 2048;

/// Of a `StringMatcher`.
pub(super) fn of_string(matcher: &Value) -> Option<String> {
    let literal = ["exact", "prefix", "contains"].into_iter().find_map(|kind| matcher[kind].as_str());
    let suffix = || matcher["suffix"].as_str().map(|suffix| format!("{ANY}{suffix}"));
    literal.map(str::to_owned).or_else(suffix).or_else(|| of_regex(matcher["safe_regex"]["regex"].as_str()?))
}

/// Of a `HeaderMatcher` or a `QueryParameterMatcher`, were it not inverted.
pub(super) fn of_header(matcher: &Value) -> String {
    let older = || ["exact_match", "prefix_match", "suffix_match"].into_iter().find_map(|kind| matcher[kind].as_str());
    of_string(&matcher["string_match"]).unwrap_or_else(|| older().unwrap_or(ANY).to_owned())
}

/// Of a path template, such as `/users/{id}/**`.
pub(super) fn of_template(policy: &Value) -> Option<String> {
    let template = text(policy["typed_config"].get("path_template")?);
    let segments = template.split('/').map(|segment| if segment.contains(['*', '{', '}']) { ANY } else { segment });
    Some(itertools::join(segments, "/"))
}

pub(super) fn of_regex(pattern: &str) -> Option<String> {
    let mut sample = Vec::new();
    write(&regex_syntax::parse(pattern).ok()?, &mut sample, &mut (4 * MOST_BYTES))?;
    String::from_utf8(sample).ok().filter(|sample| sample.len() <= MOST_BYTES)
}

/// The first alternative of each choice, and the fewest repeats.
fn write(expression: &Hir, sample: &mut Vec<u8>, steps_left: &mut usize) -> Option<()> {
    *steps_left = steps_left.checked_sub(1)?;
    match expression.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => sample.extend(&literal.0),
        HirKind::Class(class) => {
            let holds = |byte: &u8| match class {
                Class::Unicode(class) => {
                    class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(*byte)))
                }
                Class::Bytes(class) => class.iter().any(|range| (range.start()..=range.end()).contains(byte)),
            };
            sample.push(b"x1".iter().copied().chain(b'a'..=b'z').chain(b'!'..=b'~').find(holds)?);
        }
        HirKind::Repetition(repeat) => (0..repeat.min).try_for_each(|_| write(&repeat.sub, sample, steps_left))?,
        HirKind::Capture(group) => write(&group.sub, sample, steps_left)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, sample, steps_left))?,
        HirKind::Alternation(choices) => write(choices.first()?, sample, steps_left)?,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regular_expression_gives_a_text_that_it_matches() {
        let cases = [
            (r"^/v[0-9]+/(users|teams)/[^/]{2}\.json$", Some("/v1/users/xx.json")),
            (".*/ns/shop/.*", Some("/ns/shop/")),
            ("((a{1000}){1000}){1000}", None),
            ("(", None),
        ];
        for (pattern, expected) in cases {
            assert_eq!(of_regex(pattern).as_deref(), expected, "{pattern}");
        }
    }
}
