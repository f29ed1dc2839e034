//! Why a resource does not get into the cluster.

use std::fmt;

#[derive(Clone)]
pub struct Refusal {
    /// The rule of ordering.md, where the cause does not speak for itself.
    pub rule: Option<&'static str>,
    pub cause: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.rule {
            Some(rule) => write!(f, "{} ({rule})", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}
