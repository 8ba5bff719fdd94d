# `make microvm` builds the template in $(BUILD)/templates. See docs/microvm.md for the settings.
#
# The sources are two programs of their own, one of them static, so they stay in subfolders: a .c
# file directly in this folder would make it a part that every unit test links.

MICROVM_ACCEL ?= tcg
MICROVM_MEMORY_MB ?= 128
MICROVM_CPUS ?= 1
MICROVM_NETWORK ?= false
MICROVM_FILES ?=
NEEDS.microvm = qemu-system-x86 busybox-static cpio

MICROVM_WORK := $(BUILD)/microvm
MICROVM_HOST := $(BUILD)/templates/microvm/microvm-host
MICROVM_SNAPSHOT := \
	$(BUILD)/templates/microvm/$(MICROVM_ACCEL)-$(MICROVM_MEMORY_MB)mb-$(MICROVM_CPUS)cpu

.PHONY: microvm microvm-repack

microvm: $(MICROVM_SNAPSHOT)/devices
	@sed -e 's/@ACCEL@/$(MICROVM_ACCEL)/' -e 's/@MEMORY_MB@/$(MICROVM_MEMORY_MB)/' \
	    -e 's/@CPUS@/$(MICROVM_CPUS)/' -e 's/@NETWORK@/$(MICROVM_NETWORK)/' \
	    src/microvm/microvm.conf.in > $(BUILD)/templates/microvm.conf
	@echo "The template is ready: give an agent --templates $(BUILD)/templates"

$(MICROVM_HOST): $(call objects,src/microvm/host) $(call objects,src/microvm/wire) \
		$(BUILD)/obj/src/microvm/host/main.o
	@mkdir -p $(@D)
	@$(LINK) $(MODULE_LIBS)

# Static, as the guest has no libraries, and so never built with the sanitizers.
$(MICROVM_WORK)/microvm-guest: $(wildcard src/microvm/guest/*.[ch] src/microvm/wire/*.[ch]) \
		| packages
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(CC) $(SOURCE_FLAGS) $(WARNINGS) -O2 -static -s -o $@ $(filter %.c,$^)

$(MICROVM_WORK)/vmlinuz: src/microvm/fetch-kernel.sh | packages
	$< $(@D)

# Packed every time, since MICROVM_FILES may have changed in any way, but kept if it is the same.
$(MICROVM_WORK)/initrd: $(MICROVM_WORK)/microvm-guest $(MICROVM_WORK)/vmlinuz $(BUILD)/tenure-helper \
		microvm-repack
	@cp $(BUILD)/tenure-helper $(@D)
	@src/microvm/make-initrd.sh $< $(@D)/modules '$(MICROVM_FILES)' > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(MICROVM_SNAPSHOT)/devices: $(MICROVM_HOST) $(MICROVM_WORK)/vmlinuz $(MICROVM_WORK)/initrd
	@echo "SNAPSHOT $(@D)"
	@MICROVM_ACCEL=$(MICROVM_ACCEL) MICROVM_MEMORY_MB=$(MICROVM_MEMORY_MB) \
	    MICROVM_CPUS=$(MICROVM_CPUS) src/microvm/make-snapshot.sh $(abspath $^ $(@D))
