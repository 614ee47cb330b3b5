# Tools that scripts/need installs come first on PATH. Without a SHELL, some versions of make would search the old one.
SHELL := bash
export PATH := $(CURDIR)/.tools/bin:$(PATH)
export CHECKPOINT_DISABLE := 1

# The version of both programs, however they are built.
VERSION := 0.1.0

# Narrow a run like this: make test PKG=./engine/tests/mirror RUN=Transactions
PKG ?= ./...
RUN ?= .

# One pair of Kafka clusters serves every package.
WITH_KAFKA = go run ./internal/testutil/kafkatest/cmd/withkafka
TEST_ENV = TF_ACC=1 KAFKATEST_NEW_TERRAFORM=$(CURDIR)/.tools/bin/terraform-new
TEST_ENGINE = $(CURDIR)/.tools/kafka-mirror-test

.PHONY: build build-engine install snapshot release record-release demo test test-unit test-full test-tools test-engine go-tools chaos bench lint fmt generate check-generated clean

GO_BUILD = go build -ldflags='-X main.version=$(VERSION)'
build: build-engine
	$(GO_BUILD) -o bin/terraform-provider-kafka .

build-engine:
	$(GO_BUILD) -o bin/kafka-mirror ./engine/cmd/kafka-mirror

BIN_DIR ?= $(HOME)/.local/bin
# Terraform and OpenTofu both look in this folder for providers that no registry has.
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
# zsh and sh pass the tilde of BIN_DIR=~/bin on as it is.
expand_home = $(patsubst ~/%,$(HOME)/%,$1)
install: ENGINE_DIR = $(call expand_home,$(BIN_DIR))
install: PROVIDER_DIR = $(call expand_home,$(PLUGIN_DIR))/terraform.local/kafka-mirror/kafka/$(VERSION)/$(shell go env GOOS)_$(shell go env GOARCH)
install: build
	mkdir -p '$(ENGINE_DIR)' '$(PROVIDER_DIR)'
	install bin/kafka-mirror '$(ENGINE_DIR)/kafka-mirror'
	install bin/terraform-provider-kafka '$(PROVIDER_DIR)/terraform-provider-kafka_v$(VERSION)'

# A release without a tag, a signature or an upload, in dist/. Narrow it like this: make snapshot PLATFORMS=linux_amd64,darwin_arm64
# GoReleaser has no flag for that, so the list is replaced on the way in.
snapshot:
	@scripts/need goreleaser
	sed '$(if $(PLATFORMS),s/targets: .*/targets: [$(PLATFORMS)]/)' .goreleaser.yaml | \
		VERSION=$(VERSION) goreleaser release --config=- --clean --snapshot --skip=sign

# GoReleaser refuses unless the tree is clean and its commit has this tag.
release:
	@scripts/need goreleaser
	GORELEASER_CURRENT_TAG=v$(VERSION) goreleaser release --clean $(ARGS)

# Writes the fixtures of a release with its own programs, which are built from the commit that its folder names.
record-release: test-tools
	@test -f engine/tests/release/testdata/$(VERSION)/commit || { echo "Write the release's commit into engine/tests/release/testdata/$(VERSION)/commit first." >&2; exit 1; }
	$(TEST_ENV) go test -count=1 -tags=record -run='^TestRecord$$/^$(VERSION)$$' ./engine/tests/release

demo: build
	@scripts/need terraform
	@go run ./internal/demo

test-full: TAGS = full
test-full: RACE = -race
test-full: export OTHER_TERRAFORMS = terraform-new tofu
test test-full: test-tools test-engine
	$(TEST_ENV) KAFKATEST_ENGINE=$(TEST_ENGINE) $(WITH_KAFKA) scripts/test '$(PKG)' '$(TAGS)' -run='$(RUN)'

# Every test that needs no Java, Terraform or browser. In these packages, the name of a test that needs a broker ends in OnKafka.
test-unit: UNITS = $(if $(filter file,$(origin PKG)),./engine/api ./engine/internal/... ./internal/child,$(PKG))
test-unit:
	KAFKATEST_FORBIDDEN=1 go test -run='$(RUN)' -skip='OnKafka$$' $(UNITS)

# The engine that the black-box tests drive. The race detector slows it too much for CI, so make test needs RACE=-race for that.
test-engine:
	go build $(RACE) -o $(TEST_ENGINE) ./engine/cmd/kafka-mirror

# Go builds these on first use, for the tests of a release and for generate. This builds them ahead.
go-tools:
	go -C tools/differs tool -n oasdiff >/dev/null
	go -C tools/differs tool -n apidiff >/dev/null
	go -C tools tool -n tfplugindocs >/dev/null

# Without one of the second line, only the tests that use it fail.
test-tools:
	@scripts/need java mvn terraform
	-@scripts/need terraform-new tofu kcat kafka-python promtool prometheus helm chromium $(if $(filter full,$(TAGS)),goreleaser)

# SEED=0 picks a seed, and the run prints it. PAUSE sets the pace, and with FAULTS the duration.
SEED ?= 0
FAULTS ?= 500
PAUSE ?= 1s
chaos:
	@scripts/need java mvn
	go test -v -count=1 -timeout=0 -tags=full ./engine/tests/chaos -chaos.seed=$(SEED) -chaos.faults=$(FAULTS) -chaos.pause=$(PAUSE)

# The engine beside MirrorMaker 2, or the benchmarks of PKG, one package at a time so that they do not compete.
bench: BENCH = $(if $(filter file,$(origin PKG)),./engine/tests/compare,$(PKG))
bench: test-tools
	$(TEST_ENV) go test -p=1 -timeout=0 -tags=full -run='^$$' -bench='$(RUN)' -benchtime=1x $(BENCH) $(ARGS)

# A cache that several checkouts share would give one of them the findings of another, under that one's paths.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/golangci-lint-cache
lint:
	@scripts/need golangci-lint actionlint
	actionlint .github/workflows/*.yml
	go vet -tags=full,record $(PKG)
	golangci-lint run $(PKG)

fmt:
	@scripts/need golangci-lint terraform
	golangci-lint fmt
	terraform fmt -recursive examples

# tfplugindocs runs the first terraform on PATH, and one before 1.14 would leave out the list resources.
generate:
	@scripts/need terraform-new
	go generate ./...
	@mkdir -p .tools/generate && ln -sf "$$(command -v terraform-new)" .tools/generate/terraform
	cd tools && PATH="$(CURDIR)/.tools/generate:$$PATH" go generate ./...

check-generated:
	@scripts/unchanged-by $(MAKE) --no-print-directory generate
	go mod tidy -diff

clean:
	rm -rf bin dist .tools
