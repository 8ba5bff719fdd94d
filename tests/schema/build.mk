# After a change to sql/migrations or sql/logic, `make schema` gives changed logic the next version,
# and writes sql/schema.sql again. `make test` fails until that has been done.

.PHONY: schema

NEEDS.schema = $(RUN_PACKAGES) python3-psycopg
SCHEMA_PYTHON = TEST_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON)

schema:
	@$(SCHEMA_PYTHON) tests/schema/generate.py version
	@$(MAKE) $(BUILD)/tenured
	@$(SCHEMA_PYTHON) tests/schema/generate.py dump
