PROGRAMS += $(BUILD)/tenured

$(BUILD)/tenured: $(BUILD)/obj/src/controller/main.o $(call parts,controller store http core base)
	@$(LINK) $(MODULE_LIBS)
