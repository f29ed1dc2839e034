//! A throwaway certificate authority, made afresh by each process.

use std::sync::LazyLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair, SanType};

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Of the server's certificate and of every client's.
    pub(crate) key: KeyPair,
    pub(crate) server: rcgen::Certificate,
}

pub static AUTHORITY: LazyLock<Authority> =
    LazyLock::new(|| Authority::generate().expect("the parameters are fixed and valid"));

impl Authority {
    fn generate() -> Result<Self, rcgen::Error> {
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name.push(DnType::CommonName, "chainproof");
        let issuer = CertifiedIssuer::self_signed(root, new_key()?)?;
        let key = new_key()?;
        let server = CertificateParams::new(["localhost".to_owned()])?.signed_by(&key, &issuer)?;
        Ok(Self { issuer, key, server })
    }

    /// As Istio issues one: no subject, and the SPIFFE ID as its only name.
    pub(crate) fn workload_certificate(&self, principal: &str) -> Result<rcgen::Certificate, rcgen::Error> {
        let mut workload = CertificateParams::default();
        workload.distinguished_name = DistinguishedName::new();
        workload.subject_alt_names = vec![SanType::URI(principal.try_into()?)];
        workload.signed_by(&self.key, &self.issuer)
    }

    pub fn root_pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn server_pem(&self) -> String {
        self.server.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }
}
