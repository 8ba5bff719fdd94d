# What the tests of the status page and of the monitoring files run.
TEST_PACKAGES += chromium chromium-driver python3-selenium fonts-dejavu-core prometheus
TEST_PACKAGES += python3-yaml
