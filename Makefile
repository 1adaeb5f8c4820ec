# Each target installs what it needs and the machine lacks.
export PATH := $(PATH):$(HOME)/.cargo/bin:/usr/sbin

.PHONY: run test test-service test-browser test-servers lint bench

# The other tests start topologies of their own.
FEATURE_TESTS = cargo test --locked --test service -- \
	beacon:: breakdowns:: commands:: counter:: events:: figures:: import::stored:: model:: sites:: storage:: tokens:: \
	unions:: visitors::

run:
	@scripts/need cc cargo redis-server
	cargo run --release --locked -- serve

test: test-service test-browser

test-service:
	@scripts/need cc cargo redis-server curl ps openssl prometheus promtool
	cargo test --locked
	UVCOUNT_TEST_TOPOLOGY=sentinel $(FEATURE_TESTS)
	UVCOUNT_TEST_TOPOLOGY=cluster $(FEATURE_TESTS)

test-browser: node_modules/.package-lock.json
	@scripts/need cc cargo redis-server curl script chromium
	cargo build --locked
	npx playwright test --config tests/browser

node_modules/.package-lock.json: package-lock.json
	@scripts/need node npm
	npm ci --ignore-scripts --no-audit --no-fund

# The service's tests again, on the latest Redis and Valkey from conda-forge. Needs micromamba.
test-servers: target/servers/redis-server target/servers/valkey-server
	UVCOUNT_TEST_SERVER=$(CURDIR)/target/servers/redis-server/bin/redis-server $(MAKE) test-service
	UVCOUNT_TEST_SERVER=$(CURDIR)/target/servers/valkey-server/bin/valkey-server $(MAKE) test-service

target/servers/%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $*

lint: node_modules/.package-lock.json
	@scripts/need cc cargo cargo-clippy rustfmt luacheck shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	luacheck --quiet migrations-lua benches
	shellcheck scripts/* .ci/run
	npx prettier --check --log-level warn web tests/browser eslint.config.js
	npx eslint --max-warnings 0
	npx tsc --checkJs --project web

# ARGS chooses parts and a scale; `make bench ARGS=--help` lists them. Needs Debian or Ubuntu.
bench:
	@scripts/need cc cargo redis-server nginx-lua webdis goaccess
	cargo bench --locked --bench wide -- $(ARGS)
