//! Skills and prompt templates that come with the plugin.

/// Brings a skill, given its name and the text of its `SKILL.md`.
///
/// ```
/// mortise_sdk::skill!("release", include_str!("../skills/release.md"));
/// ```
#[macro_export]
macro_rules! skill {
    ($name:expr, $markdown:expr $(,)?) => {
        $crate::text!(::std::format!("skills/{}/SKILL.md", $name), $markdown);
    };
}

/// Brings a prompt template, which the user runs as `/NAME`.
///
/// ```
/// mortise_sdk::template!("explain", "Explain $1 to a newcomer.");
/// ```
#[macro_export]
macro_rules! template {
    ($name:expr, $markdown:expr $(,)?) => {
        $crate::text!(::std::format!("prompts/{}.md", $name), $markdown);
    };
}

/// Brings any file of a skill, by a path such as `skills/release/checklist.md`.
#[macro_export]
macro_rules! text {
    ($path:expr, $text:expr $(,)?) => {
        $crate::__private::submit! {
            $crate::__private::Registration {
                declared_at: (::core::file!(), ::core::line!()),
                register: || $crate::__private::register_text(&$path, &$text),
            }
        }
    };
}
