# The third-party client that tests/e2e/clients/test_npm_sdk.py runs, exactly as published.

# Debian's packages would clash with a Node.js from elsewhere.
TEST_PACKAGES += $(if $(shell command -v node),,nodejs) $(if $(shell command -v npm),,npm)
TEST_PROGRAMS += $(BUILD)/npm/node_modules/.package-lock.json

$(BUILD)/npm/node_modules/.package-lock.json: tests/npm/package.json tests/npm/package-lock.json \
		| packages
	@mkdir -p $(BUILD)/npm
	@cp $^ $(BUILD)/npm
	cd $(BUILD)/npm && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund
