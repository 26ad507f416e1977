use mortise_sdk::{Result, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    /// Whom to greet, such as Ada
    name: String,
}

/// Greets a person by name. Use it when asked to say hello.
// Declare what a tool may touch like this: #[tool(needs = ["read:.", "net:example.com"])]
#[tool]
fn greet(args: Args) -> Result<String> {
    Ok(format!("Hello, {}!", args.name))
}
