# The last release, built from this repository's history for the tests of upgrading from it.

RELEASE_COMMIT := 46af91b
RELEASE ?= $(abspath $(BUILD))/release
export TEST_RELEASE = $(RELEASE)

TEST_PACKAGES += git
TEST_PROGRAMS += $(RELEASE)/built
IN_RELEASE = env -u BUILD -u SANITIZE -u CFLAGS -u MAKEFLAGS -u MAKELEVEL make -s -C $(RELEASE)

.PHONY: release-programs
release-programs: $(RELEASE)/built

$(RELEASE)/Makefile: | packages
	@mkdir -p $(@D)
	git archive --output $(@D).tar $(RELEASE_COMMIT)
	@tar -C $(@D) -xf $(@D).tar && rm $(@D).tar

$(RELEASE)/built: | $(RELEASE)/Makefile
	@echo "Building the release, $(RELEASE_COMMIT)"
	@$(IN_RELEASE) CFLAGS=-O0 all build/tests/libtenure/agent >/dev/null
	@touch $@

$(RELEASE)/packaged: | $(RELEASE)/Makefile
	$(IN_RELEASE) deb
	@touch $@
