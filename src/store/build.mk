# The SQL is built into the store.
$(BUILD)/embedded/statement_files.c: $(call files_under,sql/statements,%.sql)
$(BUILD)/embedded/migration_files.c: $(wildcard sql/migrations/*.sql)
$(BUILD)/embedded/logic_files.c: $(wildcard sql/logic/*.sql) sql/logic/VERSION
$(BUILD)/parts/store.a: $(patsubst %,$(BUILD)/obj/%_files.o,statement migration logic)
