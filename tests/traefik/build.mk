# The guide "Run a service", with the real Traefik. Debian has none, so `make test` leaves it out.

.PHONY: test-traefik

TRAEFIK_DIR ?= $(BUILD)/traefik
NEEDS.test-traefik = $(NEEDS.test)

$(TRAEFIK_DIR)/bin/traefik:
	micromamba create -q -y -p $(abspath $(TRAEFIK_DIR)) --override-channels -c conda-forge traefik

test-traefik: all $(TRAEFIK_DIR)/bin/traefik
	PATH="$(abspath $(TRAEFIK_DIR))/bin:$$PATH" TEST_BUILD='$(abspath $(BUILD))' \
	    $(PYTHON) -m pytest -v tests/traefik
