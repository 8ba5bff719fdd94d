# Tenure on a whole Debian system, made by debootstrap. These need root or sudo, and Debian's archive.

.PHONY: test-vm test-fresh

SYSTEM := $(BUILD)/system
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
SYSTEM_PYTEST = env TEST_BUILD='$(abspath $(BUILD))' FRESH_PYTEST_FLAGS='$(FRESH_PYTEST_FLAGS)' \
	$(PYTHON) -B -m pytest -v $(SYSTEM_FLAGS)

NEEDS.test-vm = $(NEEDS.test) $(NEEDS.deb) debootstrap e2fsprogs qemu-system-x86 lintian
NEEDS.test-fresh = $(NEEDS.test) $(NEEDS.deb) debootstrap git

$(SYSTEM)/root.tar: | packages
	@mkdir -p $(@D)
	$(AS_ROOT) tests/system/image.sh root $@

$(SYSTEM)/disk.img: $(SYSTEM)/root.tar tests/system/image.sh
	$(AS_ROOT) tests/system/image.sh disk $< $(@D)

test-vm: deb $(SYSTEM)/disk.img
	lintian --fail-on error,warning $(BUILD)/deb/*.changes
	$(SYSTEM_PYTEST) tests/system/test_vm.py

test-fresh: deb $(SYSTEM)/root.tar
	$(AS_ROOT) $(SYSTEM_PYTEST) tests/system/test_fresh.py
