# The evidence for the promises: the model, the fault run and its mutants. See docs/guarantees.md.

.PHONY: model faults faults-mutants

TEST_PACKAGES += spin
QUICK_CHECKS += model

MODEL := tests/faults/model/takeover.pml
SPREAD_MODEL := tests/faults/model/spread.pml
rules_of = $(shell awk '/^.define [A-Z_]+ +[0-9]+ \/\*/ { print $$2 }' $(1))
MODEL_RULES := $(call rules_of,$(MODEL))

model: $(patsubst %,$(BUILD)/model/%/passed,whole $(MODEL_RULES))

$(BUILD)/model/%/passed: $(MODEL) tests/faults/model/check.sh | packages
	@tests/faults/model/check.sh $< $(@D) $(filter-out whole,$*)
	@touch $@

model: $(patsubst %,$(BUILD)/spread-model/%/passed,whole $(call rules_of,$(SPREAD_MODEL)))

$(BUILD)/spread-model/%/passed: $(SPREAD_MODEL) tests/faults/model/check.sh | packages
	@tests/faults/model/check.sh $< $(@D) $(filter-out whole,$*)
	@touch $@

CONFIRMATION_MODEL := tests/faults/model/confirmation.pml
model: $(patsubst %,$(BUILD)/confirmation-model/%/passed,whole $(call rules_of,$(CONFIRMATION_MODEL)))

$(BUILD)/confirmation-model/%/passed: $(CONFIRMATION_MODEL) tests/faults/model/check.sh | packages
	@tests/faults/model/check.sh $< $(@D) $(filter-out whole,$*)
	@touch $@

FAULTS ?= 1000
FAULTS_PYTHON = PYTHONPATH=tests:tests/e2e TEST_BUILD=$(abspath $(BUILD)) $(PYTHON)
NEEDS.faults = $(NEEDS.test)
NEEDS.faults-mutants = $(NEEDS.test)
NEEDS.model = spin

WALL_CLOCK := $(BUILD)/tests/faults/wall_clock.so
TEST_PROGRAMS += $(WALL_CLOCK)

$(WALL_CLOCK): tests/faults/wall_clock.c | packages
	@mkdir -p $(@D)
	@$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) -shared -fPIC -o $@ $<

faults: all $(WALL_CLOCK) $(if $(UPGRADE),release-programs)
	@$(FAULTS_PYTHON) -m faults.run $(BUILD)/faults --faults $(FAULTS) $(if $(SEED),--seed $(SEED)) \
		$(if $(UPGRADE),--from-release)

faults-mutants:
	@$(FAULTS_PYTHON) -m faults.mutants $(BUILD)/mutants $(if $(ONLY),--only $(ONLY))
