# The benchmarks. `make bench CASES=list` names them; docs/performance.md has the method.

.PHONY: bench bench-peers bench-publish

CASES ?= default
PEERS ?= $(BUILD)/peers
NEEDS.bench = $(RUN_PACKAGES) python3-psycopg python3-psutil python3-matplotlib openssl \
	python3-websocket socat \
	busybox-static iproute2 socat
BENCH_PROGRAMS := $(BUILD)/tests/bench/load $(BUILD)/tests/bench/bare_server
BENCH_PYTHON = TEST_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON)
TEST_PROGRAMS += $(BUILD)/tests/bench/load

$(BUILD)/tests/bench/load: $(call objects,tests/bench/load) $(BUILD)/obj/tests/bench/load/main.o \
		$(call parts,client base)
$(BUILD)/tests/bench/bare_server: $(BUILD)/obj/tests/bench/bare_server.o $$(LLHTTP_OBJECTS)
$(BENCH_PROGRAMS):
	@mkdir -p $(@D)
	@$(LINK) $(MODULE_LIBS)

bench: all $(BENCH_PROGRAMS)
	@PATH="$$PATH:$(abspath $(PEERS))/bin" $(BENCH_PYTHON) tests/bench/bench.py $(CASES)

bench-publish:
	$(BENCH_PYTHON) tests/bench/publish.py

# etcd, the third peer, and h2load, which loads it, are Debian's etcd-server and nghttp2-client.
bench-peers:
	micromamba create -y -p $(abspath $(PEERS)) --override-channels -c conda-forge \
	    kubernetes-server nomad traefik

# The simulation behind docs/timeouts.md, whose table and plot it rewrites.
.PHONY: bench-designs
NEEDS.bench-designs = python3-matplotlib
TEST_PROGRAMS += $(BUILD)/tests/bench/designs

$(BUILD)/tests/bench/designs: $(call objects,tests/bench/designs) \
		$(BUILD)/obj/tests/bench/designs/main.o $(call parts,client core base)
	@mkdir -p $(@D)
	@$(LINK) $(MODULE_LIBS)

bench-designs: $(BUILD)/tests/bench/designs
	$< | $(PYTHON) tests/bench/designs/publish.py
