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
    /// The status: 0 for true, 1 for false, and 2 for a regular expression that is in error.
    pub(super) fn condition<'a>(&'a mut self, condition: &'a Condition) -> Task<'a, Flow> {
        Box::pin(async move {
            self.descend(1)?;
            let status = self.status_of(condition).await;
            self.ascend(1);
            status
        })
    }

    async fn status_of(&mut self, condition: &Condition) -> Flow {
        let holds = match condition {
            Condition::Not(inner) => self.condition(inner).await? != 0,
            Condition::And(left, right) | Condition::Or(left, right) => {
                let status = self.condition(left).await?;
                let goes_on = (status == 0) == matches!(condition, Condition::And(..));
                return if goes_on { self.condition(right).await } else { Ok(status) };
            }
            Condition::Unary(letter, word) => {
                let operand = self.text(word).await?;
                test::apply_unary(self, *letter, &operand).await?
            }
            Condition::Binary(left, operator, right) => {
                let left = self.text(left).await?;
                if operator == "=~" {
                    return self.match_regex(&left, right).await;
                }
                self.compare(&left, operator, right).await?
            }
        };
        Ok(u8::from(!holds))
    }

    async fn match_regex(&mut self, text: &[u8], pattern: &Word) -> Flow {
        let pattern = self.regex(pattern).await?;
        let groups: Vec<_> = match Regex::new(&pattern, Syntax::Extended, Flags::default()) {
            Some(regex) => {
                let subject = regex.subject(text);
                let groups = subject.find(0).into_iter().flat_map(|found| subject.groups(found));
                groups.map(|group| group.map_or(Vec::new(), |span| text[span].into())).collect()
            }
            None => match Box::pin(self.match_in_bash(text, &pattern)).await? {
                Some(groups) => groups,
                None => return Ok(2),
            },
        };
        let status = u8::from(groups.is_empty());
        self.set_array("BASH_REMATCH", groups).map(|()| status)
    }

    /// For a pattern that is only known now, and that the built-in matcher lacks. `None` if it is
    /// in error.
    async fn match_in_bash(&self, text: &[u8], pattern: &[u8]) -> Flow<Option<Vec<Bytes>>> {
        let script = r#"[[ $1 =~ $2 ]] && printf '%s\0' "${BASH_REMATCH[@]}""#;
        let lacks = || {
            Lacks(format!(
                "the regular expression `{:.60}`, which may be an error",
                pattern.to_str_lossy()
            ))
        };
        let arguments = [text.into(), pattern.into()];
        let (mut shell, (reader, writer)) = (self.clone(), pipe()?);
        shell.set_stream(1, writer);
        let (status, output) = reader
            .collect(Box::pin(async move { shell.run_in_bash(lacks(), script, &arguments).await }))
            .await?;
        let groups =
            output.split_inclusive(|&byte| byte == 0).map(|group| group[..group.len() - 1].into());
        match status {
            0 | 1 => Ok(Some(groups.collect())),
            2 => Ok(None),
            _ => Err(lacks().into()),
        }
    }

    async fn compare(&mut self, left: &[u8], operator: &str, right: &Word) -> Flow<bool> {
        if matches!(operator, "=" | "==" | "!=") {
            return Ok(
                Pattern::new(&self.pattern(right).await?).matches(left) == (operator != "!=")
            );
        }
        let right = self.text(right).await?;
        let Some(holds) = test::numeric(operator.as_bytes()) else {
            return Ok(test::compare(self, left, operator.as_bytes(), &right));
        };
        let Some(left) = self.try_calculate(left).await? else { return Ok(false) };
        Ok(self.try_calculate(&right).await?.is_some_and(|right| holds(left.cmp(&right))))
    }
}
