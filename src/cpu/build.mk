# The inner loops are compiled once for each instruction set and element type.

CPU_ELEMENTS = float32 float64 boolean int8 int16 int32 int64 uint8 uint16 uint32 uint64
CPU_ISAS = baseline

# Loops are slow to build with sanitizers, so those have the wide ones only if asked. `make test` then tries the
# narrowest loops with sanitizers, and the widest without.
WIDE_LOOPS ?= $(if $(SANITIZE),,$(filter x86_64-%,$(shell $(CC) -dumpmachine)))
ifneq ($(WIDE_LOOPS),)
CPU_ISAS += avx2 avx512
DOT_PRODUCT_ISAS = avx2_vnni avx512_vnni avx512_bf16
$(BUILD)/obj/cpu/isa.o: CPPFLAGS += -DTY_WIDE_LOOPS
endif

ISA_FLAGS_avx2 = -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 = $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
ISA_FLAGS_avx2_vnni = $(ISA_FLAGS_avx2) -mavxvnni
ISA_FLAGS_avx512_vnni = $(ISA_FLAGS_avx512) -mavx512vnni
ISA_FLAGS_avx512_bf16 = $(ISA_FLAGS_avx512_vnni) -mavx512bf16

# None of these changes a value. Without contraction, a loop's scalar tail rounds as its body does.
LOOP_FLAGS := -ftree-vectorize -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off -g1
ifeq ($(findstring clang,$(shell $(CC) --version)),)
# GCC would merge a formula's choices into branches that it then cannot vectorise.
LOOP_FLAGS += -fno-thread-jumps
COMPLEX_FLAGS = -fno-tree-pre
else
# Some marked loops cannot be vectorised, the formulas avoid branches on purpose, and rounded limits still saturate.
LOOP_FLAGS += -Wno-pass-failed -Wno-bitwise-instead-of-logical -Wno-implicit-const-int-float-conversion
endif

LOOP_OBJECTS := $(foreach element,$(CPU_ELEMENTS),$(CPU_ISAS:%=$(BUILD)/obj/cpu/loops/%/$(element).o))
ENGINE_OBJECTS += $(LOOP_OBJECTS)

$(LOOP_OBJECTS): $(BUILD)/obj/cpu/loops/%.o: src/cpu/loops/table.c | generated
	@mkdir -p $(@D)
	$(COMPILE) $(LOOP_FLAGS) $(ISA_FLAGS_$(*D)) -DISA=$(*D) -DELEMENT=$(*F) -c $< -o $@

COMPLEX_OBJECTS := $(foreach element,float32 float64,$(CPU_ISAS:%=$(BUILD)/obj/cpu/complex_loops/%/$(element).o))
ENGINE_OBJECTS += $(COMPLEX_OBJECTS)

$(COMPLEX_OBJECTS): $(BUILD)/obj/cpu/complex_loops/%.o: src/cpu/loops/complex.c | generated
	@mkdir -p $(@D)
	$(COMPILE) $(LOOP_FLAGS) $(COMPLEX_FLAGS) $(ISA_FLAGS_$(*D)) -DISA=$(*D) -DELEMENT=$(*F) -c $< -o $@

DISTRIBUTION_OBJECTS := $(foreach bits,32 64,$(CPU_ISAS:%=$(BUILD)/obj/cpu/distribution_loops/%/float$(bits).o))
ENGINE_OBJECTS += $(DISTRIBUTION_OBJECTS)

$(DISTRIBUTION_OBJECTS): $(BUILD)/obj/cpu/distribution_loops/%.o: src/cpu/loops/distributions.c | generated
	@mkdir -p $(@D)
	$(COMPILE) $(LOOP_FLAGS) $(ISA_FLAGS_$(*D)) -DISA=$(*D) -DELEMENT=$(*F) -c $< -o $@

# Only the micro-kernels of products gain from the instructions for dot products.
KERNEL_OBJECTS := $(patsubst %,$(BUILD)/obj/cpu/loops/%/kernels.o,$(CPU_ISAS) $(DOT_PRODUCT_ISAS))
ENGINE_OBJECTS += $(KERNEL_OBJECTS)

$(KERNEL_OBJECTS): $(BUILD)/obj/cpu/loops/%/kernels.o: src/cpu/loops/kernels.c | generated
	@mkdir -p $(@D)
	$(COMPILE) $(LOOP_FLAGS) $(ISA_FLAGS_$*) -DISA=$* -c $< -o $@

RESAMPLING_OBJECTS := $(foreach element,float32 float64,$(CPU_ISAS:%=$(BUILD)/obj/cpu/resampling/%/$(element).o))
ENGINE_OBJECTS += $(RESAMPLING_OBJECTS)

$(RESAMPLING_OBJECTS): $(BUILD)/obj/cpu/resampling/%.o: src/cpu/loops/resampling.c | generated
	@mkdir -p $(@D)
	$(COMPILE) $(LOOP_FLAGS) $(ISA_FLAGS_$(*D)) -DISA=$(*D) -DELEMENT=$(*F) -c $< -o $@

# A Fourier transform has no scalar tails, and fused multiply-add makes it both faster and more accurate.
FFT_OBJECTS := $(foreach bits,32 64,$(CPU_ISAS:%=$(BUILD)/obj/cpu/loops/%/fft$(bits).o))
ENGINE_OBJECTS += $(FFT_OBJECTS)

$(FFT_OBJECTS): $(BUILD)/obj/cpu/loops/%.o: src/cpu/loops/fft.c | generated
	@mkdir -p $(@D)
	$(COMPILE) -ffp-contract=fast -g1 $(ISA_FLAGS_$(*D)) -DISA=$(*D) -DBITS=$(*F:fft%=%) -c $< -o $@
