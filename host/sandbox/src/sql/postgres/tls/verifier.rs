//! Verifies a server against the user's `sslrootcert`, as libpq does.
//!
//! The recipes in PostgreSQL's manual make two kinds of certificate that the web's rules refuse: one
//! that signs itself and so is marked as an authority, and one of version 1.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

use super::names;

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        trusted: Vec<CertificateDer<'static>>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self { trusted, checks_name, algorithms }
    }

    /// For version 1, which webpki does not parse. The signer must itself be in the file.
    fn is_signed(&self, certificate: &Certificate) -> bool {
        let Ok(signed) = certificate.tbs_certificate.to_der() else { return false };
        let kind = identifier(&certificate.signature_algorithm);
        let algorithms: Vec<_> = self
            .algorithms
            .all
            .iter()
            .copied()
            .filter(|it| *it.signature_alg_id() == kind)
            .collect();
        self.trusted.iter().filter_map(|it| parse(it).ok()).any(|signer| {
            let is_authority = match signer.tbs_certificate.get::<BasicConstraints>() {
                Ok(Some((_, constraints))) => constraints.ca,
                _ => signer.tbs_certificate.version == Version::V1,
            };
            is_authority
                && signer.tbs_certificate.subject == certificate.tbs_certificate.issuer
                && has_signed(&signer, &signed, certificate.signature.raw_bytes(), &algorithms)
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = parse(presented)?;
        let fields = &certificate.tbs_certificate;
        if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }

        let is_trusted = self.trusted.iter().any(|it| it[..] == presented[..])
            || (fields.version == Version::V1 && self.is_signed(&certificate));
        if !is_trusted {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            let parsed = ParsedCertificate::try_from(presented)?;
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, all)?;
        }

        // An authority's limits on names are applied to alternative names alone.
        let is_unlimited = |der: &CertificateDer<'_>| {
            parse(der).is_ok_and(|it| it.tbs_certificate.filter::<NameConstraints>().count() == 0)
        };
        let trusts_subject =
            intermediates.iter().all(is_unlimited) && self.trusted.iter().all(is_unlimited);
        if self.checks_name && !names::is_for(fields, name, trusts_subject) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        has_signed(&parse(certificate)?, message, signed.signature(), algorithms)
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

/// Whether the key of `signer` made `signature`, by one of `algorithms`.
fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let kind = identifier(&key.algorithm);
    let bytes = key.subject_public_key.raw_bytes();
    let mut fitting = algorithms.iter().filter(|it| *it.public_key_alg_id() == kind);
    fitting.any(|algorithm| algorithm.verify_signature(bytes, message, signature).is_ok())
}

/// As rustls spells one: its DER without the sequence around it.
fn identifier(algorithm: &AlgorithmIdentifierOwned) -> Vec<u8> {
    [algorithm.oid.to_der(), algorithm.parameters.to_der()]
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}
