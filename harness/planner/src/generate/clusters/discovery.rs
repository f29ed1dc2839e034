//! The types of cluster (CL4).

/// How a cluster finds its endpoints.
#[derive(Clone, Copy, PartialEq)]
pub enum Discovery {
    Static,
    Eds,
    StrictDns,
    LogicalDns,
    OriginalDestination,
}

impl Discovery {
    /// As a cluster's `type` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Static => "STATIC",
            Self::Eds => "EDS",
            Self::StrictDns => "STRICT_DNS",
            Self::LogicalDns => "LOGICAL_DNS",
            Self::OriginalDestination => "ORIGINAL_DST",
        }
    }
}
