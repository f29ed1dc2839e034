//! TLS for the client and the loopback upstream, with certificates from the harness's own authority.

use std::io;
use std::sync::Arc;

use chainproof_model::config::{Dial, Tls};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client};

use crate::instrument::AUTHORITY;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but unlike aws-lc it builds without CMake")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// For the clients of other crates. A program that uses the library may have chosen its own provider already.
pub fn install_provider() {
    let _ = provider().install_default();
}

fn with_key(certificate: &rcgen::Certificate) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
    (vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(AUTHORITY.key_der().into()))
}

pub(super) fn acceptor() -> io::Result<TlsAcceptor> {
    let (chain, key) = with_key(&AUTHORITY.server);
    let builder = ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    Ok(Arc::new(
        builder
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(io::Error::other)?,
    )
    .into())
}

/// With mTLS, the client is `principal`.
pub(super) async fn connect(
    stream: TcpStream,
    dial: &Dial,
    principal: &str,
) -> io::Result<client::TlsStream<TcpStream>> {
    let verifier = Arc::new(Pinned(provider().signature_verification_algorithms));
    let builder = ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
    let mut config = match dial.tls {
        Tls::None | Tls::Tls if !dial.from.has_identity() => builder.with_no_client_auth(),
        _ => {
            let (chain, key) = with_key(&AUTHORITY.workload_certificate(principal).map_err(io::Error::other)?);
            builder.with_client_auth_cert(chain, key).map_err(io::Error::other)?
        }
    };
    config.alpn_protocols =
        dial.alpn.iter().filter(|name| (1..256).contains(&name.len())).map(|name| name.clone().into()).collect();
    // An address in place of a name sends no SNI.
    let name =
        dial.sni.clone().and_then(|sni| ServerName::try_from(sni).ok()).unwrap_or_else(|| dial.destination.ip().into());
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

/// Trusts the harness's certificate under any name, since a scenario chooses the SNI.
#[derive(Debug)]
struct Pinned(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        (leaf == AUTHORITY.server.der())
            .then(ServerCertVerified::assertion)
            .ok_or(rustls::CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
