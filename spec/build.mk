# The mock GPU, the C tests and the C benchmarks. None of them is installed.

.PHONY: mock c-tests c-benches

$(BUILD)/obj/spec/%.o: spec/%.c | generated
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

# ---- A second folder of libraries, with the mock as its GPU backend: LUA_CPATH='build/mock/?.so;;' ----

MOCK = $(BUILD)/mock/tycho
MOCK_ENGINE = $(MOCK)/$(notdir $(ENGINE))
MOCK_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard spec/mock/*.c))
MOCK_BACKEND = $(MOCK)/libtycho_cuda.so
MOCK_BINDING = $(MOCK)/$(notdir $(BINDING))

mock: $(MOCK_ENGINE) $(MOCK_BACKEND) $(MOCK_BINDING) $(MOCK)/core.so

$(MOCK_BACKEND): $(MOCK_OBJECTS) $(MOCK_ENGINE)
	$(LINK_SHARED) -Wl,-z,defs $^ -lm -o $@

$(MOCK)/core.so $(MOCK_ENGINE) $(MOCK_BINDING): $(MOCK)/%: $(LIB)/%
	install -D $< $@

# ---- Tests ----

# The `lua5.4` of the specs and of the processes that they start. ASan's runtime has to be loaded before all else. The
# system's tools must not inherit it: some would hang, and some fail for leaks of their own.
TEST_LUA = $(BUILD)/bin/lua5.4
UNINHERITED = $(abspath $(BUILD))/bin/uninherited.so
PRELOAD = $(if $(findstring address,$(SANITIZE)),LD_PRELOAD="$(shell $(CC) -print-file-name=libasan.so):$(UNINHERITED)")

$(UNINHERITED): $(BUILD)/obj/spec/c/uninherited.o
	@mkdir -p $(@D)
	$(LINK_SHARED) $^ -o $@

.PHONY: $(TEST_LUA)
$(TEST_LUA): $(UNINHERITED)
	printf '#!/bin/sh\n%s exec "%s" "$$@"\n' '$(PRELOAD)' "$$(command -v $(LUA))" >$@
	chmod +x $@

PROGRAMS = $(BUILD)/spec
TEST_OBJECTS = $(BUILD)/obj/spec/c
HARNESS = $(TEST_OBJECTS)/harness.o
# These are C hosts. Each is linked twice: for the card, if there is one, and for the mock.
HOST_TESTS = $(patsubst %,$(PROGRAMS)/%_test,arena dlpack external fork gguf streams threads) $(LUA_HOST_TESTS)
LUA_HOST_TESTS = $(patsubst %,$(PROGRAMS)/%_test,budget embedding page_ends revoking)
# These reach inside, so they hold the engine's objects. It looks for a GPU backend beside them, and finds the mock.
INNER_TESTS = $(patsubst %,$(PROGRAMS)/%_test,chains formulas interceptor shortage)

C_TESTS += $(HOST_TESTS) $(HOST_TESTS:%=%_on_mock) $(INNER_TESTS)
THREAD_TESTS = $(PROGRAMS)/threads_test_on_mock $(PROGRAMS)/streams_test_on_mock

OBJECTS_FIRST = $(filter %.o,$^) $(filter-out %.o,$^)

c-tests: $(C_TESTS)

$(HOST_TESTS): $(PROGRAMS)/%: $(TEST_OBJECTS)/%.o $(HARNESS) $(ENGINE) | $(LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) -Wl,-rpath,'$$ORIGIN/../lib/tycho' $(OBJECTS_FIRST) $(LUA_LIBS) -lm -ldl -o $@

$(HOST_TESTS:%=%_on_mock): $(PROGRAMS)/%_on_mock: $(TEST_OBJECTS)/%.o $(HARNESS) $(MOCK_ENGINE) | mock
	@mkdir -p $(@D)
	$(LINK) -Wl,-rpath,'$$ORIGIN/../mock/tycho' $(OBJECTS_FIRST) $(LUA_LIBS) -lm -ldl -o $@

$(LUA_HOST_TESTS): $(TEST_OBJECTS)/scripts.o $(BINDING)
$(LUA_HOST_TESTS:%=%_on_mock): $(TEST_OBJECTS)/scripts.o $(MOCK_BINDING)

$(INNER_TESTS): $(PROGRAMS)/%: $(TEST_OBJECTS)/%.o $(HARNESS) $(ENGINE_OBJECTS) | $(PROGRAMS)/libtycho_cuda.so
	$(LINK) -rdynamic $^ $(WRAPPED:%=-Wl,--wrap=%) $(ENGINE_LIBS) $(LUA_LIBS) -o $@

$(PROGRAMS)/libtycho_cuda.so: $(MOCK_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_SHARED) $^ -lm -o $@

$(PROGRAMS)/shortage_test: $(TEST_OBJECTS)/shortage.o $(MODULE_OBJECTS)
$(PROGRAMS)/shortage_test: WRAPPED = malloc calloc aligned_alloc realloc free mmap mprotect pthread_create
$(TEST_OBJECTS)/%.o: CPPFLAGS += $(LUA_CFLAGS)

# The specs of downloads start this server on loopback.
c-tests run-test: $(PROGRAMS)/hub_server
$(BUILD)/obj/spec/hub/server.o: CPPFLAGS += $(LUA_CFLAGS)
$(PROGRAMS)/hub_server: $(BUILD)/obj/spec/hub/server.o
	@mkdir -p $(@D)
	$(LINK) $^ $(LUA_LIBS) -o $@

.PHONY: differential-hub
differential-hub: all $(PROGRAMS)/hub_server
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/hub.py $(PROGRAMS)/hub_server

# ---- Benchmarks. For the mock, run one with LD_LIBRARY_PATH=build/mock/tycho. ----

C_BENCHES = $(BUILD)/bench/arena
WITH_CUDART = -DWITH_CUDART $(CUDA_CFLAGS) $(CUDA_LIBS)

c-benches: $(C_BENCHES)

$(C_BENCHES): $(BUILD)/%: %.c $(ENGINE)
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) $^ $(if $(CUDA_HOME),$(WITH_CUDART)) -Wl,-rpath,'$$ORIGIN/../lib/tycho' -lm -o $@

# ---- Files: against NumPy and the safetensors package, against a folder of samples, and against libFuzzer ----

.PHONY: round-trips collection fuzz

.PHONY: differential-quantized
differential-quantized: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/quantized.py $(ARGS)

.PHONY: differential-media
differential-media: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/media_files.py $(ARGS)

.PHONY: differential-checkpoints
differential-checkpoints: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/checkpoints.py $(ARGS)

.PHONY: differential-csv bench-csv
differential-csv: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/csv_files.py $(ARGS)

bench-csv: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) bench/csv_files.py $(ARGS)

round-trips: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/interop/round_trips.py $(ARGS)

collection: all
	$(IN_CHECKOUT) $(LUA) spec/interop/collection.lua $(FOLDER)

FUZZ_FORMATS ?= csv npy npz safetensors json idx gguf pt png jpg wav flac ogg mp3 any
FUZZ_SECONDS ?= 30
FUZZ = $(BUILD)/fuzz
# Only the code for files is instrumented. The rest of the engine is linked as it is.
FUZZ_OBJECTS = $(patsubst src/io/%.c,$(FUZZ)/%.o,$(wildcard src/io/*.c src/io/*/*.c))
FUZZ_COMPILE = clang $(LANGUAGE) $(WARNINGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

fuzz: $(FUZZ_FORMATS:%=fuzz-%)

$(FUZZ_OBJECTS): $(FUZZ)/%.o: src/io/%.c $(wildcard src/*/*.h src/*/*/*.h) | generated
	@mkdir -p $(@D)
	$(FUZZ_COMPILE) -c $< -o $@

.PRECIOUS: $(FUZZ)/%/fuzzer
$(FUZZ)/%/fuzzer: spec/fuzz/load.c $(FUZZ_OBJECTS) $(filter-out $(BUILD)/obj/io/%,$(ENGINE_OBJECTS))
	@mkdir -p $(@D)/corpus
	$(FUZZ_COMPILE) -DEXTENSION='"$*"' $^ $(ENGINE_LIBS) -o $@

# It works in memory, as each input is a file and each save waits for the disk. Findings stay beside the log.
fuzz-%: $(FUZZ)/%/fuzzer all
	kept=$(abspath $(<D)); work=$$(mktemp -d -p /dev/shm) && trap 'rm -rf "$$work"' EXIT && cd "$$work" && \
	  ln -s "$$kept/corpus" . && LUA_CPATH='$(abspath $(BUILD))/lib/?.so' \
	  LUA_PATH='$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$(CURDIR)/?.lua;;' \
	  $(LUA) $(CURDIR)/spec/fuzz/seeds.lua $* && \
	  "$$kept/fuzzer" corpus -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -malloc_limit_mb=64 \
	  -artifact_prefix="$$kept/" >"$$kept/log" 2>&1 || { tail -n 60 "$$kept/log"; exit 1; }
	echo "$*: $$(tail -n 1 $(<D)/log)"
