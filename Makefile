# `make demo` and `make test` need Go, and a Docker engine or micromamba (or mamba or conda).
# For `make demo`, rabbitmq-server on PATH will do too.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -X example.com/warren/shared/service.Version=$(VERSION)

PROGRAMS = ./simple-send ./simple-receive ./pubsub-publisher ./pubsub-subscriber ./rpc-client ./rpc-server \
	./scheduler ./integration/cmd/warren $(wildcard ./simple-receive/tracked)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# For example: make test TESTFLAGS=-race TAGS=libxml2 PACKAGES=./shared/...
PACKAGES ?= work
TAGS ?=
TESTFLAGS ?=

GOLANGCI_LINT ?= $(shell command -v golangci-lint || echo go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

.PHONY: help build demo test test-install test-rehearsal soak bench lint install dist new clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

build: ## Build every program into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS)

demo: build ## Show the four patterns on a throwaway broker, which is killed half-way
	bin/warren demo

test: ## Run every module's tests, against real brokers
	@go test -count=1 -v ./integration/brokertest/postgres | sed -n 's/.*\(there is no way to run PostgreSQL\)/Skipping the PostgreSQL tests: \1/p'
	go test -count=1 -timeout 20m -tags '$(TAGS)' $(TESTFLAGS) $(PACKAGES)

test-install: ## Try make install, make dist and an importing module from a fresh clone (takes minutes)
	PLATFORMS='$(PLATFORMS)' go test -count=1 -timeout 0 -tags install -run '^TestInstall' $(TESTFLAGS) ./integration/learning

test-rehearsal: ## Run the long upgrade rehearsals, three nodes among them (needs Docker)
	go test -count=1 -timeout 0 -tags rehearsal -run '^TestRehearsal' $(TESTFLAGS) ./integration/internal/upgrade

soak: ## Load a cluster while brokers, connections and programs are killed at random; SOAK='-seed N' repeats one
	go test -count=1 -timeout 0 -v $(TESTFLAGS) ./integration/soak -messages 1000000 -faults 100 -rate 2000 $(SOAK)

bench: ## Time Warren beside its peers, into dist/bench/; BENCH=-h lists the flags
	@set -f; go run ./integration/bench $$BENCH

lint: ## Check every module: golangci-lint, go vet, gofmt, tidy go.mod
	@GOLANGCI_LINT='$(GOLANGCI_LINT)' .ci/lint

install: ## Install every program into GOBIN
	go install -ldflags '$(LDFLAGS)' $(PROGRAMS)

dist: ## Write archives for Linux, macOS and Windows, with checksums, into dist/
	@VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' PLATFORMS='$(PLATFORMS)' .ci/dist $(PROGRAMS)

new: ## Start a project: make new PATTERN=work-queue|pubsub|rpc|scheduler DIR=... MODULE=...
	@go run ./integration/cmd/new "$$PATTERN" "$$DIR" "$$MODULE"

clean: ## Remove bin/ and dist/
	rm -rf bin dist
