# libFuzzer targets. `make fuzz` gives each FUZZ_SECONDS and keeps its corpus; `make test` gives
# each a fixed number of seeded runs. FUZZERS=body picks one. A new target is a fuzz_NAME.c and a
# seeds/NAME.

.PHONY: fuzz fuzz-quick fuzz-programs

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_BUILD = $(BUILD)/fuzz

QUICK_CHECKS += fuzz-quick
TEST_PACKAGES += clang libclang-rt-dev
NEEDS.fuzz = clang libclang-rt-dev

# The sources that each target instruments. Whatever else it needs comes from the ordinary build,
# which saves compiling every part a second time.
FUZZED.address := http/address
FUZZED.agent_options := agent/options
FUZZED.arguments := cli/arguments cli/subcommand cli/subcommands/table
FUZZED.body := http/body
FUZZED.detach_keys := cli/streams/terminal
FUZZED.duration := base/duration
FUZZED.endpoint := client/endpoint
FUZZED.event_stream := cli/event_stream
FUZZED.fence_options := base/config_file controller/power/fence_options
FUZZED.fields := base/id controller/api/fields http/body http/target
FUZZED.frames := stream/frame stream/frame_io
FUZZED.image := agent/drivers/template base/config_file cli/image_template
FUZZED.mux := microvm/wire/frame microvm/wire/mux
FUZZED.port_pool := agent/ports/port_pool
FUZZED.request := http/parser
FUZZED.settings := base/config_file base/duration base/setting_value base/suggest
FUZZED.spec := shim/spec
FUZZED.streams := controller/api/request controller/handlers/exec_output \
	$(addprefix controller/streams/,execs files logs questions replies sockets stream)
FUZZED.target := http/target
FUZZED.template := agent/drivers/template base/config_file
FUZZED.tree := stream/tree_unpack stream/whole_file
FUZZED.websocket := http/websocket
FUZZED.ws_client := cli/streams/ws_client stream/tunnel

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
		$$(addprefix $(BUILD)/obj/src/,$$(addsuffix .o,$$(FUZZED.$$*))) $(PLAIN_PARTS)
	@$(LINK) -fsanitize=fuzzer $(MODULE_LIBS)

$(BUILD)/fuzz_agent_options: LDFLAGS += -Wl,--wrap=errx,--wrap=exit
$(BUILD)/fuzz_arguments: LDFLAGS += -Wl,--wrap=quit
# Its stand-ins come first, and so are the ones that count.
$(BUILD)/fuzz_streams: LDFLAGS += -Wl,--allow-multiple-definition

fuzz-programs: $(call parts,$(PARTS))
	@$(MAKE) -s BUILD=$(FUZZ_BUILD) CC=clang SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' \
	    PLAIN_PARTS='$^' $(FUZZERS:%=$(FUZZ_BUILD)/fuzz_%)

fuzz: $(FUZZERS:%=fuzz-long-%)
fuzz-quick: $(FUZZERS:%=fuzz-quick-%)

fuzz-long-%: fuzz-programs
	@tests/fuzz/run.sh $(FUZZ_BUILD)/fuzz_$* tests/fuzz/seeds/$* $(FUZZ_BUILD)/corpus/$* \
	    -max_total_time=$(FUZZ_SECONDS)

fuzz-quick-%: fuzz-programs
	@rm -rf $(FUZZ_BUILD)/quick/$*
	@tests/fuzz/run.sh $(FUZZ_BUILD)/fuzz_$* tests/fuzz/seeds/$* $(FUZZ_BUILD)/quick/$* \
	    -seed=1 -runs=30000 -max_total_time=3
