//! The hosts that `net:` and `secret:` name.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use url::Host;

const FORMS: &str = "name a host such as example.com, example.com:8080, *.example.com or [::1], \
                     with no scheme and no path";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    pub hosts: Hosts,
    /// `None` is any port.
    pub port: Option<u16>,
}

/// Names are in lower-case ASCII with no final dot, so that each host has one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hosts {
    Any,
    /// `*.example.com`: every name beneath the domain, but not the domain itself.
    Beneath(String),
    Domain(String),
    Address(IpAddr),
}

impl HostPattern {
    /// The one host and port that a request goes to.
    pub fn of(url: &url::Url) -> Option<Self> {
        Some(Self { hosts: url.host()?.to_owned().into(), port: url.port_or_known_default() })
    }

    /// Whether this names one host, rather than matching many.
    pub fn is_exact(&self) -> bool {
        matches!(self.hosts, Hosts::Domain(_) | Hosts::Address(_))
    }

    pub fn is_loopback(&self) -> bool {
        match &self.hosts {
            Hosts::Domain(name) => name == "localhost",
            Hosts::Address(address) => address.is_loopback(),
            Hosts::Any | Hosts::Beneath(_) => false,
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let hosts = match (&self.hosts, &other.hosts) {
            (Hosts::Any, _) => true,
            (a, b) if a == b => true,
            (Hosts::Beneath(parent), Hosts::Beneath(name) | Hosts::Domain(name)) => {
                name.strip_suffix(parent.as_str()).is_some_and(|rest| rest.ends_with('.'))
            }
            _ => false,
        };
        hosts && (self.port.is_none() || self.port == other.port)
    }

    /// The host counts first, and a port breaks a tie.
    pub(crate) fn specificity(&self) -> usize {
        let hosts = match &self.hosts {
            Hosts::Any => 0,
            Hosts::Beneath(parent) => parent.split('.').count(),
            Hosts::Domain(_) | Hosts::Address(_) => usize::MAX / 2,
        };
        hosts * 2 + usize::from(self.port.is_some())
    }
}

impl From<Host> for Hosts {
    fn from(host: Host) -> Self {
        match host {
            Host::Domain(name) => Self::Domain(name.trim_end_matches('.').to_owned()),
            Host::Ipv4(address) => Self::Address(address.into()),
            Host::Ipv6(address) => Self::Address(address.to_canonical()),
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (hosts, port) = match text.rsplit_once(':') {
            Some((hosts, port)) if !text.ends_with(']') => {
                (hosts, Some(port.parse().map_err(|_| FORMS)?))
            }
            _ => (text, None),
        };
        let exact = |name: &str| match Host::parse(name).map(Hosts::from) {
            // `7..` passes for a domain, but without its dots it is an address.
            Ok(Hosts::Domain(name)) if !matches!(Host::parse(&name), Ok(Host::Domain(_))) => {
                Err(FORMS)
            }
            Ok(Hosts::Domain(name)) if name.contains('*') || name.split('.').any(str::is_empty) => {
                Err(FORMS)
            }
            parsed => parsed.map_err(|_| FORMS),
        };
        let hosts = match hosts.strip_prefix("*.").map(exact) {
            Some(Ok(Hosts::Domain(parent))) => Hosts::Beneath(parent),
            Some(_) => return Err(FORMS),
            None if hosts == "*" => Hosts::Any,
            None => exact(hosts)?,
        };
        Ok(Self { hosts, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::Beneath(parent) => write!(f, "*.{parent}"),
            Hosts::Domain(name) => f.write_str(name),
            Hosts::Address(IpAddr::V4(address)) => address.fmt(f),
            Hosts::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
