//! The size and purpose of each of 40 packages, which have over 10,000 files in all.

use serde_json::json;

use super::{Job, Step};
use crate::agents::Agent;
use crate::support::User;

const SUBJECTS: [&str; 8] =
    ["billing", "catalog", "delivery", "identity", "orders", "reports", "search", "stock"];
const LAYERS: [&str; 5] = ["api", "client", "jobs", "store", "views"];

pub fn job(user: &User, agent: Agent) -> Job {
    user.write("README.md", "# Shop\n\nAn npm workspace, with its code in `packages`.\n");
    user.write("package.json", r#"{ "workspaces": ["packages/*"] }"#);
    let mut sizes = Vec::new();
    let mut purposes = Vec::new();
    let packages = SUBJECTS.iter().flat_map(|subject| LAYERS.map(|layer| (subject, layer)));
    for (number, (subject, layer)) in packages.enumerate() {
        let directory = format!("packages/{subject}-{layer}");
        let purpose = format!("The {layer} layer of the {subject} service");
        let manifest = json!({ "name": format!("{subject}-{layer}"), "description": purpose });
        user.write(format!("{directory}/package.json"), format!("{manifest:#}\n"));
        let sources = 55 + number * 10;
        for file in 0..sources {
            let text = format!("export const {subject}{file} = () => {number};\n");
            user.write(format!("{directory}/src/part{}/file{file}.ts", file % 12), text);
        }
        sizes.push(format!(" {} {directory}\n", sources + 1));
        purposes.push(purpose);
    }
    let layout = "head -20 README.md; git ls-files | cut -d/ -f1-2 | uniq -c";
    let steps = vec![
        Step::new(agent.shell(layout), sizes.into_iter().chain(["npm workspace".into()])),
        Step::new(agent.shell("grep '\"description\"' packages/*/package.json"), purposes),
    ];
    Job::new("What are the parts of this repository, how large is each, and what is it for?", steps)
}
