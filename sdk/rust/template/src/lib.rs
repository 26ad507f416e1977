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

#[cfg(test)]
mod tests {
    use mortise_sdk::testing::Host;
    use serde_json::json;

    // Run by `cargo test`. The host also fakes HTTP, SQL, state, the user and the model.
    #[test]
    fn greets_by_name() {
        let host = Host::start();
        let reply = host.call("greet", &json!({ "name": "Ada" })).unwrap();
        assert_eq!(reply.text, "Hello, Ada!");
    }
}
