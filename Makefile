VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD_FLAGS = -trimpath -ldflags '-s -w -X relay/internal/cli.version=$(VERSION)'
GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
SDKS = internal/presettest/testdata/sdks
# Most tests make and drop a database, which is mostly flushing. Those that crash a server start their own.
WITH_TEST_POSTGRES = POSTGRES_OPTIONS='-c fsync=off -c full_page_writes=off -c wal_level=minimal -c max_wal_senders=0' scripts/with-postgres

.PHONY: help sdks bench build dist install demo test test-shipped race chaos soak lint

build: ## Build bin/relay
	CGO_ENABLED=0 go build $(BUILD_FLAGS) -o bin/relay ./cmd/relay

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: ## Install relay in Go's bin directory
	CGO_ENABLED=0 go install $(BUILD_FLAGS) ./cmd/relay

dist: ## Build archives for Linux, macOS and Windows, and .deb and .rpm packages, in dist/
	deploy/dist '$(VERSION)' $(BUILD_FLAGS)

demo: build ## Watch a webhook be verified, stored, transformed, retried and delivered
	bin/relay demo

test: ## Run every test, on SQLite and on a scratch PostgreSQL
	$(WITH_TEST_POSTGRES) go test -timeout 20m $(TEST_FLAGS) ./...
	@[ -n "$$CI" ] || echo 'Tests that need a program which is not installed were skipped. .ci/run installs them all.'

test-shipped: ## Run the .deb under systemd, through an upgrade, and the image under Podman; needs root
	test/shipped/run $(TEST_FLAGS)

# The packages whose goroutines share memory.
CONCURRENT = delivery expansion ingest server sink sink/httpconn sink/httpsink store transform
# The detector slows SQLite tenfold. So tests for both databases run on PostgreSQL alone here, but for the model test.
# It also has jq meet its time limit before a size limit, so the tests of those limits run in `make test` only.
# Go stops at the first alternative that may match, so the one for subtests comes last.
TOO_SLOW_FOR_RACE = OutputLimits|CannotExhaust|LineTooLongToCompare|/^sqlite$$

race: ## Run the tests of the concurrent packages under the race detector, which needs a C compiler
	$(WITH_TEST_POSTGRES) go test -race -skip '$(TOO_SLOW_FOR_RACE)' $(TEST_FLAGS) $(addprefix ./internal/,$(CONCURRENT))

SEED ?= $(shell date +%s)
EVENTS ?= 50000
FAULTS ?= 30
SOAK ?= 2m

chaos: ## Show that no event is lost through crashes and outages: SEED, EVENTS, FAULTS, ONLY
	go test ./test/chaos -count 1 -timeout 0 -v -run TestChaos -seed $(SEED) -events $(EVENTS) -faults $(FAULTS) -only '$(ONLY)'

soak: ## Show that size, memory and speed stay flat under steady load: SOAK is for how long
	scripts/with-postgres go test ./test/chaos -count 1 -timeout 0 -v -run '^$$' -bench Soak -benchtime 1x -soak $(SOAK)

lint: node_modules sdks ## Run the type checkers and the linters, for Go and JavaScript
	go vet -tags shipped ./...
	$(GOLANGCI_LINT) run ./...
	cd bench/jetstream && go vet . && $(GOLANGCI_LINT) run .
	npm run --silent lint

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

sdks: $(SDKS)/node_modules ## Install the providers' SDKs that the tests of presets run

$(SDKS)/node_modules: $(SDKS)/package-lock.json
	npm ci --prefix $(SDKS) --ignore-scripts --no-audit --no-fund
	touch $@

bench: build ## Time every feature on both databases; BENCH_FLAGS='-only relay' picks scenarios
	scripts/with-postgres go run ./bench $(BENCH_FLAGS)
