//! Tags such as `!!str`, which say how a value is to be read.

use serde_saphyr::granit_parser as parser;

use super::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    Absent,
    Null,
    Bool,
    Int,
    Float,
    Str,
    Binary,
    Timestamp,
    Merge,
    /// It changes nothing, like CloudFormation's `!Ref`.
    Other,
}

impl Tag {
    /// Refuses a tag that is for values of another shape.
    pub fn read(written: Option<&parser::Tag>, shape: Shape) -> Result<Self, Problem> {
        let Some(written) = written else { return Ok(Self::Absent) };
        let (tag, tagged_shape) = match written.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("null") => (Self::Null, Shape::Scalar),
            Some("bool") => (Self::Bool, Shape::Scalar),
            Some("int") => (Self::Int, Shape::Scalar),
            Some("float") => (Self::Float, Shape::Scalar),
            Some("str") => (Self::Str, Shape::Scalar),
            Some("binary") => (Self::Binary, Shape::Scalar),
            Some("timestamp") => (Self::Timestamp, Shape::Scalar),
            Some("merge") => (Self::Merge, Shape::Scalar),
            Some("seq") => (Self::Other, Shape::List),
            Some("map") => (Self::Other, Shape::Map),
            // A bare `!` keeps a scalar as text.
            _ if written.suffix_in_namespace("!").as_deref() == Some("") => (Self::Str, shape),
            _ => (Self::Other, shape),
        };
        if tagged_shape == shape { Ok(tag) } else { Err(Problem::MisplacedTag(written.original())) }
    }
}
