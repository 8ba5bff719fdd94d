# The rules that every part shares. Each part adds its own in a build.mk beside its sources.

VERSION := 0.2.0
BUILD ?= build
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

# Debian packages, by the target that needs them. See deploy/packages.mk.
BUILD_PACKAGES := gcc libc6-dev pkgconf libpq-dev libevent-dev libjansson-dev libglib2.0-dev \
	libinih-dev libsystemd-dev libssl-dev libcurl4-openssl-dev libjemalloc-dev
RUN_PACKAGES := postgresql curl
TEST_PACKAGES := libcmocka-dev python3-pytest python3-pytest-xdist python3-psycopg python3-psutil
LINT_PACKAGES := clang-format clang-tidy shellcheck flake8 mypy git

MODULES := libpq libevent jansson glib-2.0 inih libsystemd openssl libcurl jemalloc
MODULE_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MODULES) 2>/dev/null))
# An allocator would take over every program that it is offered to, so a program asks for it.
MODULE_LIBS = $(shell pkg-config --libs $(filter-out jemalloc,$(MODULES)) 2>/dev/null) -lm -pthread

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wno-missing-field-initializers
SOURCE_FLAGS = -std=c11 -D_GNU_SOURCE -DTENURE_VERSION='"$(VERSION)"' -Isrc -Iinclude \
	$(MODULE_CFLAGS) $(CPPFLAGS)
ifdef SANITIZE
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -fPIC -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -Wl,--as-needed -o $@ \
	-Wl,--start-group $(filter %.o %.a,$^) -Wl,--end-group

# $(call files_under,DIR,%.c) is the matching files of DIR and of every folder below it.
files_under = $(foreach entry,$(wildcard $(1)/*),$(filter $(2),$(entry)) $(call files_under,$(entry),$(2)))

# $(call objects,DIR) is every object under DIR but main.o; $(call parts,a b) names src/a and src/b.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(call files_under,$(1),%.c)))
parts = $(patsubst %,$(BUILD)/parts/%.a,$(1))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all clean

# A build.mk adds to PROGRAMS what plain `make` builds.
PROGRAMS :=
include $(sort $(wildcard src/*/build.mk deploy/build.mk deploy/*/build.mk))
include $(sort $(wildcard tests/build.mk tests/*/build.mk))
include deploy/packages.mk

all: $(PROGRAMS)

$(BUILD)/obj/%.o: %.c Makefile | packages
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: $(BUILD)/embedded/%.c | packages
	@mkdir -p $(@D)
	@$(COMPILE) -c -o $@ $<

$(BUILD)/parts/%.a: $$(call objects,src/%)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

# A table of files built into a program. Give it its files as prerequisites; see base/files.h.
$(BUILD)/embedded/%.c: src/base/embed.sh | packages
	@mkdir -p $(@D)
	@src/base/embed.sh $* $(sort $(filter-out %.sh,$^)) > $@

# `make clean all` must not do both at once.
ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

# build/data, where `make run` keeps its database, stays.
clean:
	[ ! -d $(BUILD) ] || find $(BUILD) -mindepth 1 -maxdepth 1 ! -name data -exec rm -rf {} +

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
