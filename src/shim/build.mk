PROGRAMS += $(BUILD)/tenure-shim

# Two of these run for each sandbox, so it links nothing but libc, and that statically: loading it
# twice would add a millisecond to every start. The sanitizers cannot be static.
$(BUILD)/tenure-shim: $(BUILD)/obj/src/shim/main.o $(call parts,shim) $(BUILD)/obj/src/base/clock.o
	@$(LINK) $(if $(SANITIZE),,-static-pie)
