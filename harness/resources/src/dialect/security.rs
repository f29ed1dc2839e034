//! What differs in how security policies are translated.

#[derive(Debug)]
pub struct Security {
    /// The text around a `*` in a principal or a namespace is taken literally (AZ4).
    pub escaped_identity_patterns: bool,
    /// A JWT rule can name more claims to split at spaces, and the list is sorted (AZ9).
    pub space_delimited_claims: bool,
    /// The key `source.trustDomain` (AZ2).
    pub trust_domain_conditions: bool,
    /// Older releases give ztunnel a dry-run policy like any other, and it enforces that (ZT3).
    pub ztunnel_skips_dry_run: bool,
}

pub(super) const SECURITY_1_27: Security = Security {
    escaped_identity_patterns: false,
    space_delimited_claims: false,
    trust_domain_conditions: false,
    ztunnel_skips_dry_run: false,
};
pub(super) const SECURITY_1_28: Security =
    Security { escaped_identity_patterns: true, space_delimited_claims: true, ..SECURITY_1_27 };
pub(super) const SECURITY_1_29: Security = Security { ztunnel_skips_dry_run: true, ..SECURITY_1_28 };
pub(super) const SECURITY_1_30: Security = Security { trust_domain_conditions: true, ..SECURITY_1_29 };
