# Each target installs what it needs and the machine lacks.
export PATH := $(PATH):$(HOME)/.cargo/bin

.PHONY: run test lint bench

run:
	@scripts/need cc cargo redis-server
	cargo run --release --locked -- serve

test:
	@scripts/need cc cargo redis-server curl ps
	cargo test --locked

lint:
	@scripts/need cc cargo cargo-clippy rustfmt luacheck shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	luacheck --quiet migrations-lua
	shellcheck scripts/* .ci/run

bench:
	@scripts/need cc cargo redis-server
	cargo bench --locked --bench size
