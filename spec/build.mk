# The mock GPU, the C tests and the C benchmarks. None of them is installed.

.PHONY: mock c-tests c-benches

$(BUILD)/obj/spec/%.o: spec/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

# ---- A second folder of libraries, with the mock as its GPU backend: LUA_CPATH='build/mock/?.so;;' ----

MOCK = $(BUILD)/mock/tycho
MOCK_ENGINE = $(MOCK)/$(notdir $(ENGINE))
MOCK_ENGINE_OBJECTS = $(ENGINE_OBJECTS) $(BUILD)/obj/spec/mock/scratch.o
MOCK_ENGINE_LIBS = -Wl,--wrap=ty_scratch $(ENGINE_LIBS)
MOCK_BACKEND = $(MOCK)/libtycho_cuda.so

mock: $(MOCK_ENGINE) $(MOCK_BACKEND) $(MOCK)/core.so

$(MOCK_ENGINE): $(MOCK_ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(@F) -Wl,-Bsymbolic-functions $^ $(MOCK_ENGINE_LIBS) -o $@

$(MOCK_BACKEND): $(patsubst %,$(BUILD)/obj/spec/mock/%.o,backend compute memory queue) $(BUILD)/obj/core/op_table.o \
                 $(MOCK_ENGINE)
	$(LINK_SHARED) -Wl,-z,defs $^ -lm -o $@

$(MOCK)/core.so: $(MODULE)
	install -D $< $@

c-tests: $(C_TESTS)
c-benches:
