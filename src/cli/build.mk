# tenure, and the files that it writes about itself for `make install`.

PROGRAMS += $(BUILD)/tenure
TEST_PACKAGES += zsh groff-base

# Making the first page makes one beside it for each command.
MAN_PAGES += $(BUILD)/man/tenure.1
BASH_COMPLETION := $(BUILD)/completion/tenure
ZSH_COMPLETION := $(BUILD)/completion/_tenure

$(BUILD)/tenure: $(BUILD)/obj/src/cli/main.o $(call parts,cli client embedded store stream http core base)
	@$(LINK) $(MODULE_LIBS)

$(BUILD)/man/tenure.1: $(BUILD)/tenure
	@$< man --dir $(@D)

$(BASH_COMPLETION): $(BUILD)/tenure
	@mkdir -p $(@D)
	@$< completion bash > $@

$(ZSH_COMPLETION): $(BUILD)/tenure
	@mkdir -p $(@D)
	@$< completion zsh > $@
