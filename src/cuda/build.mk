# The CUDA backend. It links the runtime alone, and finds the toolkit's other libraries beside that when it needs them.

CUDA_RUNTIME := $(firstword $(wildcard $(patsubst %,$(CUDA_HOME)/%/libcudart.so,lib64 lib targets/*/lib lib/*-linux-gnu)))
CUDA_CFLAGS = $(if $(filter /usr,$(CUDA_HOME)),,-isystem $(CUDA_HOME)/include)
CUDA_LIBS = $(foreach folder,$(dir $(CUDA_RUNTIME)),-L$(folder) -Wl,-rpath,$(folder)) -lcudart -ldl
CUDA_OBJECTS := $(call objects_in,cuda)

$(CUDA_OBJECTS): CPPFLAGS += $(CUDA_CFLAGS)
# The assembler embeds these, which the compiler's list of dependencies leaves out.
$(BUILD)/obj/cuda/source.o: $(wildcard src/cuda/*/*.cu src/cuda/kernels/* src/base/formulas/*)

$(LIB)/libtycho_cuda.so: $(CUDA_OBJECTS) $(ENGINE)
	$(LINK_SHARED) -Wl,-z,defs $^ $(CUDA_LIBS) -o $@

# The test stands in for the parts that need a GPU, and compiles each kernel that a plan would have launched.
KERNELS_TEST_PARTS = spec/c/kernels_test spec/c/harness \
                     $(addprefix cuda/,chain_source compiler disk_cache fused sequences source toolkit) \
                     $(addprefix cuda/,layers rows elementwise/map indexing/accumulate attention/attend) \
                     $(addprefix cuda/,products/product products/epilogue reductions/reduce reductions/scan) \
                     $(addprefix cuda/,normalization/normalize linalg/reflections sorting/sort optim/update)
C_TESTS += $(BUILD)/spec/kernels_test

$(BUILD)/spec/kernels_test: $(KERNELS_TEST_PARTS:%=$(BUILD)/obj/%.o) $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(CUDA_LIBS) $(ENGINE_LIBS) -o $@

# `make bench` holds the smallest operations against this.
BARE_LAUNCH = $(BUILD)/bench/launch

$(BARE_LAUNCH): bench/launch.c $(CUDA_OBJECTS) $(ENGINE)
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) $(LDFLAGS) $^ $(CUDA_LIBS) -Wl,-rpath,'$$ORIGIN/../lib/tycho' -o $@
