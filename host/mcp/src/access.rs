//! Who may use the HTTP server.

use anyhow::{Result, ensure};
use http::HeaderMap;
use http::header::{AUTHORIZATION, ORIGIN};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::{Host, Url};

/// Nothing limits the rate of guesses, so the token must be too long to guess.
const MIN_TOKEN_LENGTH: usize = 16;

pub struct Access {
    /// Comparing digests hides the token's length too.
    token_digest: [u8; 32],
    origins: Vec<String>,
}

impl Access {
    /// It has to fit among a request's headers.
    pub const MAX_TOKEN_LENGTH: usize = 4096;

    /// Takes `token` without the line ending or byte-order mark that a file adds. Only web pages
    /// name an origin, and those that are neither on loopback nor among `origins` are refused.
    pub fn new(token: &str, origins: Vec<String>) -> Result<Self> {
        let token = token.trim_start_matches('\u{feff}').trim();
        ensure!(
            (MIN_TOKEN_LENGTH..=Self::MAX_TOKEN_LENGTH).contains(&token.len())
                && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token must be {MIN_TOKEN_LENGTH} or more ASCII characters, up to {}, with no spaces",
            Self::MAX_TOKEN_LENGTH
        );
        Ok(Self { token_digest: Sha256::digest(token).into(), origins })
    }

    pub(crate) fn allows_origin(&self, headers: &HeaderMap) -> bool {
        let is_allowed = |origin: &str| {
            is_loopback(origin) || self.origins.iter().any(|it| it.eq_ignore_ascii_case(origin))
        };
        headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_allowed))
    }

    pub(crate) fn has_token(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && Sha256::digest(token.trim())[..].ct_eq(&self.token_digest).into()
        })
    }
}

/// A page that rebinds its name to this machine still has that name as its origin.
fn is_loopback(origin: &str) -> bool {
    let url = Url::parse(origin).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.as_ref().and_then(Url::host).is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}
