# `make demo` and `make test` need only Go. Tools that other targets need go into .tools/.

GOLANGCI_LINT := .tools/golangci-lint-v2.15.0/golangci-lint
UCX_PERFTEST ?= $(or $(shell command -v ucx_perftest),.tools/ucx/bin/ucx_perftest)
RUSTC ?= .tools/rust/bin/rustc
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 windows/amd64
FOR_PLATFORM = CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform\#*/}
VERSION ?= $(shell git describe --tags --always --dirty)

# For example: make bench ROWS='shm tag_bw' ROUNDS=3
ROWS ?=
ROUNDS ?= 5
bench-sweep: ROUNDS = 1
bench-usage: ROUNDS = 3

# For example: make bench-sweep ROWS='shm tag_bw' SIZES=1k-64k SEED=7 PLOTS=docs/images
SIZES ?=
SEED ?= 0
PLOTS ?= bin/plots

# For example: make soak SOAK=30s
SOAK ?= 10m

.PHONY: build dist test-install test-arm64 build-verbs test-verbs bench-verbs demo test test-race test-browser test-netns test-guests test-interop test-etcd test-mpirun test-scale soak lint generate check-generated cross bench bench-peers bench-sweep bench-usage bench-costs bench-go bench-driver

# Benchmarks must not share the machine with each other.
.NOTPARALLEL:

build:
	CGO_ENABLED=0 go build -o bin/wasmlane ./cmd/wasmlane

# Needs a C compiler and libibverbs-dev.
build-verbs:
	CGO_ENABLED=1 go build -tags verbs -o bin/wasmlane-verbs ./cmd/wasmlane

# Needs git and sha256sum. An archive has the command, and the last commit's manual.
dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=wasmlane-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		case $$platform in windows/*) archive=$$name.zip;; *) archive=$$name.tar.gz;; esac; \
		echo "dist/$$archive"; \
		$(FOR_PLATFORM) go build -trimpath -ldflags '-s -X main.version=$(VERSION)' -o dist/$$name/ ./cmd/wasmlane; \
		git archive --prefix $$name/ --add-file dist/$$name/* -o dist/$$archive HEAD README.md CHANGELOG.md CONTRIBUTING.md 'docs/*.md' docs/images; \
		rm -r dist/$$name; \
	done
	cd dist && sha256sum wasmlane-* >SHA256SUMS

# For example: make demo ARGS='--duration 10s'
demo: build
	@exec bin/wasmlane demo $(ARGS)

test:
	CGO_ENABLED=0 go test -timeout 20m ./...
	CGO_ENABLED=0 go -C bench test ./...

# Needs a C compiler.
test-race:
	go test -race -timeout 40m ./...

# Needs what dist needs. It installs the last commit, and not the work tree.
test-install:
	go test -tags install -timeout 20m -count 1 -v ./test/install

# Needs Debian's qemu-user, under which a test cannot start its own binary again.
ARM64_TEST = CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -trimpath -exec qemu-aarch64 -timeout 20m -count 1
test-arm64:
	$(ARM64_TEST) ./hostfabric/shm ./internal/cpu ./core/group/internal/vector
	$(ARM64_TEST) ./core -rapid.checks 10 -run 'EveryOperation/^(shm|tcp)$$|MessagesArriveOnce|CutAtAnyByte|FallsBackWithoutLoss|AtomicsAgree|SwappingSelect'

# Needs chromium on PATH.
test-browser:
	go test -tags browser ./dashboard/...
	go -C bench test -tags browser -run 'CostsRun/browser' .

# Needs root, iproute2, nftables and tcpdump. Its traffic stays on loopback and in namespaces of its own.
test-netns:
	go test -tags netns -timeout 20m -count 1 -v ./core -run 'Netns|KilledClients' -kills 200
	go test -tags netns -timeout 20m -count 1 -v ./cmd/wasmlane -run Netns
	go test -tags netns -timeout 20m -count 1 -v ./core/group -run Netns

# Needs root, iproute2 and Open MPI's mpirun, which it runs in namespaces of its own.
test-mpirun:
	go test -tags netns -count 1 -v ./core/group -run Mpirun

# Needs 4 GiB of memory.
test-scale:
	go test -count 1 -v ./core -run GroupConnections -ranks 1024

# Needs etcd on PATH. Each test starts its own, on loopback.
test-etcd:
	go -C etcd test -count 1 ./...

# Needs clang and lld. Go's test cache does not see a compiler's input.
test-guests: $(filter .tools/%,$(RUSTC))
	RUSTC='$(if $(findstring /,$(RUSTC)),$(abspath $(RUSTC)),$(RUSTC))' go test -count=1 -tags guests ./examples/guests

# Needs libibverbs-dev and what .ci/rdma-vm names. The guest is slow, so the tests are compiled here.
test-verbs: build-verbs
	GOEXPERIMENT=cgocheck2 CGO_ENABLED=1 go test -tags verbs -c -o bin/verbs-tests/ ./hostfabric/verbs ./core
	RDMA_VM_TIMEOUT=2400 .ci/rdma-vm .ci/verbs-tests

test-interop:
	go -C interop test ./...

# Needs Linux.
soak:
	go run ./cmd/wasmlane/internal/soak -duration '$(SOAK)'

lint: $(GOLANGCI_LINT)
	$< run ./...
	cd bench && ../$< run ./...
	cd interop && ../$< run ./...
	cd etcd && ../$< run ./...

generate:
	go generate ./...

check-generated: generate
	git diff --exit-code

# -trimpath lets it share compiled packages with dist.
cross:
	@set -e; for platform in $(PLATFORMS); do \
		echo "go vet for $$platform"; \
		$(FOR_PLATFORM) go vet -trimpath ./...; \
		$(FOR_PLATFORM) go -C etcd vet -trimpath ./...; \
	done

BENCH = bin/bench -wasmlane bin/wasmlane -rows '$(ROWS)' -rounds '$(ROUNDS)'

# ucx_perftest's server and mpirun listen on every interface, so they get a network with only loopback.
# The route spares ucx_perftest's own socket, and no measured traffic, a tenth of a second of delayed acknowledgements in each test.
ISOLATED = unshare -rn sh -c 'ip link set lo up && ip route add local 127.0.0.9 dev lo src 127.0.0.9 quickack 1 && exec "$$@"' sh

bench bench-peers: bench-driver bin/mpi-allreduce $(filter .tools/%,$(UCX_PERFTEST))
	$(ISOLATED) $(BENCH) -ucx '$(UCX_PERFTEST)' -part $(if $(filter bench,$@),all,peers)

bench-sweep: bench-driver $(filter .tools/%,$(UCX_PERFTEST))
	$(ISOLATED) $(BENCH) -ucx '$(UCX_PERFTEST)' -part sweep -duration 100ms -sizes '$(SIZES)' -seed '$(SEED)' -plots '$(PLOTS)'

bench-usage: bench-driver $(filter .tools/%,$(UCX_PERFTEST))
	$(ISOLATED) $(BENCH) -ucx '$(UCX_PERFTEST)' -part usage -duration 100ms

# Needs perftest too.
bench-verbs: build-verbs bench-driver
	RDMA_VM_TIMEOUT=2400 .ci/rdma-vm bin/bench -wasmlane bin/wasmlane-verbs -rows '$(ROWS)' -rounds '$(ROUNDS)' -duration 4s -part verbs

bench-costs: bench-driver
	$(BENCH) -part costs

bench-driver: build
	CGO_ENABLED=0 go -C bench build -tags browser -o ../bin/bench .

# Needs Open MPI, such as Debian's openmpi-bin and libopenmpi-dev.
bin/mpi-allreduce: bench/openmpi/allreduce.c
	mkdir -p bin
	mpicc -O2 -Wall -o $@ $<

bench-go:
	go test -p 1 -run '^$$' -bench . -benchmem ./...

.tools/golangci-lint-%/golangci-lint:
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

.tools/ucx/bin/ucx_perftest:
	@command -v micromamba >/dev/null || { echo 'Install micromamba, or set UCX_PERFTEST to a ucx_perftest.' >&2; exit 1; }
	micromamba create -y -p '$(CURDIR)/.tools/ucx' --override-channels -c conda-forge 'ucx=1.22'

.tools/rust/bin/rustc:
	@command -v micromamba >/dev/null || { echo 'Install micromamba, or set RUSTC to a rustc with the target wasm32-unknown-unknown.' >&2; exit 1; }
	micromamba create -y -p '$(CURDIR)/.tools/rust' --override-channels -c conda-forge 'rust=1.96' 'rust-std-wasm32-unknown-unknown=1.96'
