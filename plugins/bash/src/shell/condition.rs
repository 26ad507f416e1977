//! `[[ ]]`.

use bstr::ByteSlice;

use super::execute::pipe;
use super::{Flow, Shell};
use crate::Bytes;
use crate::builtins::test;
use crate::pattern::Pattern;
use crate::regex::{Flags, Regex, Syntax};
use crate::runtime::Task;
use crate::syntax::{Condition, Lacks, Word};

impl Shell {
    pub(super) fn condition<'a>(&'a mut self, condition: &'a Condition) -> Task<'a, Flow<bool>> {
        Box::pin(async move {
            Ok(match condition {
                Condition::Not(inner) => !self.condition(inner).await?,
                Condition::And(left, right) => {
                    self.condition(left).await? && self.condition(right).await?
                }
                Condition::Or(left, right) => {
                    self.condition(left).await? || self.condition(right).await?
                }
                Condition::Unary(letter, word) => {
                    let operand = self.text(word).await?;
                    test::apply_unary(self, *letter, &operand).await?
                }
                Condition::Binary(left, operator, right) => {
                    let left = self.text(left).await?;
                    self.compare(&left, operator, right).await?
                }
            })
        })
    }

    /// For a pattern that is only known now, and that the built-in matcher lacks.
    async fn match_in_bash(&self, text: &[u8], pattern: Bytes) -> Flow<Vec<Bytes>> {
        let script = r#"[[ $1 =~ $2 ]] && printf '%s\0' "${BASH_REMATCH[@]}""#;
        let lacks =
            Lacks(format!("the regular expression {}, which may be an error", pattern.as_bstr()));
        let words =
            ["bash".into(), "-c".into(), script.into(), "bash".into(), text.into(), pattern];
        let (mut shell, (reader, writer)) = (self.clone(), pipe()?);
        shell.set_stream(1, writer);
        let (status, output) =
            reader.collect(Box::pin(async move { shell.execute(&words).await })).await?;
        let groups =
            output.split_inclusive(|&byte| byte == 0).map(|group| group[..group.len() - 1].into());
        if status > 1 { Err(lacks.into()) } else { Ok(groups.collect()) }
    }

    async fn compare(&mut self, left: &[u8], operator: &str, right: &Word) -> Flow<bool> {
        if matches!(operator, "=" | "==" | "!=") {
            return Ok(
                Pattern::new(&self.pattern(right).await?).matches(left) == (operator != "!=")
            );
        }
        if operator == "=~" {
            let pattern = self.regex(right).await?;
            let groups = match Regex::new(&pattern, Syntax::Extended, Flags::default()) {
                Some(regex) => {
                    let captures = regex.find(left, 0).map(|found| regex.captures(left, found));
                    let groups = captures.iter().flat_map(|captures| captures.iter());
                    groups.map(|group| group.map_or(Vec::new(), |span| left[span].into())).collect()
                }
                None => Box::pin(self.match_in_bash(left, pattern)).await?,
            };
            let is_match = !groups.is_empty();
            return self.set_array("BASH_REMATCH", groups).map(|()| is_match);
        }
        let right = self.text(right).await?;
        let Some(holds) = test::numeric(operator.as_bytes()) else {
            return Ok(test::compare(self, left, operator.as_bytes(), &right));
        };
        let Some(left) = self.try_calculate(left).await? else { return Ok(false) };
        Ok(self.try_calculate(&right).await?.is_some_and(|right| holds(left.cmp(&right))))
    }
}
