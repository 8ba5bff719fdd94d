PROGRAMS += $(BUILD)/tenure-shim

# Two of these run for each sandbox, so it links nothing but libc.
$(BUILD)/tenure-shim: $(BUILD)/obj/src/shim/main.o $(call parts,shim) $(BUILD)/obj/src/base/clock.o
	@$(LINK)
