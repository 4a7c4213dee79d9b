# What follows from the declarations of the operations: the op table, the binding's functions and the annotations.

DECLARATIONS := $(sort $(wildcard lua/tycho/ops/*/*.lua))
FAMILIES := $(sort $(notdir $(patsubst %/,%,$(dir $(DECLARATIONS)))))
DECLARED = $(BUILD)/generated/declared
DECLARED_HEADERS = $(patsubst %,$(BUILD)/generated/%.h,op_rows operations functions)
DECLARED_ANNOTATIONS = $(FAMILIES:%=$(BUILD)/generated/lua/tycho/meta/%.lua)

# The folders are there so that removing a file counts as a change.
$(DECLARED): $(DECLARATIONS) $(sort $(dir $(DECLARATIONS))) $(wildcard lua/generate/*.lua lua/tycho/ops/*.lua)
	mkdir -p $(BUILD)/generated/lua/tycho/meta
	$(LUA) -E -e 'package.path = "lua/?.lua"' lua/generate/main.lua $(@D) $(DECLARATIONS)
	touch $@

$(DECLARED_HEADERS) $(DECLARED_ANNOTATIONS): $(DECLARED) ;
