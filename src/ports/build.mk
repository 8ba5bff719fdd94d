PROGRAMS += $(BUILD)/tenure-ports

$(BUILD)/tenure-ports: $(BUILD)/obj/src/ports/main.o $(call parts,ports stream shim base)
	@$(LINK) $(MODULE_LIBS)

$(BUILD)/tenure-agent: | $(BUILD)/tenure-ports
