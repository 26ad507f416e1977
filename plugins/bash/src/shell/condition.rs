//! `[[ ]]`.

use bstr::ByteSlice;

use super::{Flow, Shell};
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

    async fn compare(&mut self, left: &[u8], operator: &str, right: &Word) -> Flow<bool> {
        if matches!(operator, "=" | "==" | "!=") {
            return Ok(
                Pattern::new(&self.pattern(right).await?).matches(left) == (operator != "!=")
            );
        }
        if operator == "=~" {
            let pattern = self.regex(right).await?;
            let regex = Regex::new(&pattern, Syntax::Extended, Flags::default())
                .ok_or_else(|| Lacks(format!("the regular expression {}", pattern.as_bstr())))?;
            let captures = regex.find(left, 0).map(|found| regex.captures(left, found));
            let groups = captures.iter().flat_map(|captures| captures.iter());
            let groups = groups.map(|group| group.map_or(Vec::new(), |span| left[span].into()));
            return self.set_array("BASH_REMATCH", groups.collect()).map(|()| captures.is_some());
        }
        let right = self.text(right).await?;
        let Some(holds) = test::numeric(operator.as_bytes()) else {
            return Ok(test::compare(self, left, operator.as_bytes(), &right));
        };
        let Some(left) = self.try_calculate(left).await? else { return Ok(false) };
        Ok(self.try_calculate(&right).await?.is_some_and(|right| holds(left.cmp(&right))))
    }
}
