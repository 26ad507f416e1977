//! A capability or a rule that parses prints as text that parses to the same.
//!
//! Seeds: docs/capabilities.md

#![no_main]

use mortise_policy::{Capability, UserRule};

libfuzzer_sys::fuzz_target!(|text: &str| text.split(['`', '\n']).chain([text]).for_each(check));

fn check(text: &str) {
    if let Ok(capability) = text.parse::<Capability>() {
        assert_eq!(capability.to_string().parse().as_ref(), Ok(&capability), "{text:?}");
        assert!(capability.covers(&capability), "{text:?}");
    }
    if let Ok(rule) = text.parse::<UserRule>() {
        let flag = rule.as_flag();
        let word = flag.strip_prefix("--allow ").unwrap();
        let quoted = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let value = quoted.unwrap_or(word).replace(r"'\''", "'");
        assert_eq!(value.parse(), Ok(rule), "{text:?}");
    }
}
