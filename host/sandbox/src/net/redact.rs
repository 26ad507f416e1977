//! Takes exact echoes of secrets out of a response before the guest sees it.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};

pub(super) struct Redactor {
    secrets: Option<AhoCorasick>,
    labels: Vec<String>,
    /// The end of the body so far, which the next chunk could turn into a secret.
    held: Vec<u8>,
}

impl Redactor {
    pub(super) fn new(secrets: BTreeMap<String, String>) -> Self {
        let labels = secrets.keys().map(|name| format!("[redacted {name}]")).collect();
        let secrets = (!secrets.is_empty()).then(|| {
            let built = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(secrets.values());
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
        // A secret that starts before this point has arrived whole.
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

    fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.secrets.as_ref().map_or_else(
            || bytes.to_vec(),
            |secrets| secrets.replace_all_bytes(bytes, &self.labels),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_alike_for_every_chunk_size() {
        let body = b"ab abcd abcdef xabcdefx ababcd abc";
        let secrets = BTreeMap::from([("A".into(), "abcd".into()), ("B".into(), "abcdef".into())]);
        for size in 1..=body.len() {
            let mut redactor = Redactor::new(secrets.clone());
            let mut clean: Vec<u8> =
                body.chunks(size).flat_map(|chunk| redactor.push(chunk.into())).collect();
            clean.extend(redactor.finish());
            let expected = "ab [redacted A] [redacted B] x[redacted B]x ab[redacted A] abc";
            assert_eq!(String::from_utf8(clean).unwrap(), expected, "chunks of {size}");
        }
    }
}
