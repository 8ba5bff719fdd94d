# Gets the Debian packages that the goals of this run need, before anything is built.
#
# A goal that may install declares `NEEDS.goal = packages` in its build.mk; BUILD_PACKAGES are
# implied. Objects and such goals wait for `packages`; give any other file that needs a tool
# `| packages`. With no such goal, as under plain `make`, what is missing is only named.

.PHONY: packages

NEEDY_GOALS := $(patsubst NEEDS.%,%,$(filter NEEDS.%,$(.VARIABLES)))
INSTALLING_GOALS := $(filter $(NEEDY_GOALS),$(MAKECMDGOALS))

# A toolchain or a PostgreSQL that came some other way will do. BUILD_FILES are the headers of
# libraries that pkg-config does not know.
can_build = $(shell command -v $(firstword $(CC)) >/dev/null && \
	pkg-config --exists $(MODULES) 2>/dev/null && ls $(BUILD_FILES) >/dev/null 2>&1 && echo yes)
has_postgres = $(wildcard /usr/lib/postgresql/1[5-9]/bin/postgres \
	/usr/lib/postgresql/[2-9][0-9]/bin/postgres)$(shell command -v postgres)
wanted_packages = $(if $(can_build),,$(BUILD_PACKAGES)) \
	$(filter-out $(if $(has_postgres),postgresql),$(foreach goal,$(INSTALLING_GOALS),$(NEEDS.$(goal))))

packages:
	@deploy/packages.sh $(if $(INSTALLING_GOALS),install,check) $(sort $(wanted_packages))

# All of them, since one may be the prerequisite of another.
$(NEEDY_GOALS): | packages
