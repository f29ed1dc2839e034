//! TLS for the client and the loopback upstream, with certificates from the harness's own authority.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::transport::Stream;
use crate::transport::authority::{AUTHORITY, Authority, MESH_AUTHORITY, UNKNOWN_AUTHORITY};
use crate::transport::opening::ClientHello;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but unlike aws-lc it builds without CMake")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// For reqwest and tonic, which use the default provider. A program that uses the library may have set one already.
pub fn install_provider() {
    let _ = provider().install_default();
}

fn with_key(
    authority: &Authority,
    names: &[impl AsRef<str>],
) -> io::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let certificate = authority.certificate(names).map_err(io::Error::other)?;
    Ok((vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(authority.key.serialize_der().into())))
}

/// What a server shows to a client that checks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ServerCertificate {
    #[default]
    Trusted,
    Untrusted,
    WrongName,
}

/// Ends the TLS that `hello` starts. A trusted certificate is for these names, from the authority of such a client.
pub async fn accept(
    stream: Stream,
    hello: &ClientHello,
    names: &[String],
    shown: ServerCertificate,
) -> io::Result<Stream> {
    let trusted = if hello.is_of_mesh() { &MESH_AUTHORITY } else { &AUTHORITY };
    let (chain, key) = match shown {
        ServerCertificate::Trusted => with_key(trusted, names),
        ServerCertificate::Untrusted => with_key(&UNKNOWN_AUTHORITY, names),
        ServerCertificate::WrongName => with_key(trusted, &["wrong-name.invalid"]),
    }?;
    let builder = ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let mut config = config.map_err(io::Error::other)?;
    let offered = hello.alpn.iter().filter(|name| ["h2", "http/1.1"].contains(&name.as_str()));
    config.alpn_protocols = offered.map(|name| name.clone().into()).collect();
    Ok(Box::new(TlsAcceptor::from(Arc::new(config)).accept(stream).await?))
}

/// What a client shows to a server that asks for a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientCertificate {
    Trusted,
    Untrusted,
    None,
}

/// What the client says in its handshake.
pub struct Hello<'a> {
    pub destination: IpAddr,
    pub sni: Option<&'a str>,
    pub alpn: &'a [String],
    pub certificate: ClientCertificate,
    /// The SPIFFE ID on that.
    pub principal: &'a str,
}

pub struct Secured {
    pub stream: Stream,
    /// Whether ALPN chose HTTP/2.
    pub is_h2: bool,
}

pub async fn connect(stream: Stream, hello: Hello<'_>) -> io::Result<Secured> {
    let connector = TlsConnector::from(Arc::new(client_config(&hello)?));
    // An address in place of a name sends no SNI.
    let name = hello.sni.and_then(|sni| ServerName::try_from(sni.to_owned()).ok());
    let stream = connector.connect(name.unwrap_or_else(|| hello.destination.into()), stream).await?;
    Ok(Secured { is_h2: stream.get_ref().1.alpn_protocol() == Some(b"h2"), stream: Box::new(stream) })
}

fn client_config(hello: &Hello) -> io::Result<ClientConfig> {
    let verifier = Arc::new(AnyServer(provider().signature_verification_algorithms));
    let builder = ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
    let issuer = match hello.certificate {
        ClientCertificate::Trusted => Some(&AUTHORITY),
        ClientCertificate::Untrusted => Some(&UNKNOWN_AUTHORITY),
        ClientCertificate::None => None,
    };
    let mut config = match issuer {
        None => builder.with_no_client_auth(),
        Some(issuer) => {
            let (chain, key) = with_key(issuer, &[hello.principal])?;
            builder.with_client_auth_cert(chain, key).map_err(io::Error::other)?
        }
    };
    config.alpn_protocols =
        hello.alpn.iter().filter(|name| (1..256).contains(&name.len())).map(|name| name.clone().into()).collect();
    Ok(config)
}

/// Every server is on a private socket, and has a certificate of the harness's own in place of its real one.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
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
