PROGRAMS += $(BUILD)/tenured

# A batch frees thousands of small blocks at once, which costs glibc's malloc a fifth of the
# controller's time. The sanitizers bring an allocator of their own.
ALLOCATOR = $(if $(SANITIZE),,$(shell pkg-config --libs jemalloc))

$(BUILD)/tenured: $(BUILD)/obj/src/controller/main.o \
		$(call parts,controller embedded store stream http core base)
	@$(LINK) $(ALLOCATOR) $(MODULE_LIBS)

$(BUILD)/embedded/page_files.c: $(wildcard $(addprefix src/controller/status/page_files/,*.* page/*))
$(BUILD)/parts/controller.a: $(BUILD)/obj/page_files.o
