//! What a rule of an `rbac` filter matches, in a line.

use std::fmt;

use chainproof_xds::proto::items;
use serde_json::Value;

#[derive(PartialEq)]
pub enum Condition {
    /// With no parts, it holds for every request.
    All(Vec<Condition>),
    /// With no parts, it holds for none.
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// The innermost fields of one matcher.
    Matcher(Vec<String>),
}

/// Gives the innermost fields of a value.
type Fields<'a> = &'a dyn Fn(&Value) -> Vec<String>;

impl Condition {
    /// `None` unless the value is a policy, or a permission or a principal that is made of others.
    pub fn of(value: &Value, fields: Fields) -> Option<Self> {
        let one = |rule: &Value| Self::of(rule, fields).unwrap_or_else(|| Self::Matcher(fields(rule)));
        let each = |rules: &Value| Vec::from_iter(items(rules).iter().map(one));
        if value.get("permissions").or(value.get("principals")).is_some() {
            let lists = ["permissions", "principals"].map(|list| Self::any(each(&value[list])));
            let expressions = ["condition", "checked_condition"].into_iter().filter_map(|field| value.get(field));
            return Some(Self::all(lists.into_iter().chain(expressions.map(one)).collect()));
        }
        let (kind, inner) = value.as_object().filter(|rule| rule.len() == 1)?.iter().next()?;
        Some(match kind.as_str() {
            "any" if inner == true => Self::All(Vec::new()),
            "and_rules" => Self::all(each(&inner["rules"])),
            "and_ids" => Self::all(each(&inner["ids"])),
            "or_rules" => Self::any(each(&inner["rules"])),
            "or_ids" => Self::any(each(&inner["ids"])),
            "not_rule" | "not_id" => one(inner).negated(),
            _ => return None,
        })
    }

    fn all(parts: Vec<Self>) -> Self {
        let never = Self::Any(Vec::new());
        let flat = parts.into_iter().flat_map(|part| if let Self::All(inner) = part { inner } else { vec![part] });
        let mut flat: Vec<_> = flat.collect();
        match flat.len() {
            _ if flat.contains(&never) => never,
            1 => flat.remove(0),
            _ => Self::All(flat),
        }
    }

    fn any(parts: Vec<Self>) -> Self {
        let always = Self::All(Vec::new());
        let flat = parts.into_iter().flat_map(|part| if let Self::Any(inner) = part { inner } else { vec![part] });
        let mut flat: Vec<_> = flat.collect();
        match flat.len() {
            _ if flat.contains(&always) => always,
            1 => flat.remove(0),
            _ => Self::Any(flat),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::All(parts) if parts.is_empty() => Self::Any(parts),
            Self::Any(parts) if parts.is_empty() => Self::All(parts),
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    /// As a part of another condition.
    fn nested(&self) -> String {
        match self {
            Self::Matcher(fields) if fields.len() == 1 => self.to_string(),
            Self::Not(_) => self.to_string(),
            _ => format!("({self})"),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let joined = |parts: &[Self], word| itertools::join(parts.iter().map(Self::nested), word);
        match self {
            Self::All(parts) if parts.is_empty() => f.write_str("any request"),
            Self::Any(parts) if parts.is_empty() => f.write_str("no request"),
            Self::All(parts) => f.write_str(&joined(parts, " and ")),
            Self::Any(parts) => f.write_str(&joined(parts, " or ")),
            Self::Not(inner) => write!(f, "not {}", inner.nested()),
            Self::Matcher(fields) => f.write_str(&fields.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::brief;

    #[test]
    fn a_rule_is_described_by_what_it_matches() {
        let any = json!({"any": true});
        let path = |path: &str| json!({"url_path": {"path": {"exact": path}}});
        let not = |rule| json!({"not_rule": rule});
        let all = |rules| json!({"and_rules": {"rules": rules}});
        let policy = |permissions, principals| json!({"permissions": permissions, "principals": principals});
        let of_anyone = |permissions| policy(permissions, json!([any]));
        let nothing = policy(json!([not(any.clone())]), json!([{"not_id": any}]));
        let cases = [
            (of_anyone(json!([all(json!([any]))])), "{any request}"),
            (nothing.clone(), "{no request}"),
            (policy(json!([path("/a")]), json!([{"not_id": any}])), "{no request}"),
            (of_anyone(json!([path("/a"), any])), "{any request}"),
            (of_anyone(json!([path("/a"), not(any.clone())])), r#"{exact: "/a"}"#),
            (of_anyone(json!([not(not(path("/a")))])), r#"{exact: "/a"}"#),
            (of_anyone(json!([not(all(json!([path("/a"), path("/b")])))])), r#"{not (exact: "/a" and exact: "/b")}"#),
            (of_anyone(json!([path("/a"), not(path("/b"))])), r#"{exact: "/a" or not exact: "/b"}"#),
            (policy(json!([any]), json!([{"not_id": {"authenticated": {}}}])), "{not authenticated: {}}"),
            (json!({"policies": {"a": nothing, "b": of_anyone(json!([any]))}}), "{no request, any request}"),
        ];
        for (value, expected) in cases {
            assert_eq!(brief(&value), expected, "{value}");
        }
    }
}
