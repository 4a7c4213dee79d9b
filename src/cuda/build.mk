# The CUDA backend. It links the runtime alone, and finds the toolkit's other libraries beside that when it needs them.

CUDA_RUNTIME := $(firstword $(wildcard $(patsubst %,$(CUDA_HOME)/%/libcudart.so,lib64 lib targets/*/lib lib/*-linux-gnu)))
CUDA_CFLAGS = $(if $(filter /usr,$(CUDA_HOME)),,-isystem $(CUDA_HOME)/include)
CUDA_LIBS = $(foreach folder,$(dir $(CUDA_RUNTIME)),-L$(folder) -Wl,-rpath,$(folder)) -lcudart -ldl -lm
CUDA_OBJECTS := $(call objects_in,cuda)

$(CUDA_OBJECTS): CPPFLAGS += $(CUDA_CFLAGS)

KERNEL_HEADERS = $(BUILD)/generated/kernel_names.h $(BUILD)/generated/kernel_texts.h
GENERATED += $(KERNEL_HEADERS)

$(KERNEL_HEADERS): $(BUILD)/generated/kernel_%.h: FORCE
	$(call generate,$(LUA) src/cuda/generate.lua $* $(sort $(wildcard src/cuda/*/*.cu)))

$(LIB)/libtycho_cuda.so: $(CUDA_OBJECTS) $(ENGINE)
	$(LINK_SHARED) -Wl,-z,defs $^ $(CUDA_LIBS) -o $@

# The test stands in for the parts that need a GPU, and compiles each kernel that a plan would have launched.
STAND_INS = gpu_launch_chains gpu_has_tensor_cores gpu_fault_sink_of gpu_fault_alarm gpu_multiply_by_blas \
  gpu_is_hopper gpu_multiprocessors gpu_most_shared_bytes gpu_map_halves
C_TESTS += $(BUILD)/spec/kernels_test

$(BUILD)/spec/kernels_test: $(BUILD)/obj/spec/c/kernels_test.o $(BUILD)/obj/spec/c/harness.o $(CUDA_OBJECTS) $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $(STAND_INS:%=-Wl,--wrap=%) $^ $(CUDA_LIBS) $(ENGINE_LIBS) -o $@

# `make bench` holds the smallest operations against this.
BARE_LAUNCH = $(BUILD)/bench/launch

$(BARE_LAUNCH): bench/launch.c $(CUDA_OBJECTS) $(ENGINE)
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) $(LDFLAGS) $^ $(CUDA_LIBS) -Wl,-rpath,'$$ORIGIN/../lib/tycho' -o $@
