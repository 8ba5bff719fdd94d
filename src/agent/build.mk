PROGRAMS += $(BUILD)/tenure-agent
RUN_PACKAGES += bubblewrap

$(BUILD)/tenure-agent: $(BUILD)/obj/src/agent/main.o $(call parts,agent shim base) \
		$(BUILD)/libtenure.a | $(BUILD)/tenure-shim
	@$(LINK) $(MODULE_LIBS)
