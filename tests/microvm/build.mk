# Real guests under software emulation. They need qemu and a kernel, so `make test` leaves them out.

.PHONY: test-microvm

NEEDS.test-microvm = $(NEEDS.test) $(NEEDS.bench) $(NEEDS.microvm)

test-microvm: all microvm
	TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -v tests/microvm
	@$(MAKE) bench CASES=microvm
