VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
CLIENTS := e2e/clients/node_modules/.package-lock.json
LINT := go tool -modfile="$(CURDIR)/.ci/lint.mod" golangci-lint run

.PHONY: build run demo test lint bench clients sandbox proto

build: need-go
	go build -trimpath -ldflags "-X main.version=$(VERSION)" -o bin/opencodex ./cmd/opencodex

run: build
	bin/opencodex start

# Offline: the real binary against a scripted Cursor, in a scratch folder.
demo: build
	@go -C e2e run ./demo -binary "$(CURDIR)/bin/opencodex"

# Some tests run the go command themselves, which the test cache cannot see through.
test: need-go need-cc clients sandbox
	go test -race -count=1 ./...
	go -C e2e test -race -count=1 ./...

# PKGS=./some/package/... lints only those packages of the main module.
lint: need-go
	$(LINT) $(or $(PKGS),./...)
	$(if $(PKGS),,cd e2e && $(LINT) ./...)

# BENCH="-rounds 9 -workload turn" passes flags to the benchmark.
bench: build sandbox
	go test -run '^$$' -bench . ./internal/sandbox
	go -C e2e run ./bench -binary "$(CURDIR)/bin/opencodex" $(BENCH)

proto: need-go
	go -C e2e run ./protogen "$(CURDIR)/adapters/cursor/agentpb/agent.proto"

clients: need-node need-npm $(CLIENTS)

# npm may be set to skip install scripts, so the one that puts Claude Code in place runs by name.
$(CLIENTS): e2e/clients/package.json e2e/clients/package-lock.json | need-npm
	npm ci --prefix e2e/clients --no-audit --no-fund --ignore-scripts
	node e2e/clients/node_modules/@anthropic-ai/claude-code/install.cjs || { rm $@; exit 1; }

# Linux confines commands with bubblewrap, which root can install here.
sandbox:
	@[ "$$(uname)" != Linux ] || command -v bwrap >/dev/null || \
		{ [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && { apt-get update; apt-get install -y bubblewrap; }; } || \
		{ echo "bwrap is not on PATH. Install the bubblewrap package and run make again." >&2; exit 1; }

need-%:
	@command -v $* >/dev/null || { echo "$* is not on PATH. Install $(package-$*) and run make again." >&2; exit 1; }

package-go := Go 1.26 or later
package-cc := a C compiler for the race detector (Debian: build-essential)
package-node := Node.js 20 or later (Debian: nodejs)
package-npm := npm (Debian: npm)
