//! Whose CRDs are installed. The schemas say which fields each of these brought.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crds {
    Istio127,
    Istio128,
    Istio129,
    Istio130,
    Istio131,
}

impl Crds {
    /// No release has dropped a field.
    pub fn has_fields_of(self, other: Self) -> bool {
        self as u8 >= other as u8
    }
}
