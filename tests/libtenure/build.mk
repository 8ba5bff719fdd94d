# Programs that use libtenure as an outsider would: through pkg-config and the public headers.

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/libtenure/,probe agent)

$(BUILD)/tests/libtenure/agent.c: docs/libtenure.md
	@mkdir -p $(@D)
	@sed -n '/^```c$$/,/^```$$/{/^```/!p}' $< > $@

$(BUILD)/tests/libtenure/agent: $(BUILD)/tests/libtenure/agent.c $(BUILD)/libtenure.so \
		$(BUILD)/tenure.pc
	@$(CC) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -o $@ $< -Wl,-rpath,$(abspath $(BUILD)) \
	    $$(PKG_CONFIG_PATH=$(BUILD) pkg-config --cflags --libs tenure)

$(BUILD)/tests/libtenure/probe: $(BUILD)/obj/tests/libtenure/probe.o $(BUILD)/libtenure.a
	@mkdir -p $(@D)
	@$(LINK) $(MODULE_LIBS)
