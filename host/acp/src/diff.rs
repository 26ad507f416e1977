//! A unified diff as the pairs of old and new text that editors draw.

/// One part of a file that changed, with the lines around it.
#[derive(Default)]
pub struct Hunk {
    pub old: String,
    pub new: String,
    /// The file had no lines before.
    pub is_from_nothing: bool,
}

/// `None` unless all of it is a diff of one file, as one that was cut short is not.
pub fn hunks(diff: &str) -> Option<Vec<Hunk>> {
    // A lone carriage return ends a line of the diff, too.
    if diff.matches('\r').count() != diff.matches("\r\n").count() {
        return None;
    }
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut previous = "";
    for line in diff.split_inclusive('\n').skip_while(|line| !line.starts_with("@@")) {
        if line.starts_with("@@") {
            hunks.push(Hunk { is_from_nothing: line.starts_with("@@ -0,0 "), ..Hunk::default() });
            continue;
        }
        let Hunk { old, new, .. } = hunks.last_mut()?;
        let (mark, text) = line.split_at_checked(1)?;
        let sides = match if mark == "\\" { previous } else { mark } {
            " " => vec![old, new],
            "-" => vec![old],
            "+" => vec![new],
            _ => return None,
        };
        for side in sides {
            match mark {
                // It says that the line before has no line break.
                "\\" => _ = side.pop(),
                _ => side.push_str(text),
            }
        }
        previous = mark;
    }
    Some(hunks).filter(|hunks| !hunks.is_empty())
}
