//! libpq's rules for whether a certificate is for a host. Unlike the web's, they fall back on the
//! subject's common name.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use x509_cert::TbsCertificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

pub(super) fn is_for(
    certificate: &TbsCertificate,
    server: &ServerName<'_>,
    trusts_subject: bool,
) -> bool {
    let host = server.to_str();
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let Ok(alternatives) = certificate.get::<SubjectAltName>() else { return false };
    let mut has_hosts_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        let (fits, is_address) = match name {
            GeneralName::DnsName(name) => (fits(name.as_bytes(), &host), false),
            GeneralName::IpAddress(bytes) => (Some(bytes.as_bytes()) == address.as_deref(), true),
            _ => continue,
        };
        if fits {
            return true;
        }
        has_hosts_kind |= is_address == address.is_some();
    }
    let mut subject = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common = subject.find(|attribute| attribute.oid == COMMON_NAME);
    trusts_subject && !has_hosts_kind && common.is_some_and(|it| fits(it.value.value(), &host))
}

/// A leading `*` stands for one label.
fn fits(name: &[u8], host: &str) -> bool {
    match (name.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => name.eq_ignore_ascii_case(host.as_bytes()),
    }
}
