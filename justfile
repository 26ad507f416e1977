# The first three are scripts, so that a machine without `just` can run them.

_list:
    @just --list --unsorted

# Build Mortise and run the demo
demo *args:
    scripts/demo {{ args }}

# Install what the tests need and run them
test *args:
    scripts/test {{ args }}

# Check format and run the linters
lint:
    scripts/lint

# Format the code
format:
    #!/usr/bin/env bash
    source scripts/test-tools
    cargo fmt --all && ruff format && biome check --write && clang-format-22 -i sdk/c/*.[ch] tests/conformance/*.c

# Fuzz one parser or all of them; needs a C++ compiler
fuzz *args:
    scripts/fuzz {{ args }}

# Run Mortise, pi and Codex side by side
bench:
    scripts/bench

# Measure the host's own costs: calls in each language, many plugins, interrupts
bench-overhead:
    #!/usr/bin/env bash
    scripts/setup && source scripts/test-tools && cargo bench --bench overhead

# Time each tool through each interface, on small and very large inputs
bench-scale:
    scripts/setup
    cargo bench --bench scale

# Time a conversation of 10,000 turns, and the commands that open it
bench-history:
    scripts/setup
    cargo bench --bench history

# Measure what undo adds, and undo git's destructive commands beside a file of 2 GB
bench-undo:
    scripts/setup
    cargo bench --bench undo

# Query a CSV of 5 million rows and a table of 10 million, beside the sqlite3 program
bench-data:
    scripts/setup
    cargo bench --bench data

# Measure what MCP servers add to a start, a request and a call, beside pi
bench-servers:
    scripts/bench servers

# Count the turns and bytes of five scripted jobs, beside pi and Codex
bench-jobs:
    scripts/bench jobs

# Run the official MCP conformance suite against the client
mcp-conformance *args:
    tests/mcp/conformance {{ args }}

# Make 100,000 MCP calls from 64 clients
bench-mcp:
    scripts/setup
    cargo bench --bench mcp

# Check the request bodies that the tests send against the official SDKs' types
sdk-types:
    tests/e2e/agent/sdk-types

# Show where the requests differ from pi's for the same conversation
pi-requests:
    tests/e2e/agent/pi-requests

# Run the seller's question through a real llama-server; downloads about 740 MB once
llama:
    scripts/setup
    tests/llama/run

# Pack an archive and a Debian package into target/dist
dist *args:
    scripts/dist {{ args }}

# Put `mortise` on the PATH
install:
    scripts/setup
    cargo install --locked --path host/cli
