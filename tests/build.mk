# The checks. A build.mk in a folder below adds to TEST_PROGRAMS what the e2e tests need built,
# to QUICK_CHECKS a target for `make test` to run, and to TYPED_PYTHON what mypy reads.

.PHONY: test test-slow test-sanitized test-programs test-unit test-e2e lint format

# The tests mostly wait, so more workers than cores pays.
PYTEST_FLAGS ?= -q -n 4
TEST_PACKAGES += python3-pytest-timeout pgbouncer libfaketime procps

NEEDS.test = $(RUN_PACKAGES) $(TEST_PACKAGES)
NEEDS.test-sanitized = $(NEEDS.test)
NEEDS.test-slow = $(NEEDS.test)
NEEDS.test-e2e = $(NEEDS.test)
NEEDS.test-unit = libcmocka-dev
NEEDS.lint = $(LINT_PACKAGES) libcmocka-dev
NEEDS.format = clang-format git

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(call files_under,tests/unit,%.c))
PARTS := $(sort $(patsubst src/%/,%,$(dir $(wildcard src/*/*.c))))
tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

test:
	@$(MAKE) test-programs
	@$(MAKE) test-unit $(QUICK_CHECKS)
	@$(MAKE) test-e2e

test-sanitized:
	@$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=1 CFLAGS='-O1 -g' RELEASE=$(RELEASE) \
	    QUICK_CHECKS= test

test-programs: all $(UNIT_TESTS) $$(TEST_PROGRAMS)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(call parts,$(PARTS))
	@mkdir -p $(@D)
	@$(LINK) $(MODULE_LIBS) -lcmocka

test-unit: $(UNIT_TESTS)
	@for program in $^; do $$program || exit 1; done

TEST_PROGRAMS += $(BUILD)/tests/e2e/fake_resolver.so
$(BUILD)/tests/e2e/fake_resolver.so: tests/e2e/fake_resolver.c
	@mkdir -p $(@D)
	@$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -shared -fPIC -o $@ $<

test-e2e: test-programs
	TEST_BUILD='$(abspath $(BUILD))' $(PYTHON) -m pytest tests/e2e -m 'not slow' $(PYTEST_FLAGS)

# The end-to-end tests that have to wait out real time, or move a great deal of data.
test-slow: test-programs
	TEST_BUILD='$(abspath $(BUILD))' $(PYTHON) -m pytest tests/e2e -m slow $(PYTEST_FLAGS)

lint:
	clang-format --dry-run --Werror $(call tracked,'*.c' '*.h')
	shellcheck -x .ci/run $(call tracked,'*.sh')
	$(PYTHON) -m flake8
	$(if $(TYPED_PYTHON),$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON))
	printf '%s\n' $(call tracked,'*.c') | \
	    xargs -P $$(nproc) -I{} clang-tidy --quiet {} -- $(SOURCE_FLAGS)

format:
	@clang-format -i $(call tracked,'*.c' '*.h')
