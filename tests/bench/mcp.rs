//! 64 MCP clients on loopback make 100,000 calls. `docs/interfaces.md` has the method.

#[path = "../e2e/interfaces/load.rs"]
mod load;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/interfaces/served.rs"]
mod served;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

const CALLS: usize = 100_000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let samples = load::run(CALLS).await;
    println!("{} clients; every result was right", load::CLIENTS);
    for load::Sample { calls, elapsed, resident_kib } in samples {
        let (rate, mib) = (calls as f64 / elapsed.as_secs_f64(), resident_kib as f64 / 1024.0);
        println!("{calls:>7} calls   {rate:>6.0} a second so far   {mib:>5.1} MiB resident");
    }
}
