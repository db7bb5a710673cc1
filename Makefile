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

BENCHFLAGS ?=
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RELEASE ?= main

# The benchmark is for Linux alone, so every module is checked as for Linux.
MODULES := . bench deploy/image examples/plugin testscripts/conformance
in-each-module = for module in $(MODULES); do (cd $$module && GOOS=linux $(1)) || exit; done

# These spend time waiting for Kubernetes. They go first, so that they overlap and no core is idle at the end.
WAITING_PACKAGES := ./testscripts ./engine/internal/runtime/lease ./engine/internal/runtime/replica \
	./engine/internal/testkit/sandbox ./deploy ./engine/cli ./engine/internal/testkit/model

# The race detector leaves out the files that are marked !race, so their tests get a run of their own.
RACE = $(filter -race,$(GOTESTFLAGS))
UNRACED_FILES = $(shell grep -rl --include '*_test.go' --exclude-dir bin '^//go:build .*!race' .)
UNRACED_TESTS = $(shell sed -nE 's/^func ((Test|Fuzz)[A-Za-z0-9_]*).*/\1/p' $(UNRACED_FILES) | paste -sd '|' -)

# These libraries only parse and compute, byte by byte, and half of the detector's time went to them. It still sees them
# read flowd's maps and structs, as that goes through the runtime and reflect, which -l keeps from being inlined.
UNINSTRUMENTED := compress crypto encoding hash math regexp strconv unicode go.yaml.in gopkg.in/yaml.v3 sigs.k8s.io k8s.io/api \
	$(addprefix github.com/,oracle santhosh-tekuri tidwall vmware)
RACEFLAGS = $(if $(RACE),$(foreach prefix,$(UNINSTRUMENTED),'-gcflags=$(prefix)/...=-race=false -l -dwarf=false'))

# The tests' many processes wake each other all the time. Linux's batch policy lets each finish its turn first,
# which saves about a tenth of the CPU time. Collecting garbage less often saves some more.
THRIFTY = GOGC=$${GOGC:-400} $(shell chrt --batch 0 echo chrt --batch 0 2>/dev/null)

CONDA = $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
APIDIFF := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build dist bench check-api image generate generate-deploy demo test precompile test-short test-crash test-model soak test-upstream test-conformance test-tenants test-node fuzz upstream-path linter lint vet verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/flowd
	go build -o bin/flowd ./cmd/flowd

dist: ## Build an archive in bin/dist for each of DIST_PLATFORMS
	for platform in $(DIST_PLATFORMS); do \
		name=flowd-$(IMAGE_TAG)-$${platform%/*}-$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags='-s -w' -o bin/dist/$$name/flowd ./cmd/flowd && \
		cp LICENSE bin/dist/$$name && tar -czf bin/dist/$$name.tar.gz -C bin/dist $$name && rm -r bin/dist/$$name || exit; done

image: ## Build bin/flowd-image.tar, and push it to IMAGE_REPOSITORY if that is set
	go run -C deploy/image . -main "$(abspath $(IMAGE_MAIN))" -archive "$(abspath $(IMAGE_ARCHIVE))" \
		-platforms "$(IMAGE_PLATFORMS)" -repository "$(IMAGE_REPOSITORY)" -tag "$(IMAGE_TAG)"

generate: ## Rewrite the JSON Schema, and the parts of the manual that come from the code
	go test ./engine ./engine/internal/testkit/script -count 1 -update
	go test ./engine/cli -count 1 -run Tutorial -tutorial

generate-deploy: ## Rewrite the chart's CRD, policy and workflows, and the plain manifests; needs helm
	FLOWD_CI=1 go test ./deploy -count 1 -run GeneratedFiles -update

demo: build ## Run the demo in a sandbox
	bin/flowd sandbox -- sh demo/run.sh

# The timeout leaves room for a first run to compile the sandbox's control plane.
test: ## Run the tests; GOTESTFLAGS adds flags such as -race
	$(if $(RACE),CGO_ENABLED=1) $(THRIFTY) go test -timeout 60m $(GOTESTFLAGS) $(RACEFLAGS) $(WAITING_PACKAGES) ./...
	$(if $(RACE),CGO_ENABLED=1) go test -C deploy/image $(GOTESTFLAGS) $(RACEFLAGS) ./...
	$(if $(RACE),$(THRIFTY) go test -timeout 60m $(filter-out -race,$(GOTESTFLAGS)) -run '^($(UNRACED_TESTS))$$' $(sort $(dir $(UNRACED_FILES))))

precompile:
	$(if $(RACE),CGO_ENABLED=1) go build $(RACE) $(RACEFLAGS) ./...

test-short: ## Run the quick tests, which need no control plane, network or helm
	go test -short $(GOTESTFLAGS) ./...

test-model: ## Run the model test on SEEDS seeds, from SEED on
	go test ./engine/internal/testkit/model -count 1 -timeout 0 -v -run 'TestModel|TestEffects' -seed $(SEED) -seeds $(SEEDS)

soak: ## Churn SUBJECTS subjects under faults for SOAK, and check the result and the resources used
	go test ./engine/internal/testkit/model -count 1 -timeout 0 -v -run TestSoak -seed $(SEED) -soak $(SOAK) -subjects $(SUBJECTS)

test-crash: ## Kill flowd at every write of the examples, and of the shipped workflows' main scripts
	$(THRIFTY) go test -v -count 1 -timeout 0 $(GOTESTFLAGS) ./testscripts -run '^TestCrashes$$' -crash-all -crash-sample 0 $(CRASHFLAGS)

test-upstream: ## Test against the original projects' files, in the folder UPSTREAM
	FLOWD_UPSTREAM="$(abspath $(UPSTREAM))" $(THRIFTY) go test -timeout 60m $(GOTESTFLAGS) ./testscripts -run Upstream

test-conformance: build ## Run Gateway API's suite against gateway-class, with a stand-in for the device; needs tclsh
	cd testscripts/conformance && $(THRIFTY) go test -count 1 -timeout 30m $(GOTESTFLAGS)

fuzz: ## Run each fuzz target for FUZZTIME; the tests run only their seeds
	@grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' engine schema steps | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test "./$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; done

bench: build ## Measure flowd against an operator written by hand; BENCHFLAGS=-help lists the options
	go build -C bench -o ../bin/ . ./operator
	cd bench && ../bin/bench $(BENCHFLAGS)

test-tenants: ## Run ten hostile tenants beside a neighbour, under the chart's limit on memory
	$(MAKE) bench BENCHFLAGS='-run tenants $(BENCHFLAGS)'

test-node: ## Run the image and the chart on a real kubelet, in kind or a virtual machine
	go test ./deploy/node -count 1 -timeout 0 -v $(GOTESTFLAGS) -node

check-api: ## Check that Go programs written against the git revision RELEASE still compile
	rm -rf bin/release && mkdir -p bin/release && git archive $(RELEASE) | tar -x -C bin/release
	cd bin/release && $(APIDIFF) -m -w ../release.api flowd.dev/flowd
	rm -rf bin/release
	$(APIDIFF) -m -incompatible bin/release.api flowd.dev/flowd > bin/release.diff
	@! grep . bin/release.diff

upstream-path:
	@echo "$(abspath $(UPSTREAM))"

# The linter looks up findings by a file's content, but reads their //nolint comments at the path where it first met the file.
# With a cache that two checkouts share, or that has moved, it would report findings that the code has waived.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache$(CURDIR)
lint: $(GOLANGCI_LINT) ## Run golangci-lint
	$(call in-each-module,"$(abspath $(GOLANGCI_LINT))" run)

vet: ## Run go vet
	$(call in-each-module,go vet ./...)

verify: ## Check that go.mod and go.sum are tidy
	$(call in-each-module,go mod tidy -diff)

linter: $(GOLANGCI_LINT)

# conda-forge's build takes seconds to fetch, and compiling takes minutes.
$(GOLANGCI_LINT):
	$(or $(CONDA),false) create --yes --quiet --prefix "$(abspath $(@D)/..)" --override-channels --channel conda-forge \
		golangci-lint=$(GOLANGCI_LINT_VERSION) || \
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
