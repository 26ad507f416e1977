# The first three are scripts, so that a machine without `just` can run them.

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
    cargo fmt --all

# Measure the host's own cost, in release
bench:
    scripts/setup
    cargo bench --bench overhead

# Run the seller's question through a real llama-server; downloads about 740 MB once
llama:
    scripts/setup
    tests/llama/run

# Put `mortise` on the PATH
install:
    scripts/setup
    cargo install --locked --path host/cli
