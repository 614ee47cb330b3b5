# Tools that scripts/need installs come first on PATH. Without a SHELL, some versions of make would search the old one.
SHELL := bash
export PATH := $(CURDIR)/.tools/bin:$(PATH)
export CHECKPOINT_DISABLE := 1

# Narrow a run like this: make test PKG=./engine/tests/mirror RUN=Transactions
PKG ?= ./...
RUN ?= .

# One pair of Kafka clusters serves every package.
WITH_KAFKA = go run ./internal/kafkatest/cmd/withkafka
TEST_ENV = TF_ACC=1 KAFKATEST_NEW_TERRAFORM=$(CURDIR)/.tools/bin/terraform-new
RACE_ENGINE = $(CURDIR)/.tools/kafka-mirror-race

.PHONY: build install demo test test-full test-tools chaos bench lint fmt generate check-generated clean

build:
	go build -o bin/terraform-provider-kafka .
	go build -o bin/kafka-mirror ./engine/cmd/kafka-mirror

# Terraform looks in this folder for providers that no registry has.
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
install: PROVIDER_DIR = $(PLUGIN_DIR)/terraform.local/kafka-mirror/kafka/0.1.0/$(shell go env GOOS)_$(shell go env GOARCH)
install: build
	mkdir -p '$(PROVIDER_DIR)'
	install bin/terraform-provider-kafka '$(PROVIDER_DIR)/terraform-provider-kafka_v0.1.0'

demo: build
	@scripts/need terraform
	@go run ./internal/demo

test-full: TAGS = full
test test-full: test-tools
	go build -race -o $(RACE_ENGINE) ./engine/cmd/kafka-mirror
	$(TEST_ENV) KAFKATEST_ENGINE=$(RACE_ENGINE) $(WITH_KAFKA) scripts/test '$(PKG)' -tags='$(TAGS)' -run='$(RUN)'

# Without one of the second line, only the tests that use it fail.
test-tools:
	@scripts/need java mvn terraform
	-@scripts/need terraform-new tofu kcat promtool prometheus chromium

# SEED=0 picks a seed, and the run prints it. PAUSE sets the pace, and with FAULTS the duration.
SEED ?= 0
FAULTS ?= 500
PAUSE ?= 1s
chaos:
	@scripts/need java mvn
	go test -v -count=1 -timeout=0 ./engine/tests/chaos -chaos.seed=$(SEED) -chaos.faults=$(FAULTS) -chaos.pause=$(PAUSE)

# The engine beside MirrorMaker 2, or the benchmarks of PKG, one package at a time so that they do not compete.
bench: BENCH = $(if $(filter file,$(origin PKG)),./engine/tests/compare,$(PKG))
bench: test-tools
	$(TEST_ENV) go test -p=1 -timeout=0 -tags=full -run='^$$' -bench='$(RUN)' -benchtime=1x $(BENCH) $(ARGS)

lint:
	@scripts/need golangci-lint
	go vet -tags=full $(PKG)
	golangci-lint run $(PKG)

fmt:
	@scripts/need golangci-lint terraform
	golangci-lint fmt
	terraform fmt -recursive examples

generate:
	@scripts/need terraform
	go generate ./...
	cd tools && go generate ./...

check-generated:
	@scripts/unchanged-by $(MAKE) --no-print-directory generate
	go mod tidy -diff

clean:
	rm -rf bin .tools
