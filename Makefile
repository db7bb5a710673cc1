GOTESTFLAGS ?=
UPSTREAM ?= ../shared/upstream

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build demo test test-upstream upstream-path lint vet verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/flowd
	go build -o bin/flowd ./cmd/flowd

demo: build ## Run the demo in a sandbox
	bin/flowd sandbox -- sh demo/run.sh

# The timeout leaves room for a first run to compile the sandbox's control plane.
test: ## Run the tests; GOTESTFLAGS adds flags such as -race
	go test -timeout 60m $(GOTESTFLAGS) ./...

test-upstream: ## Test against the original projects' files, in the folder UPSTREAM
	FLOWD_UPSTREAM="$(abspath $(UPSTREAM))" go test -timeout 60m $(GOTESTFLAGS) ./testscripts -run Upstream

upstream-path:
	@echo "$(abspath $(UPSTREAM))"

lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(GOLANGCI_LINT) run

vet: ## Run go vet
	go vet ./...

verify: ## Check that go.mod and go.sum are tidy
	go mod tidy -diff

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
