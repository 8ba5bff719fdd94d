# Which PostgreSQL the tests run on. `make test` uses the one that is installed, and prints its version.

.PHONY: newest-postgres test-postgres

# Debian's latest security release. A minor version has broken Tenure before, so CI starts with this.
NEEDS.newest-postgres = $(RUN_PACKAGES)
newest-postgres:
	@deploy/packages.sh newest libpq5 libpq-dev $(foreach major,$(notdir $(wildcard \
	    /usr/lib/postgresql/*)),postgresql-$(major) postgresql-client-$(major))

# The end-to-end tests on each major version, from conda-forge, and the move from one to the next.
# The programs lie outside the checkout, since a server started by root runs as another user.
MAJORS ?= 15 16 17 18
POSTGRES_DIR ?= /var/tmp/tenure-postgres-$(shell id -u)
NEEDS.test-postgres = $(NEEDS.test)

$(POSTGRES_DIR)/%/bin/postgres:
	micromamba create -q -y -p $(POSTGRES_DIR)/$* --override-channels -c conda-forge postgresql=$*

test-postgres: test-programs $(MAJORS:%=$(POSTGRES_DIR)/%/bin/postgres)
	TEST_BUILD='$(abspath $(BUILD))' TEST_PG_BINS='$(MAJORS:%=$(POSTGRES_DIR)/%/bin)' \
	    $(PYTHON) -m pytest -q tests/postgres
	@failed=; for major in $(MAJORS); do \
	    TEST_PG_BIN=$(POSTGRES_DIR)/$$major/bin $(MAKE) test-e2e || failed="$$failed $$major"; \
	done; [ -z "$$failed" ] || { echo "Failed on PostgreSQL$$failed"; exit 1; }
