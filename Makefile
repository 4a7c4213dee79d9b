# make            builds the engine, the Lua module and, if there is a toolkit, the CUDA backend
# make test       runs the tests, or those in TESTS=   make demo   runs examples/knn.lua with ARGS=
# make lint       runs the linters                     make rock   packs the last commit as a source rock
# make bench      compares with PyTorch, NumPy and CuPy: ARGS=--help
# make bench-decoding   times language models on a GPU; ARGS= picks rows. bench/text_cpu.lua does so on the CPU
# make bench-fft  times ty.fft beside SciPy and PyTorch: ARGS=--help
# make bench-media   times nn.interpolate beside PyTorch, and loading beside Pillow and soundfile: ARGS=--help
# make sweep      times every operation and its gradient beside PyTorch: ARGS=--help
# make reference  writes docs/reference from the annotations
# make differential   holds every operation against PyTorch: ARGS=--help
# make differential-training   does the same for 20 steps of training
# make differential-train-gpt  does the same for a run of examples/train_gpt.lua: ARGS=--help
# make differential-templates  holds chat templates against transformers: ARGS=--help
# make differential-spectra    holds the accuracy of ty.fft and its examples against SciPy and transformers
# make differential-tokenizers holds the tokenizers against the `tokenizers` package: ARGS=--help
# make differential-models     holds ty.text against transformers: ARGS=--help. differential-gpt2 takes only GPT-2
# make chat       holds a conversation with examples/chat.lua, and make gpt2 continues a text: ARGS=--help
# make dlpack     exchanges tensors with NumPy; with ARGS="numpy torch cuda", with PyTorch on the CPU and a GPU too
# make install    installs the library, its headers and the module: PREFIX=, DESTDIR=
#
# CUDA_HOME=  (empty) builds without CUDA. SANITIZE=address,undefined with a BUILD of its own builds with sanitizers.

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

BUILD = build
CFLAGS ?= -O2 -g
LUA ?= lua5.4
LUA_CFLAGS ?= $(shell pkg-config --cflags lua5.4 2>/dev/null)
LUA_LIBS ?= $(shell pkg-config --libs lua5.4 2>/dev/null)
ifeq ($(origin CUDA_HOME),undefined)
TOOLKITS := $(CUDA_PATH) $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))) /usr/local/cuda /opt/cuda
CUDA_HOME := $(patsubst %/include/nvrtc.h,%,$(firstword $(wildcard $(TOOLKITS:%=%/include/nvrtc.h))))
else ifneq ($(CUDA_HOME),)
ifeq ($(wildcard $(CUDA_HOME)/include/nvrtc.h),)
$(warning CUDA_HOME is $(CUDA_HOME), which has no include/nvrtc.h: building without CUDA)
override CUDA_HOME :=
endif
endif

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE = -std=c11 -D_GNU_SOURCE -Isrc -Isrc/include -I$(BUILD)
# GCC would clear and copy small structs and shapes with `rep` instructions, which take long to start.
TUNING := $(shell $(CC) -mstringop-strategy=libcall -E -x c /dev/null >/dev/null 2>&1 && echo -mstringop-strategy=libcall)
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(TUNING) -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-plt -pthread \
          -MMD -MP $(CPPFLAGS) $(CFLAGS) $(SANITIZERS)
LINK = $(CC) -pthread $(LDFLAGS) $(SANITIZERS)
# lua_close unloads modules while worker threads may still run in them.
LINK_SHARED = $(LINK) -shared -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN'

# The folders of src, lowest first. No include and no call goes to a later one, which `make lint` checks.
LAYERS = include base plans devices memory cpu cuda core ops compile io text binding

objects_in = $(patsubst src/%.c,$(BUILD)/obj/%.o,$(filter-out src/cpu/loops/%,$(wildcard $(1:%=src/%/*.c) $(1:%=src/%/*/*.c))))

LIB = $(BUILD)/lib/tycho
# Raise this in any release that changes the layout of a public struct, or the value of a public constant.
SOVERSION = 1
ENGINE = $(LIB)/libtycho.so.$(SOVERSION)
BINDING = $(LIB)/libtycho_lua.so.$(SOVERSION)
MODULE = $(LIB)/core.so
LIBRARIES = $(ENGINE) $(BINDING) $(MODULE) $(if $(CUDA_HOME),$(LIB)/libtycho_cuda.so)
ENGINE_OBJECTS := $(call objects_in,$(filter-out cuda binding,$(LAYERS)))
ENGINE_LIBS = -lzip -ljansson -lz -lm -ldl
MODULE_OBJECTS := $(call objects_in,binding)
MODULE_ENTRY = $(BUILD)/obj/binding/entry.o
LUA_FILES := $(sort $(shell find lua/tycho -name '*.lua'))
LIST_OF_LUA_FILES = -D'LUA_FILES=$(patsubst %,EMBED("","%"),$(LUA_FILES)) \
                    $(patsubst $(BUILD)/generated/%,EMBED("$(BUILD)/generated/","%"),$(DECLARED_ANNOTATIONS))'

.PHONY: all install rock clean test run-test demo run-demo differential bench bench-memory lint run-lint lint-c-format lint-lua
.PHONY: lint-layers reference lint-reference install-module dlpack differential-training gpt2 run-gpt2 differential-gpt2 sweep
.PHONY: differential-train-gpt differential-tokenizers differential-templates
.PHONY: differential-models chat run-chat bench-decoding bench-fft bench-media
.PHONY: differential-spectra differential-distributions differential-lbfgs
.DELETE_ON_ERROR:
all: $(LIBRARIES)

# Writes a command's output to the target. A file that stays the same keeps its time, so nothing is rebuilt for it.
generate = mkdir -p $(@D) && text=$$($(1)) && { printf '%s\n' "$$text" | cmp -s - $@ || printf '%s\n' "$$text" >$@; }
.PHONY: FORCE generated

include lua/build.mk
include src/plans/build.mk
include src/cpu/build.mk
ifneq ($(CUDA_HOME),)
include src/cuda/build.mk
endif
include spec/build.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# Objects wait for the generated headers. After the first build, the compiler's lists say which ones they depend on.
generated: $(DECLARED) $(GENERATED)

$(BUILD)/obj/%.o: src/%.c | generated
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(ENGINE): $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(@F) -Wl,-Bsymbolic-functions -Wl,-z,defs $^ $(ENGINE_LIBS) -o $@

$(MODULE_OBJECTS): CPPFLAGS += $(LUA_CFLAGS)
# In the C of a declaration these are mistakes, though older compilers only warn.
$(BUILD)/obj/binding/declared.o: WARNINGS += -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
                                             -Werror=int-conversion
$(BUILD)/obj/binding/embedded.o: CPPFLAGS += $(LIST_OF_LUA_FILES)
$(BUILD)/obj/binding/embedded.o: $(LUA_FILES) $(DECLARED_ANNOTATIONS) $(sort $(dir $(LUA_FILES)))

$(BINDING): $(filter-out $(MODULE_ENTRY),$(MODULE_OBJECTS)) $(ENGINE)
	$(LINK_SHARED) -Wl,-soname,$(@F) $^ -ljansson -lm -o $@

$(MODULE): $(MODULE_ENTRY) $(BINDING) $(ENGINE)
	$(LINK_SHARED) $^ -o $@

ifndef VERBOSE
.SILENT:
endif

# ---- Installing. The rockspec sets these folders, and installs the module alone. ----

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INSTALL_LIBDIR ?= $(LIBDIR)/lua/5.4
INSTALL_LUADIR ?= $(PREFIX)/share/lua/5.4

install-module: all
	install -D -t "$(DESTDIR)$(INSTALL_LIBDIR)/tycho" $(LIBRARIES)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" $(wildcard src/include/*.h)
	mkdir -p "$(DESTDIR)$(INSTALL_LUADIR)"
	cp -R lua/tycho $(BUILD)/generated/lua/tycho "$(DESTDIR)$(INSTALL_LUADIR)"

# The libraries stay beside the module, and the linker's folder gets links to them.
install: install-module
	mkdir -p "$(DESTDIR)$(LIBDIR)/pkgconfig"
	for library in $(notdir $(ENGINE) $(BINDING)); do \
	  ln -srf "$(DESTDIR)$(INSTALL_LIBDIR)/tycho/$$library" "$(DESTDIR)$(LIBDIR)/$$library" && \
	  ln -sf $$library "$(DESTDIR)$(LIBDIR)/$${library%.$(SOVERSION)}" || exit; \
	done
	sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e 's|@LIBDIR@|$(abspath $(LIBDIR))|' \
	  -e 's|@VERSION@|$(shell sed -n 's/.*define TY_VERSION "\(.*\)"/\1/p' src/include/tycho.h)|' \
	  src/include/tycho.pc.in >"$(DESTDIR)$(LIBDIR)/pkgconfig/tycho.pc"

rock:
	mkdir -p $(BUILD)
	sed 's|git+file://\.|git+file://$(CURDIR)|' rockspec/tycho-scm-1.rockspec >$(BUILD)/tycho-scm-1.rockspec
	cd $(BUILD) && luarocks --lua-version=5.4 pack tycho-scm-1.rockspec

clean:
	rm -rf $(BUILD)

# ---- Running from the checkout. A second make starts once the packages are there, to find their headers. ----

test demo gpt2 chat lint:
	.ci/provide $@
	$(MAKE) run-$@

# The largest files start first, so that the cores finish together.
TESTS = $(if $(SANITIZE),,spec/hosts/install.sh) $(C_TESTS) $(shell ls -S spec/*/*_spec.lua)
# Sanitizers keep loops from vectorising, so that the largest specs would take minutes.
EXCLUDE_TAGS ?= $(if $(SANITIZE),large)
# The mock computes with the CPU's loops, so for these it would show sanitizers little that is new.
UNMOCKED ?= $(if $(SANITIZE),attention convolution elementwise gradients linalg products reductions sweeps)

run-test: all mock $(filter-out %.lua,$(TESTS)) $(TEST_LUA)
	PATH="$(abspath $(dir $(TEST_LUA))):$$PATH" EXCLUDE_TAGS=$(EXCLUDE_TAGS) UNMOCKED='$(UNMOCKED)' \
	  lua5.4 spec/run.lua $(BUILD) $(TESTS)

IN_CHECKOUT = LUA_PATH='lua/?.lua;lua/?/init.lua;?.lua;'"$${LUA_PATH:-;}" \
              LUA_CPATH='$(BUILD)/lib/?.so;'"$${LUA_CPATH:-;}"

run-demo: all
	$(IN_CHECKOUT) $(LUA) examples/knn.lua $(ARGS)

run-gpt2: all
	$(IN_CHECKOUT) $(LUA) examples/gpt2/main.lua $(ARGS)

run-chat: all
	$(IN_CHECKOUT) $(LUA) examples/chat.lua $(ARGS)

PYTHON ?= python3

differential: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/run.py $(ARGS)

differential-training: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/training.py $(ARGS)

differential-spectra: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/spectra.py $(ARGS)

differential-distributions: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/distributions.py $(ARGS)

differential-lbfgs: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/minimizing.py $(ARGS)

differential-templates: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/templates.py $(ARGS)

differential-train-gpt: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/train_gpt.py $(ARGS)

differential-models differential-gpt2: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/models.py $(if $(filter %gpt2,$@),--only gpt2) $(ARGS)

differential-tokenizers: all
	$(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) spec/differential/tokenizing.py $(ARGS)

dlpack: all
	$(PYTHON) spec/hosts/exchange.py $(ENGINE) $(ARGS)

bench: all $(BARE_LAUNCH)
	set -f; $(IN_CHECKOUT) LUA=$(LUA) BARE_LAUNCH=$(BARE_LAUNCH) \
	  $(PYTHON) bench/compare.py --json $(BUILD)/bench.json $(ARGS)

sweep: all
	set -f; $(IN_CHECKOUT) LUA=$(LUA) PYTHONPATH=bench:spec/differential \
	  $(PYTHON) bench/sweep/main.py --json $(BUILD)/sweep.json $(ARGS)

bench-decoding: all
	$(IN_CHECKOUT) $(LUA) bench/decoding.lua $(ARGS)

bench-fft: all
	set -f; $(IN_CHECKOUT) LUA=$(LUA) $(PYTHON) bench/fft.py $(ARGS)

bench-media: all
	set -f; $(IN_CHECKOUT) LUA=$(LUA) PYTHONPATH=spec/differential $(PYTHON) bench/media.py $(ARGS)

bench-memory: all c-benches
	for program in $(C_BENCHES); do $$program || exit; done
	$(IN_CHECKOUT) $(LUA) bench/collector.lua $(ARGS)
	$(IN_CHECKOUT) $(LUA) bench/long_training.lua $(ARGS)
	$(IN_CHECKOUT) $(LUA) bench/checkpoint.lua $(ARGS)

write_reference = rm -rf $(1) && mkdir -p $(1) && $(IN_CHECKOUT) $(LUA) docs/reference.lua $(1) \
                  lua/tycho/meta/*.lua $(DECLARED_ANNOTATIONS)

reference: $(DECLARED)
	$(call write_reference,docs/reference)

# ---- Linting ----

C_FILES = $(shell find src spec bench examples -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
NEEDS_TOOLKIT = src/cuda/% spec/c/kernels_test.c bench/launch.c
TIDY_FILES = $(filter-out $(if $(CUDA_HOME),,$(NEEDS_TOOLKIT)),$(filter %.c,$(C_FILES)))
TIDY_FLAGS = $(LANGUAGE) $(LUA_CFLAGS) $(CUDA_CFLAGS) $(LIST_OF_LUA_FILES)
# The analyzer spends most of its time on the few functions whose paths it could never exhaust.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=40000
# The formulas compare reals with the limits of integers, which still saturate when they are rounded.
TIDY_FLAGS += -Wno-implicit-const-int-float-conversion

run-lint: lint-layers lint-c-format lint-lua lint-reference $(TIDY_FILES:%=$(BUILD)/tidy/%.passed)

lint-layers: $(ENGINE_OBJECTS) $(CUDA_OBJECTS) $(MODULE_OBJECTS)
	$(LUA) spec/check_layers.lua $(BUILD) '$(LAYERS)' $^

lint-c-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-lua: $(DECLARED)
	luacheck --quiet --no-color lua src spec examples bench docs rockspec/*.rockspec
	sed 's|"build/generated|"$(abspath $(BUILD))/generated|' .luarc.json >$(BUILD)/luarc.json
	PATH="$$PATH:build/tools/bin" lua-language-server --check=lua --checklevel=Warning \
	  --configpath="$(abspath $(BUILD))/luarc.json" --logpath="$(abspath $(BUILD))/luals"

lint-reference: $(DECLARED)
	$(call write_reference,$(BUILD)/reference)
	diff -rq docs/reference $(BUILD)/reference || { echo 'docs/reference is stale: run `make reference`' >&2; exit 1; }

$(BUILD)/tidy/%.passed: % .clang-tidy $(filter %.h,$(C_FILES)) | generated
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	touch $@
