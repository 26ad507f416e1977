/// Filters recurse. With this much, the host's limit on the stack comes first, and names the cause.
const STACK_BYTES: usize = 16 << 20;

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        println!("cargo::rustc-link-arg=-z");
        println!("cargo::rustc-link-arg=stack-size={STACK_BYTES}");
    }
}
