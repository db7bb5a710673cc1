GOTESTFLAGS ?=
CRASHFLAGS ?=
FUZZTIME ?= 20s
UPSTREAM ?= ../shared/upstream

SEED ?= 1
SEEDS ?= 50
SOAK ?= 10m
SUBJECTS ?= 1000

IMAGE_REPOSITORY ?=
IMAGE_TAG ?= $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
IMAGE_PLATFORMS ?= linux/amd64,linux/arm64
IMAGE_ARCHIVE ?= bin/flowd-image.tar
IMAGE_MAIN ?= cmd/flowd

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build image generate generate-deploy demo test test-race test-crash test-model soak test-upstream fuzz upstream-path lint vet verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/flowd
	go build -o bin/flowd ./cmd/flowd

image: ## Build bin/flowd-image.tar, and push it to IMAGE_REPOSITORY if that is set
	go run -C deploy/image . -main "$(abspath $(IMAGE_MAIN))" -archive "$(abspath $(IMAGE_ARCHIVE))" \
		-platforms "$(IMAGE_PLATFORMS)" -repository "$(IMAGE_REPOSITORY)" -tag "$(IMAGE_TAG)"

generate: ## Rewrite the JSON Schema, and the parts of the manual that come from the code
	go test ./engine ./engine/internal/script -count 1 -update
	go test ./engine/cli -count 1 -run Tutorial -tutorial

generate-deploy: ## Rewrite the chart's CRD, policy and workflows, and the plain manifests; needs helm
	FLOWD_CI=1 go test ./deploy -count 1 -run GeneratedFiles -update

demo: build ## Run the demo in a sandbox
	bin/flowd sandbox -- sh demo/run.sh

# The timeout leaves room for a first run to compile the sandbox's control plane.
test: ## Run the tests; GOTESTFLAGS adds flags such as -race
	go test -timeout 60m $(GOTESTFLAGS) ./...
	go test -C deploy/image ./...

# The race detector makes everything several times slower, so it gets the tests in which goroutines meet most.
test-race: ## Run the concurrent tests under the race detector
	go test -race $(addprefix ./engine/internal/,cache lease outside secret)
	go test -race -timeout 30m ./testscripts -run 'Scripts/./^(cluster|debounce|tenants|tracked-reads|p9-heals-by-itself|timers|http-request|trigger)$$'

test-model: ## Run the model test on SEEDS seeds, from SEED on
	go test ./engine/internal/model -count 1 -timeout 0 -v -run TestModel -seed $(SEED) -seeds $(SEEDS)

soak: ## Churn SUBJECTS subjects under faults for SOAK, and check the result and the resources used
	go test ./engine/internal/model -count 1 -timeout 0 -v -run TestSoak -seed $(SEED) -soak $(SOAK) -subjects $(SUBJECTS)

test-crash: ## Kill flowd at every write of the shipped workflows' main scripts
	go test -v -count 1 -timeout 0 $(GOTESTFLAGS) ./testscripts -run '^TestCrashes$$' -crash-all -crash-sample 0 $(CRASHFLAGS)

test-upstream: ## Test against the original projects' files, in the folder UPSTREAM
	FLOWD_UPSTREAM="$(abspath $(UPSTREAM))" go test -timeout 60m $(GOTESTFLAGS) ./testscripts -run Upstream

fuzz: ## Run each fuzz target for FUZZTIME; the tests run only their seeds
	@grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' engine schema steps | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "./$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; done

upstream-path:
	@echo "$(abspath $(UPSTREAM))"

lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(GOLANGCI_LINT) run
	cd deploy/image && "$(abspath $(GOLANGCI_LINT))" run

vet: ## Run go vet
	go vet ./...
	go vet -C deploy/image ./...

verify: ## Check that go.mod and go.sum are tidy
	go mod tidy -diff
	go mod tidy -C deploy/image -diff

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
