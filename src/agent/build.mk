PROGRAMS += $(BUILD)/tenure-agent
BUILD_PACKAGES += libseccomp-dev
MODULES += libseccomp
RUN_PACKAGES += bubblewrap passt nftables e2fsprogs fuse2fs fuse-overlayfs skopeo umoci
TEST_PACKAGES += busybox-static iproute2 socat

$(BUILD)/tenure-agent: $(BUILD)/obj/src/agent/main.o $(call parts,agent shim base) \
		$(BUILD)/libtenure.a | $(BUILD)/tenure-shim
	@$(LINK) $(MODULE_LIBS)
