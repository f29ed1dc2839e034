//! The words in which the schemas are written.

use serde_json::Value;

use crate::dialect::Crds;

/// What a value must look like.
#[derive(Clone, Copy)]
pub struct Shape {
    pub form: Form,
    /// What the API server demands of it.
    pub schema_rules: &'static [Rule],
    /// What Istio's webhook demands besides.
    pub webhook_rules: &'static [Rule],
}

#[derive(Clone, Copy)]
pub enum Form {
    Any,
    Text,
    Boolean,
    Integer,
    Number,
    Choice(&'static [&'static str]),
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [Field]),
    /// An object of which only these fields are checked.
    Partial(&'static [Field]),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub is_required: bool,
    /// It cannot change which filters a request meets, how it is routed, or how it is answered.
    pub is_harmless: bool,
    /// The first release that has it.
    pub since: Option<Crds>,
    /// The rule of ordering.md that covers it, where that is not its parent's.
    pub rule: Option<&'static str>,
}

/// A demand on a value. Each text completes "`field` must …".
#[derive(Clone, Copy)]
pub enum Rule {
    Holds(fn(&Value) -> bool, &'static str),
    Text(fn(&str) -> bool, &'static str),
    /// Every key of a map.
    Keys(fn(&str) -> bool, &'static str),
    /// Characters, items or entries.
    Size(usize, usize),
    Range(i64, i64),
    AtMostOne(&'static [&'static str]),
    AtLeastOne(&'static [&'static str]),
    /// No two items of a list have the same value at this JSON Pointer.
    Unique(&'static str),
    /// A member of a choice that came with this release.
    MemberSince(&'static str, Crds),
}

const fn shape(form: Form) -> Shape {
    Shape { form, schema_rules: &[], webhook_rules: &[] }
}

pub const ANY: Shape = shape(Form::Any);
pub const TEXT: Shape = shape(Form::Text);
pub const BOOLEAN: Shape = shape(Form::Boolean);
pub const INTEGER: Shape = shape(Form::Integer);
pub const NUMBER: Shape = shape(Form::Number);
pub const TEXTS: Shape = list(&TEXT);
pub const TEXT_MAP: Shape = map(&TEXT);
pub const NOT_EMPTY: Rule = Rule::Size(1, usize::MAX);
pub const SOME_TEXT: Shape = TEXT.schema(&[NOT_EMPTY]);
pub const INT32: Shape = INTEGER.schema(&[Rule::Range(i32::MIN as i64, i32::MAX as i64)]);
pub const UINT32: Shape = INTEGER.schema(&[Rule::Range(0, u32::MAX as i64)]);
pub const PORT: Shape = INTEGER.schema(&[Rule::Range(1, 65535)]);

pub const fn choice(members: &'static [&'static str]) -> Shape {
    shape(Form::Choice(members))
}

pub const fn list(item: &'static Shape) -> Shape {
    shape(Form::List(item))
}

pub const fn map(value: &'static Shape) -> Shape {
    shape(Form::Map(value))
}

pub const fn object(fields: &'static [Field]) -> Shape {
    shape(Form::Object(fields))
}

pub const fn partial(fields: &'static [Field]) -> Shape {
    shape(Form::Partial(fields))
}

pub const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, is_required: false, is_harmless: false, since: None, rule: None }
}

pub const fn required(name: &'static str, shape: Shape) -> Field {
    Field { is_required: true, ..field(name, shape) }
}

pub const fn harmless(name: &'static str, shape: Shape) -> Field {
    field(name, shape).harmless()
}

impl Field {
    pub const fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    pub const fn under(self, rule: &'static str) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub const fn since(self, release: Crds) -> Self {
        Self { since: Some(release), ..self }
    }
}

impl Shape {
    pub const fn schema(self, schema_rules: &'static [Rule]) -> Self {
        Self { schema_rules, ..self }
    }

    pub const fn webhook(self, webhook_rules: &'static [Rule]) -> Self {
        Self { webhook_rules, ..self }
    }

    /// Whether the part of `value` at these steps is harmless, or holds nothing but what is.
    pub fn is_harmless(&self, value: &Value, steps: &[String]) -> bool {
        let within = |key: &str, inner: &Value, rest: &[String]| match self.form {
            Form::Object(fields) => fields
                .iter()
                .any(|field| field.name == key && (field.is_harmless || field.shape.is_harmless(inner, rest))),
            Form::List(shape) | Form::Map(shape) => shape.is_harmless(inner, rest),
            _ => false,
        };
        match (steps, value) {
            ([step, rest @ ..], Value::Array(items)) => {
                step.parse().ok().and_then(|index: usize| items.get(index)).is_some_and(|item| within(step, item, rest))
            }
            ([step, rest @ ..], _) => within(step, &value[step], rest),
            ([], Value::Array(items)) => items.iter().all(|item| within("", item, &[])),
            // An empty map may switch something on.
            ([], Value::Object(map)) => !map.is_empty() && map.iter().all(|(key, inner)| within(key, inner, &[])),
            ([], _) => false,
        }
    }
}

/// Whether a message has a field, in protobuf's sense: an empty string or list is none.
pub fn has(value: &Value, name: &str) -> bool {
    match &value[name] {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

pub fn has_any(value: &Value, names: &[&str]) -> bool {
    names.iter().any(|name| has(value, name))
}
