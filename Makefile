# Each target installs what it needs and the machine lacks.
export PATH := $(PATH):$(HOME)/.cargo/bin

.PHONY: run test test-servers lint bench

# The other tests start topologies of their own.
FEATURE_TESTS = cargo test --locked --test service -- beacon:: commands:: events:: figures:: model:: sites:: storage:: tokens::

run:
	@scripts/need cc cargo redis-server
	cargo run --release --locked -- serve

test:
	@scripts/need cc cargo redis-server curl ps openssl prometheus promtool
	cargo test --locked
	UVCOUNT_TEST_TOPOLOGY=sentinel $(FEATURE_TESTS)
	UVCOUNT_TEST_TOPOLOGY=cluster $(FEATURE_TESTS)

# The tests again, on the latest Redis and Valkey from conda-forge. Needs micromamba.
test-servers: target/servers/redis-server target/servers/valkey-server
	UVCOUNT_TEST_SERVER=$(CURDIR)/target/servers/redis-server/bin/redis-server $(MAKE) test
	UVCOUNT_TEST_SERVER=$(CURDIR)/target/servers/valkey-server/bin/valkey-server $(MAKE) test

target/servers/%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $*

lint:
	@scripts/need cc cargo cargo-clippy rustfmt luacheck shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	luacheck --quiet migrations-lua
	shellcheck scripts/* .ci/run

bench:
	@scripts/need cc cargo redis-server
	cargo bench --locked --bench size
