# What the tests of the status page and of the monitoring files run.
TEST_PACKAGES += chromium chromium-driver python3-selenium fonts-dejavu-core prometheus
# What reads docs/openapi.yaml, and holds replies against it.
TEST_PACKAGES += python3-yaml python3-jsonschema
TEST_PACKAGES += python3-websocket python3-websockets haproxy
# A fence agent, and a management controller for it to talk to.
TEST_PACKAGES += fence-agents ipmitool openipmi
