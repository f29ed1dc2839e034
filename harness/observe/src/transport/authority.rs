//! Throwaway certificate authorities, made afresh by each process.

use std::sync::LazyLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair, SanType};

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Of the server's certificate and of every client's.
    pub(crate) key: KeyPair,
    pub(crate) server: rcgen::Certificate,
}

pub static AUTHORITY: LazyLock<Authority> =
    LazyLock::new(|| Authority::generate("chainproof").expect("the parameters are fixed and valid"));

/// Signs the workloads' certificates on a path, so that a proxy which trusts only one of the two refuses the other's.
pub static MESH_AUTHORITY: LazyLock<Authority> =
    LazyLock::new(|| Authority::generate("chainproof mesh").expect("the parameters are fixed and valid"));

/// No proxy trusts it.
pub static UNKNOWN_AUTHORITY: LazyLock<Authority> =
    LazyLock::new(|| Authority::generate("chainproof untrusted").expect("the parameters are fixed and valid"));

impl Authority {
    fn generate(name: &str) -> Result<Self, rcgen::Error> {
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(root, new_key()?)?;
        let key = new_key()?;
        let server = CertificateParams::new(["localhost".to_owned()])?.signed_by(&key, &issuer)?;
        Ok(Self { issuer, key, server })
    }

    /// As Istio issues one, it has no subject. A name is a SPIFFE ID or a host.
    pub(crate) fn certificate(&self, names: &[impl AsRef<str>]) -> Result<rcgen::Certificate, rcgen::Error> {
        let as_name = |name: &str| {
            Some(if name.contains("://") {
                SanType::URI(name.try_into().ok()?)
            } else {
                SanType::DnsName(name.try_into().ok()?)
            })
        };
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = DistinguishedName::new();
        parameters.subject_alt_names = names.iter().filter_map(|name| as_name(name.as_ref())).collect();
        parameters.signed_by(&self.key, &self.issuer)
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
