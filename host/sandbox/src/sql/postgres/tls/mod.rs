//! TLS to a PostgreSQL server.

mod names;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CertificateError, ClientConfig};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

use self::verifier::Verifier;

#[derive(Clone)]
pub(super) struct Tls {
    /// The server's.
    pub(super) name: String,
    /// `None` is the system's.
    pub(super) roots: Option<PathBuf>,
    /// Under the system's roots the name is always checked, since they sign for anybody.
    pub(super) checks_name: bool,
    /// The client's, with its `key`.
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

impl Tls {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.roots {
            None => builder.with_platform_verifier()?,
            Some(path) => {
                let trusted = certificates(path).context("its sslrootcert cannot be read")?;
                let verifier = Verifier::new(trusted, self.checks_name, algorithms);
                builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
            }
        };
        let mut config = match &self.certificate {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let chain = certificates(path).context("its sslcert cannot be read")?;
                let key = self.key.as_ref().context("its sslcert needs an sslkey")?;
                let key = PrivateKeyDer::from_pem_file(key)
                    .context("its sslkey cannot be read as a PEM key with no passphrase")?;
                builder
                    .with_client_auth_cert(chain, key)
                    .context("its sslcert must be a version 3 certificate for its sslkey")?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "it holds no certificate in PEM form");
    Ok(certificates)
}

/// rustls's own words would give the server's name.
pub(super) fn explain(error: &rustls::Error) -> anyhow::Error {
    use CertificateError::*;
    let rustls::Error::InvalidCertificate(fault) = error else {
        return anyhow!("TLS with its server failed: {error}");
    };
    match fault {
        NotValidForName | NotValidForNameContext { .. } => anyhow!(
            "its server's TLS certificate is for another name; the user can put that name in its \
             URL, or add sslmode=verify-ca and sslrootcert=FILE"
        ),
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => anyhow!(
            "its server's TLS certificate has expired or is not yet valid; the user can have it \
             renewed, or set this machine's clock"
        ),
        _ => anyhow!(
            "its server's TLS certificate cannot be trusted; the user can add sslrootcert=FILE to \
             its URL, with that certificate or the one that signed it"
        ),
    }
}
