# scripts/README.md describes these targets and their variables.

BINARY ?= bin/terraform
PREFIX ?= /usr/local

export TERRAFORM_VERSION TERRAFORM_SRC SPEED_UPS EDIT_DIR PLATFORMS PATCH
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath
export S3HA_TERRAFORM ?= $(if $(filter /%,$(BINARY)),,$(CURDIR)/)$(BINARY)
export S3HA_TERRAFORM_PLAIN ?= $(CURDIR)/bin/terraform-plain

.PHONY: build plain help ledger demo sandbox bench test test-unit test-scenarios test-kills test-interop test-aws-provider lint
.PHONY: soak soak-kills soak-sweep soak-checkpoints soak-simulation
.PHONY: install dist test-speed-ups test-compat test-upstream test-alone test-timer test-build patches-edit patches-save patches-check pin
.NOTPARALLEL:

build: ## Build bin/terraform (SPEED_UPS=off leaves the speed-ups out)
	@scripts/build.sh "$(BINARY)"

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' Makefile

install: ## Build PREFIX/bin/terraform (PREFIX=/usr/local)
	@scripts/build.sh "$(DESTDIR)$(PREFIX)/bin/terraform"

dist: ## Write archives for PLATFORMS and their SHA256SUMS to dist/
	@scripts/dist.sh

plain:
	@$(MAKE) --no-print-directory build SPEED_UPS=off BINARY=bin/terraform-plain

ledger:
	@go build -o bin/terraform-provider-ledger ./testing/cmd/terraform-provider-ledger

demo: build ledger ## Show a killed apply, its retry and a lost region, on embedded regions
	@go run ./testing/cmd/demo

sandbox: build ledger ## Run three embedded regions for your own configuration
	@go run ./testing/cmd/sandbox

bench: build plain ledger ## Measure beside stock Terraform and OpenTofu (BENCH=-rows=REGEXP)
	@tools=$$(scripts/tools.sh interop) && go run ./testing/cmd/bench -tools="$$tools" $(BENCH)

test: test-unit test-scenarios test-kills ## Run the unit tests, the scenarios and the kills

test-unit: ## Run the unit tests, with -race if there is a C compiler
	@scripts/test-unit.sh

# Many scenarios wait out a lease or a timeout, so more run at once than there are cores.
test-scenarios: build ledger ## Run the scenarios through the binary
	go test -count=1 -timeout=60m -parallel=6 ./testing/scenarios

test-kills: build ledger ## Kill the binary at every request and at random moments, and take its store away briefly
	go test -count=1 -timeout=60m ./testing/kills

test-interop: build ledger ## Test on SeaweedFS and moto, and beside stock Terraform and OpenTofu
	@scripts/test-interop.sh

test-aws-provider: build ledger ## Run the real AWS provider against moto: the bucket examples, and interrupted applies
	tools=$$(scripts/tools.sh interop aws-provider) && \
	S3HA_TOOLS_BIN=$$tools go test -count=1 -timeout=60m -v -tags interop,awsprovider ./testing/interop -run AWSProvider

test-compat: build ledger ## Check that the Go names, stored data and JSON output of release 0.1.0 still work
	@scripts/test-compat.sh

test-speed-ups: build plain ledger ## Compare plans, states and order with and without the speed-ups (SEED=1, SEEDS=20)
	go test -count=1 -timeout=0 -v -tags speedups ./testing/speedups -seed=$(or $(SEED),1) $(if $(SEEDS),-seeds=$(SEEDS))

soak: soak-kills soak-sweep soak-checkpoints soak-simulation ## Run the long seeded tests

soak-kills: build ledger ## Kill and cancel applies at random: 1,000 times with the defaults, and 1,000 with "adopt" (SEED=1, KILLS=1000)
	go test -count=1 -timeout=0 -v ./testing/kills -run 'SoakDefault|SoakAdopt' -seed=$(or $(SEED),1) \
		-default-interruptions=$(or $(KILLS),1000) -adopt-interruptions=$(or $(KILLS),1000)

soak-sweep: build ledger ## Kill an apply that keeps a journal at every request
	go test -count=1 -timeout=0 -v ./testing/kills -run TestP2 -all-kills

soak-checkpoints: build ledger ## Without a journal, kill a 200-resource apply 1,300 times and cancel it 120 times (SEED=1)
	go test -count=1 -timeout=0 -v ./testing/kills -run 'SoakSynchronous|SoakCheckpoints|SoakCancel' -seed=$(or $(SEED),1) \
		-synchronous-kills=1000 -checkpoint-kills=300 -cancels=120

soak-simulation: ## Simulate the protocols on a million seeds (SEED=1, SEEDS=1000000)
	go test -count=1 -timeout=0 -v ./remote-state-s3/internal/simulation -run 'TestSimulation$$' -seed=$(or $(SEED),1) -seeds=$(or $(SEEDS),1000000)

test-upstream: ## Run Terraform's own tests of the patched packages
	@scripts/test-upstream.sh series

test-alone: ## Test each patch that is offered upstream, alone on stock Terraform (PATCH=REGEXP)
	@scripts/test-upstream.sh alone

test-timer: ## Test the stand-alone timer patch on stock Terraform
	@scripts/test-upstream.sh timer

test-build: ledger ## Test the patch commands, pin, install, dist and TERRAFORM_SRC, in clones of HEAD
	@scripts/test-build.sh

lint: ## Run go vet, golangci-lint and actionlint
	@scripts/lint.sh

patches-edit: ## Apply the patches as commits in EDIT_DIR (.build/edit)
	@scripts/patches.sh edit

patches-save: ## Write those commits back to patches/
	@scripts/patches.sh save

patches-check: ## Check that the patches apply, are in saved form and are within budget
	@scripts/patches.sh check

pin: ## Move go.mod and the patches to another release (TERRAFORM_VERSION=X.Y.Z)
	@scripts/pin.sh
