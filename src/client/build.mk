# libtenure. Both libraries show only tenure_* names.

OBJCOPY ?= objcopy
LIBTENURE_SONAME := libtenure.so.0
PROGRAMS += $(addprefix $(BUILD)/,libtenure.a libtenure.so tenure.pc)

# $(call tenure_pc,PREFIX,INCLUDEDIR,LIBDIR) prints the pkg-config file for those directories.
tenure_pc = sed -e 's|@PREFIX@|$(1)|; s|@INCLUDEDIR@|$(2)|; s|@LIBDIR@|$(3)|' \
	-e 's|@VERSION@|$(VERSION)|' src/client/tenure.pc.in

$(BUILD)/libtenure.a: $(call objects,src/client)
	@$(LD) -r -o $(BUILD)/obj/libtenure.o $^
	@$(OBJCOPY) --wildcard --keep-global-symbol='tenure_*' $(BUILD)/obj/libtenure.o
	@rm -f $@
	@$(AR) rcs $@ $(BUILD)/obj/libtenure.o

$(BUILD)/$(LIBTENURE_SONAME): $(call objects,src/client) src/client/exports.map
	@$(LINK) -shared -Wl,-soname,$(@F),--version-script,src/client/exports.map $(MODULE_LIBS)

$(BUILD)/libtenure.so: $(BUILD)/$(LIBTENURE_SONAME)
	@ln -sf $(<F) $@

# This copy describes the build tree, for PKG_CONFIG_PATH=build.
$(BUILD)/tenure.pc: src/client/tenure.pc.in Makefile
	@mkdir -p $(@D)
	@$(call tenure_pc,$(CURDIR),$(CURDIR)/include,$(abspath $(BUILD))) > $@
