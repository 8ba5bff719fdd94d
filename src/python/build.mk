TYPED_PYTHON += src/python/tenure
TEST_PACKAGES += python3-pip python3-setuptools python3-wheel python3-websocket openssl
