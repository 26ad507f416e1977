//! Which addresses a wildcard may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

#[derive(Debug, thiserror::Error)]
#[error("the name has no public address")]
pub struct NoPublicAddress;

/// What a wildcard may reach of the addresses that a name has. Filter the very lookup that the
/// connection uses, so that a name cannot change its answer between check and use.
pub fn public_addresses(
    found: impl IntoIterator<Item = SocketAddr>,
) -> Result<Vec<SocketAddr>, NoPublicAddress> {
    let public: Vec<_> = found.into_iter().filter(|found| is_public(found.ip())).collect();
    if public.is_empty() { Err(NoPublicAddress) } else { Ok(public) }
}

/// Whether `address` is on the public internet: not this machine, a private or link-local
/// network, or a reserved range, and not one of those carried inside an IPv6 address.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0, ..] // this network
            | [100, 64..=127, ..] // carrier-grade NAT
            | [168, 63, 129, 16] // Azure's service for its own machines
            | [192, 0, 0, _] // protocol assignments
            | [198, 18..=19, ..] // benchmarking
            | [224..=255, ..] // multicast and future use
    );
    !(reserved
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => is_public_v4(carried(high, low)), // NAT64
        [0x2002, high, low, ..] => is_public_v4(carried(high, low)),               // 6to4
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false, // Teredo, documentation
        [first, ..] => (0x2000..0x4000).contains(&first),                   // global unicast
    }
}
