export GOTOOLCHAIN := go1.27.3

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION := v2.15.0
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f

# The last release. The upgrade test starts from it, and apidiff compares with it.
RELEASED := d39dfc2
# What the first release stored must still open, so the upgrade test starts from that too.
FIRST_RELEASE := c7feaf4
BASE ?= $(RELEASED)
FROM ?= $(RELEASED)

# Tools live outside the checkout, in the folder that Go's os.UserCacheDir names.
ifeq ($(shell uname -s),Darwin)
CACHE := $(HOME)/Library/Caches/karpenter-provider-oci
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/karpenter-provider-oci
endif
CONTROLLER_GEN := $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
APIDIFF := $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff
RELEASED_DIR := $(CACHE)/released-$(FROM)
# A change to the script that builds the real node's image makes a new one.
GUEST_IMAGE = $(CACHE)/guest-$(firstword $(shell cksum <hack/real-node-image.sh))
CHECKERS := $(CACHE)/checkers
export PATH := $(PATH):$(CHECKERS)

CRDS := charts/karpenter-oci/files/crds
# Further arguments of go test, such as TESTFLAGS='-v -run TestFallback'.
TESTFLAGS ?=
BENCH ?= .
PROFILES := $(CURDIR)/profiles

.PHONY: test-real-node dist test-dist test-terraform released apidiff
.PHONY: help build test test-unit test-race test-e2e test-spot test-settling conformance chaos bench bench-day demo generate verify lint vet checkers

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/controller, bin/karpenter-oci and bin/ocilab
	go build -o bin/ ./cmd/...

test: test-unit ## Run the unit tests, then the end-to-end tests
	@$(MAKE) --no-print-directory test-e2e

test-unit: checkers ## Run all but the end-to-end tests
	go test $(TESTFLAGS) $$(go list ./... | grep -v '/test/e2e$$')

test-race: ## Run the tests of evacuation and disruption with the race detector
	go test -race -short $(TESTFLAGS) ./pkg/internal/disruption/... ./pkg/internal/process/...

test-e2e: checkers ## Run the end-to-end tests in the lab
	go test -count=1 -timeout 60m $(TESTFLAGS) ./test/e2e

conformance: ## Run Karpenter core's own suites; takes FOCUS=regexp and SHARD=2/3
	go test -tags conformance -count=1 -v -timeout 0 ./test/conformance -focus '$(FOCUS)' -shard '$(or $(SHARD),1/1)'

test-spot: ## Run the tests of spot with large fleets, every size of workload and real boot times
	OCILAB_POOL_SIZE=$${OCILAB_POOL_SIZE:-8} go test -count=1 -v -timeout 0 ./test/e2e -full-size -run '^(TestOrdinaryWorkload|TestSpreadingAHundred)'
	go test -count=1 -v -timeout 0 ./test/e2e -full-size -run '^(TestDeploymentsKeepEveryEndpoint|TestStandbyNodesKeep)'
	OCILAB_POOL_SIZE=1 go test -count=1 -v -timeout 0 ./test/e2e -full-size -run '^(TestThreeQuarters|TestPodsAreEvictedByTheirDeadline|TestWhenTheBootOutlasts|TestHundredClaims|TestConcurrentSpot|TestGroupWithTooLittle)'

test-settling: ## Run the tests of consolidation on an ordinary day, in real time
	OCILAB_POOL_SIZE=$${OCILAB_POOL_SIZE:-8} go test -count=1 -v -timeout 0 $(TESTFLAGS) ./test/e2e -full-size -run '^(TestSettling|TestTheFloorServes)'

test-real-node: ## Boot a VM with a real kubelet from the provider's user data; installs Debian packages
	hack/real-node-image.sh "$(GUEST_IMAGE)"
	OCILAB_POOL_SIZE=1 go test -tags realnode -count=1 -v -timeout 60m $(TESTFLAGS) ./test/e2e -run '^TestRealNode' -guest-image "$(GUEST_IMAGE)"

chaos: ## Run seeded faults against a controller built with -race; takes SEEDS='1 2 3'
	go build -race -o bin/controller-race ./cmd/controller
	@mkdir -p "$(PROFILES)"
	OCILAB_POOL_SIZE=$${OCILAB_POOL_SIZE:-2} go test -count=1 -v -timeout 0 -artifacts -outputdir "$(PROFILES)" ./test/e2e -run '^TestChaos$$' \
		-chaos-seeds '$(or $(SEEDS),$(shell seq 20))' -chaos-controller "$(CURDIR)/bin/controller-race"

bench: ## Run the benchmarks, with profiles in profiles/; takes BENCH=regexp
	@mkdir -p "$(PROFILES)"
	go test -run '^$$' -bench '$(BENCH)' -benchtime 10s -timeout 0 -outputdir "$(PROFILES)" -o "$(PROFILES)/bench.test" \
		-cpuprofile cpu.prof -memprofile memory.prof ./pkg/internal/testing/bench
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -artifacts -outputdir "$(PROFILES)" ./test/e2e

bench-day: build ## Replay a synthetic day; takes SEEDS='1 2 3', SETUPS='defaults resilient' and DAYFLAGS='--parallel 2'
	bin/ocilab bench-day --out "$(PROFILES)" $(addprefix --seed=,$(SEEDS)) $(addprefix --setup=,$(SETUPS)) $(DAYFLAGS)

demo: build ## Watch Deployments keep every replica through a spot storm in the lab
	@exec bin/ocilab demo

dist: ## Build a release into dist/: static binaries, the chart and image archives
	hack/dist.sh

test-dist: dist ## Check the release's files, and provision a node with its image and chart
	DIST="$(CURDIR)/dist" go test -count=1 -timeout 30m $(TESTFLAGS) -run TestRelease ./test/e2e

test-terraform: ## Check examples/terraform with OpenTofu, against mocks of the OCI provider
	go build -o bin/ ./cmd/karpenter-oci
	hack/test-terraform.sh bin/karpenter-oci "$(CACHE)/opentofu"

released: $(RELEASED_DIR)/bin/controller ## Build the last release, or FROM=<commit>, and print the folder with its source and bin/controller
	@echo "$(RELEASED_DIR)"

apidiff: $(APIDIFF) ## Report breaks in the public packages since the last release, or since BASE=<commit>
	@hack/apidiff.sh "$(APIDIFF)" "$(BASE)"

generate: $(CONTROLLER_GEN) ## Regenerate code, CRDs, the chart's settings and reference pages
	"$(CONTROLLER_GEN)" object crd paths=./pkg/apis/... output:crd:dir=$(CRDS)
	cp $(CRDS)/karpenter.k8s.oci_*.yaml internal/crd
	hack/copy-core-crds.sh $(CRDS)
	go generate ./...

verify: ## Check that generated files are current and go.mod is tidy
	go mod tidy -diff
	hack/verify-generated.sh

lint: $(GOLANGCI_LINT) checkers ## Run golangci-lint and shellcheck
	"$(GOLANGCI_LINT)" run ./...
	shellcheck hack/*.sh test/vm/guest/*.sh .ci/run

vet: ## Run go vet
	go vet ./...

checkers:
	@hack/install-checkers.sh "$(CHECKERS)"

$(RELEASED_DIR)/bin/controller:
	@git cat-file -e "$(FROM)^{commit}" || { echo "This clone lacks the release $(FROM): run git fetch --unshallow" >&2; exit 1; }
	mkdir -p "$(RELEASED_DIR)"
	git archive "$(FROM)" | tar -x -C "$(RELEASED_DIR)"
	go build -C "$(RELEASED_DIR)" -buildvcs=false -o bin/controller ./cmd/controller

$(CONTROLLER_GEN):
	GOBIN="$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

$(GOLANGCI_LINT):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(APIDIFF):
	GOBIN="$(@D)" go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
