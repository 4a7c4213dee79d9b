# make            builds the engine, the Lua module and, if there is a toolkit, the CUDA backend
# make test       runs the tests        make demo    runs examples/knn.lua
# make lint       runs the linters      make bench   compares with NumPy and PyTorch
#
# CUDA_HOME=  (empty) builds without CUDA. SANITIZE=address,undefined with a BUILD of its own builds with sanitizers.

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

BUILD ?= build
CFLAGS ?= -O2 -g
LUA ?= lua5.4
LUA_CFLAGS ?= $(shell pkg-config --cflags lua5.4 2>/dev/null)
LUA_LIBS ?= $(shell pkg-config --libs lua5.4 2>/dev/null)
ifeq ($(origin CUDA_HOME),undefined)
TOOLKITS := $(CUDA_PATH) $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))) /usr/local/cuda /opt/cuda
CUDA_HOME := $(patsubst %/include/nvrtc.h,%,$(firstword $(wildcard $(TOOLKITS:%=%/include/nvrtc.h))))
endif

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE = -std=c11 -D_GNU_SOURCE -Isrc
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-plt -pthread \
          -MMD -MP $(CPPFLAGS) $(CFLAGS) $(SANITIZERS)
LINK = $(CC) -pthread $(LDFLAGS) $(SANITIZERS)
# lua_close unloads modules while worker threads may still run in them.
LINK_SHARED = $(LINK) -shared -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN'

objects_in = $(patsubst src/%.c,$(BUILD)/obj/%.o,$(wildcard $(1:%=src/%/*.c)))

LIB = $(BUILD)/lib/tycho
ENGINE = $(LIB)/libtycho.so.0
MODULE = $(LIB)/core.so
LIBRARIES = $(ENGINE) $(MODULE) $(if $(CUDA_HOME),$(LIB)/libtycho_cuda.so)
ENGINE_OBJECTS := $(call objects_in,core memory ops io cpu)
ENGINE_LIBS = -lz -lm -ldl
MODULE_OBJECTS := $(call objects_in,binding)

.PHONY: all install clean test run-tests demo run-demo bench lint
.DELETE_ON_ERROR:
all: $(LIBRARIES)

-include src/cpu/build.mk
ifneq ($(CUDA_HOME),)
-include src/cuda/build.mk
endif
-include spec/build.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

$(BUILD)/obj/%.o: src/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(ENGINE): $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(@F) -Wl,-Bsymbolic-functions -Wl,-z,defs $^ $(ENGINE_LIBS) -o $@

$(MODULE_OBJECTS): CPPFLAGS += $(LUA_CFLAGS)
$(MODULE): $(MODULE_OBJECTS) $(ENGINE)
	$(LINK_SHARED) $^ -lm -o $@

ifndef VERBOSE
.SILENT:
endif

# ---- Installing. The rockspec sets these folders. ----

PREFIX ?= /usr/local
INSTALL_LIBDIR ?= $(PREFIX)/lib/lua/5.4
INSTALL_LUADIR ?= $(PREFIX)/share/lua/5.4

install: all
	install -D -t "$(INSTALL_LIBDIR)/tycho" $(LIBRARIES)
	install -D -m 644 -t "$(PREFIX)/include" $(wildcard src/tycho*.h)
	mkdir -p "$(INSTALL_LUADIR)"
	cp -R lua/tycho "$(INSTALL_LUADIR)"

clean:
	rm -rf $(BUILD)

# ---- Running from the checkout. A second make starts once the packages are there, to find their headers. ----

IN_CHECKOUT = LUA_PATH='lua/?.lua;lua/?/init.lua;'"$${LUA_PATH:-;}" LUA_CPATH='$(BUILD)/lib/?.so;'"$${LUA_CPATH:-;}"

test demo:
	.ci/provide $@
	$(MAKE) run-$(@:test=tests)

run-tests: all mock c-tests
	$(IN_CHECKOUT) $(LUA) spec/run.lua $(BUILD) $(C_TESTS)

run-demo: all
	$(IN_CHECKOUT) $(LUA) examples/knn.lua

PYTHON ?= python3

bench: all c-benches
	$(IN_CHECKOUT) $(PYTHON) bench/compare.py
