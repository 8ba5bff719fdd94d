# Tenure on a whole Debian system, made by debootstrap. These need root or sudo, and Debian's archive.

.PHONY: test-vm test-fresh

SYSTEM := $(BUILD)/system
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
SYSTEM_PYTEST = env TEST_BUILD='$(abspath $(BUILD))' FRESH_PYTEST_FLAGS='$(FRESH_PYTEST_FLAGS)' \
	TEST_RELEASE='$(RELEASE)' $(PYTHON) -B -m pytest -v $(SYSTEM_FLAGS)

NEEDS.test-vm = $(NEEDS.test) $(NEEDS.deb) debootstrap e2fsprogs qemu-system-x86 lintian
NEEDS.test-fresh = $(NEEDS.test) $(NEEDS.deb) debootstrap git

# The root is made again each day, so that it never hides what an update has broken.
TODAY := $(SYSTEM)/made-$(shell date +%F 2>/dev/null)

$(TODAY):
	@mkdir -p $(@D)
	@rm -f $(SYSTEM)/made-* && touch $@

$(SYSTEM)/root.tar: $(TODAY) | packages
	$(AS_ROOT) tests/system/image.sh root $@

$(SYSTEM)/disk.img: $(SYSTEM)/root.tar tests/system/image.sh
	$(AS_ROOT) tests/system/image.sh disk $< $(@D)

test-vm: deb $(RELEASE)/packaged $(SYSTEM)/disk.img
	lintian --fail-on error,warning $(BUILD)/deb/*.changes
	$(SYSTEM_PYTEST) tests/system/test_vm.py tests/system/test_vm_upgrade.py \
	    tests/system/test_vm_fencing.py

test-fresh: deb $(SYSTEM)/root.tar
	$(AS_ROOT) $(SYSTEM_PYTEST) tests/system/test_fresh.py
