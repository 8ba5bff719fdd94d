# Running from the checkout, installing, and the Debian packages. See docs/install.md.

.PHONY: run install deb

RUN_PACKAGES += bubblewrap
NEEDS.run = $(RUN_PACKAGES)

run: all
	@exec $(BUILD)/tenure dev --data-dir $(BUILD)/data
