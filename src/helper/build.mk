PROGRAMS += $(BUILD)/tenure-helper

# It runs inside sandboxes, whose roots may have no libraries. The sanitizers cannot be static. glib
# can look users up, which a static program cannot; that is never called, and the linker drops it.
HELPER_STATIC := -static-pie -Wl,--gc-sections \
	$(foreach name,getpwnam_r getpwuid getpwuid_r,-Wl,--wrap=$(name),--defsym=__wrap_$(name)=abort)

$(BUILD)/tenure-helper: $(BUILD)/obj/src/helper/main.o $(call parts,helper stream shim base)
	@$(LINK) $(if $(SANITIZE),,$(HELPER_STATIC)) -larchive -ljansson -lglib-2.0 -lm -pthread

$(BUILD)/tenure-agent: $(call parts,stream http) | $(BUILD)/tenure-helper
