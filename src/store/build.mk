# The SQL is built into the store.
$(BUILD)/embedded/statement_files.c: $(wildcard sql/statements/*.sql)
$(BUILD)/embedded/migration_files.c: $(wildcard sql/migrations/*.sql)
$(BUILD)/parts/store.a: $(BUILD)/obj/statement_files.o $(BUILD)/obj/migration_files.o
