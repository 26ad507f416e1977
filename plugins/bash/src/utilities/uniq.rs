//! `uniq`.

use super::context::push_number;
use super::{Job, Options, job};
use crate::Bytes;

pub fn uniq(arguments: &[Bytes]) -> Option<Job> {
    let options =
        Options::parse(arguments, "c|count d|repeated u|unique i|ignore-case")?.or_stdin();
    let [counts, only_repeated, only_unique, ignores_case] =
        ["c", "d", "u", "i"].map(|name| options.has(name));
    if options.operands.len() > 1 || options.operands[0].starts_with(b"+") {
        return None;
    }
    let print = move |out: &mut Bytes, line: &[u8], count: u64| {
        if count == 0 || (count == 1 && only_repeated) || (count > 1 && only_unique) {
            return;
        }
        if counts {
            push_number(out, count, 7);
            out.push(b' ');
        }
        out.extend_from_slice(line);
        out.push(b'\n');
    };
    job(async move |context| {
        let (mut held, mut count) = (Bytes::new(), 0);
        let visit = |out: &mut Bytes, line: &[u8]| {
            if held != line && !(ignores_case && held.eq_ignore_ascii_case(line)) {
                print(out, &held, std::mem::take(&mut count));
                line.clone_into(&mut held);
            }
            count += 1;
        };
        context.each_line(&options.operands, visit).await?;
        print(&mut context.out, &held, count);
        Ok(())
    })
}
