# The evidence for the promises: the model, the fault run and its mutants. See docs/guarantees.md.

.PHONY: model

TEST_PACKAGES += spin
QUICK_CHECKS += model

MODEL := tests/faults/model/takeover.pml
MODEL_RULES := $(shell awk '/^.define [A-Z_]+ +[0-9]+ \/\*/ { print $$2 }' $(MODEL))

model: $(patsubst %,$(BUILD)/model/%/passed,whole $(MODEL_RULES))

$(BUILD)/model/%/passed: $(MODEL) tests/faults/model/check.sh
	@tests/faults/model/check.sh $(@D) $(filter-out whole,$*)
	@touch $@
