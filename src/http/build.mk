# llhttp comes as sources, which are built without our warnings.
LLHTTP_SOURCES ?= /usr/share/llhttp
LLHTTP_HEADERS ?= /usr/share/include/llhttp
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/obj/llhttp/%.o,api http llhttp)
BUILD_PACKAGES += node-llhttp libwslay-dev
BUILD_FILES += $(LLHTTP_HEADERS)/llhttp.h /usr/include/wslay/wslay.h
SOURCE_FLAGS += -isystem $(LLHTTP_HEADERS)
MODULE_LIBS += -lwslay

$(BUILD)/obj/llhttp/%.o: Makefile | packages
	@mkdir -p $(@D)
	@echo "CC llhttp/$*.c"
	@$(CC) $(CFLAGS) $(SANITIZERS) -I$(LLHTTP_HEADERS) -fPIC -c -o $@ $(LLHTTP_SOURCES)/$*.c

$(BUILD)/parts/http.a: $(LLHTTP_OBJECTS)
