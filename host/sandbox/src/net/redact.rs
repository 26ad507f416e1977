//! Takes echoes of secrets out of a response before the guest sees it.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};

use super::placeholder::{json_escaped, percent_encoded};

/// Any less could well be part of other base64.
const MIN_BASE64_CHARACTERS: usize = 8;

pub(super) struct Redactor {
    secrets: Option<AhoCorasick>,
    labels: Vec<String>,
    /// The end of the body so far, which the next chunk could turn into a secret.
    held: Vec<u8>,
}

impl Redactor {
    /// `secrets` are by name. `logins` are further texts to take out, each with its secret's name.
    pub(super) fn new(secrets: BTreeMap<String, String>, logins: Vec<(String, String)>) -> Self {
        let mut names: BTreeMap<_, _> = logins.into_iter().collect();
        for (name, secret) in secrets {
            names.extend(forms_of(&secret).into_iter().map(|form| (form, name.clone())));
        }
        names.keys().for_each(|form| mortise_log::conceal(form));
        let labels = names.values().map(|name| format!("[redacted {name}]")).collect();
        let secrets = (!names.is_empty()).then(|| {
            // A DFA for the forms of a long secret would take a hundred megabytes.
            let built = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .match_kind(MatchKind::LeftmostLongest)
                .build(names.keys());
            built.expect("a few short secrets fit in an automaton")
        });
        Self { secrets, labels, held: Vec::new() }
    }

    pub(super) fn is_active(&self) -> bool {
        self.secrets.is_some()
    }

    pub(super) fn headers(&self, headers: &HeaderMap) -> HeaderMap {
        let is_clean = |name: &str| self.redact(name.as_bytes()) == name.as_bytes();
        // Redaction changes the body's length.
        let kept = headers
            .iter()
            .filter(|(name, _)| **name != header::CONTENT_LENGTH && is_clean(name.as_str()));
        kept.filter_map(|(name, value)| {
            Some((name.clone(), HeaderValue::try_from(self.redact(value.as_bytes())).ok()?))
        })
        .collect()
    }

    /// Takes the next chunk of the body, and returns what can be passed on so far.
    pub(super) fn push(&mut self, chunk: Bytes) -> Bytes {
        let Some(secrets) = &self.secrets else { return chunk };
        self.held.extend_from_slice(&chunk);
        // A secret that starts before this point has arrived whole. Holding only what looks like
        // the start of one would let a guest guess it byte by byte.
        let settled = self.held.len().saturating_sub(secrets.max_pattern_len() - 1);
        let last = secrets.find_iter(&self.held).take_while(|found| found.start() < settled).last();
        let end = last.map_or(settled, |found| found.end().max(settled));
        let clean = self.redact(&self.held[..end]);
        self.held.drain(..end);
        clean.into()
    }

    pub(super) fn finish(self) -> Bytes {
        self.redact(&self.held).into()
    }

    pub(super) fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact(text.as_bytes())).into_owned()
    }

    fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.secrets.as_ref().map_or_else(
            || bytes.to_vec(),
            |secrets| secrets.replace_all_bytes(bytes, &self.labels),
        )
    }
}

/// Each form that a secret is sent in, and the usual ways in which a server writes those again.
fn forms_of(secret: &str) -> Vec<String> {
    let escaped = json_escaped(secret);
    let encoded = percent_encoded(secret);
    let mut parts = encoded.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    let lower_case =
        parts.fold(first, |done, part| done + "%" + &part[..2].to_lowercase() + &part[2..]);
    let mut forms = vec![
        secret.to_owned(),
        escaped.replace('/', "\\/"),
        json_escaped(&escaped),
        escaped,
        encoded.replace("%20", "+"),
        encoded.replace("%2F", "/"),
        percent_encoded(&encoded),
        lower_case,
        encoded,
    ];
    // Within base64, a secret has three spellings, by its offset. Their ends depend on its neighbours.
    for offset in 0..3_usize {
        let bytes = [&[0_u8; 2][..offset], secret.as_bytes()].concat();
        let own = (offset * 8).div_ceil(6)..bytes.len() * 8 / 6;
        if own.len() >= MIN_BASE64_CHARACTERS {
            forms.push(STANDARD_NO_PAD.encode(&bytes)[own].to_owned());
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_alike_for_every_chunk_size() {
        let body = b"ab abcd abcdef xabcdefx ababcd abc";
        let secrets = BTreeMap::from([("A".into(), "abcd".into()), ("B".into(), "abcdef".into())]);
        for size in 1..=body.len() {
            let mut redactor = Redactor::new(secrets.clone(), Vec::new());
            let mut clean: Vec<u8> =
                body.chunks(size).flat_map(|chunk| redactor.push(chunk.into())).collect();
            clean.extend(redactor.finish());
            let expected = "ab [redacted A] [redacted B] x[redacted B]x ab[redacted A] abc";
            assert_eq!(String::from_utf8(clean).unwrap(), expected, "chunks of {size}");
        }
    }
}
