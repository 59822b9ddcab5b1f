# `make test` fetches MinIO, etcd, JDK 8, promtool and cargo-deny into target/. The README lists what else it needs.

MAVEN := mvn --batch-mode --no-transfer-progress --file compat-tests/pom.xml
KILL_ROUNDS ?= 5
EVERY_LAYOUT ?= false
SEEDS ?= 0..100000
CLUSTER_SEEDS ?= 0..10000
# The lists in compat-tests/upstream/lists that test-upstream runs, and a regex that narrows them.
LISTS ?= data filters regions admin snapshots bulkload
ONLY ?= .
# What it runs them on: directory, bucket, cluster or hbase.
SERVER ?= directory
export ONLY
# Connectors for test-connectors to run (all), and servers: directory (the default), bucket or hbase.
CONNECTORS ?=
# The package in bench/ builds only on Linux.
PACKAGES = $(if $(filter Linux,$(shell uname)),--workspace)
DIST = grampus-$(shell cargo pkgid --package grampus | sed 's/.*[\#@]//')-$(shell rustc --print host-tuple)

.PHONY: test test-full test-rust test-java test-hbase test-upstream test-differential test-clients test-install
.PHONY: test-connectors test-main-connectors test-migration test-simulation test-cluster
.PHONY: lint lint-rust lint-java lint-others binary cluster shell fuzz bench soak dist
# The Java targets share compat-tests/target.
.NOTPARALLEL:

test: lint-rust lint-java test-rust test-java test-main-connectors

test-full: KILL_ROUNDS = 20
test-full: EVERY_LAYOUT = true
test-full: lint test test-simulation test-upstream test-differential test-clients test-connectors test-migration
# test-install comes last, since `cargo install` moves the binary that the others use.
test-full: test-cluster test-install

# Three nodes, of which the tests know only the first. One of HBase's waits for 30,000 PUTs in turn.
test-cluster: binary
	@scripts/minio >/dev/null
	@scripts/etcd >/dev/null
	$(MAVEN) test -Dgrampus.servers=cluster -Dgroups=same-as-hbase $(JUNIT)
	TEST_TIMEOUT=600 $(MAKE) test-upstream SERVER=cluster

test-rust:
	cargo test --locked $(PACKAGES)

test-simulation:
	SIMULATION_SEEDS=$(SEEDS) cargo test --locked --profile quick --lib no_seed_breaks_a_promise
	SIMULATION_SEEDS=$(CLUSTER_SEEDS) cargo test --locked --profile quick --lib no_seed_breaks_a_cluster

# To run one class, pass JUNIT=-Dtest=AdminTest.
test-java: binary
	@scripts/minio >/dev/null
	@scripts/etcd >/dev/null
	@scripts/promtool >/dev/null
	cargo build --locked --example descriptors
	$(MAVEN) test -DexcludedGroups=migration -Dgrampus.kill.rounds=$(KILL_ROUNDS) -Dgrampus.every.layout=$(EVERY_LAYOUT) $(JUNIT)

# Proves the tests: whatever they expect of Grampus as a stand-in for HBase, real HBase must do too.
test-hbase:
	$(MAVEN) test -Dgrampus.servers=hbase -Dgroups=same-as-hbase $(JUNIT)

test-upstream: binary
	scripts/java grampus.harness.Serve $(SERVER) compat-tests/upstream/run {port} \
	  $(patsubst %,compat-tests/upstream/lists/%.txt,$(basename $(LISTS))) --only "$$ONLY"

test-differential: binary
	scripts/java grampus.differential.Main --histories 3000

test-clients: binary
	scripts/test-clients

test-migration: binary
	@scripts/minio >/dev/null
	$(MAVEN) test -Dgroups=migration $(JUNIT)

test-connectors: binary
	scripts/java grampus.connectors.Suite $(CONNECTORS)

test-main-connectors: binary
	scripts/java grampus.connectors.Suite spark mapreduce hive

test-install: dist
	scripts/test-install target/dist/$(DIST).tar.gz

lint: lint-rust lint-java lint-others

lint-rust:
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --locked --all-targets $(PACKAGES) -- -D warnings
	"$$(scripts/conda-tool cargo-deny cargo-deny)" --locked --workspace check licenses bans sources

# The compiler runs with -Xlint and -Werror.
lint-java:
	$(MAVEN) --quiet checkstyle:check test-compile

lint-others:
	scripts/lint-others

# What the Java tests run, unless GRAMPUS_BINARY names another.
binary:
ifndef GRAMPUS_BINARY
	cargo build --locked --profile quick
endif

cluster: binary
	@scripts/cluster

shell:
	@scripts/stock/shell 2181

fuzz:
	scripts/fuzz

# To run a part, pass BENCH='--groups compaction' or SOAK='--soaks regions'. --help lists the options.
bench:
	scripts/bench $(BENCH)

soak:
	GRAMPUS_BINARY=$${GRAMPUS_BINARY:-$$(scripts/release)} JAVA_OPTS='-Xmx1g -XX:+UseSerialGC' \
	  scripts/java grampus.soak.Soak $(SOAK)

dist:
	rm -rf target/dist
	mkdir -p target/dist/$(DIST)
	install -s "$$(scripts/release)" target/dist/$(DIST)
	cp README.md CHANGELOG.md LICENSE target/dist/$(DIST)
	tar -C target/dist -czf target/dist/$(DIST).tar.gz $(DIST)
