/* The types of GGUF's tensors, by their numbers. */
#include "io/gguf.h"

#define PLAIN(name, which)                                                                                             \
  { name, TY_GGUF_PLAIN, .dtype = (which) }
#define QUANTIZED(name, which)                                                                                         \
  { name, TY_GGUF_QUANTIZED, .format = (which) }

static const ty_gguf_type TYPES[] = {
    [0] = PLAIN("F32", TY_FLOAT32),
    [1] = PLAIN("F16", TY_FLOAT16),
    [28] = PLAIN("F64", TY_FLOAT64),
    [30] = PLAIN("BF16", TY_BFLOAT16),
    [24] = PLAIN("I8", TY_INT8),
    [25] = PLAIN("I16", TY_INT16),
    [26] = PLAIN("I32", TY_INT32),
    [27] = PLAIN("I64", TY_INT64),
    [2] = QUANTIZED("Q4_0", TY_Q4_0),
    [6] = QUANTIZED("Q5_0", TY_Q5_0),
    [8] = QUANTIZED("Q8_0", TY_Q8_0),
    [12] = QUANTIZED("Q4_K", TY_Q4_K),
    [13] = QUANTIZED("Q5_K", TY_Q5_K),
    [14] = QUANTIZED("Q6_K", TY_Q6_K),
    [3] = {"Q4_1"},
    [7] = {"Q5_1"},
    [9] = {"Q8_1"},
    [10] = {"Q2_K"},
    [11] = {"Q3_K"},
    [15] = {"Q8_K"},
    [16] = {"IQ2_XXS"},
    [17] = {"IQ2_XS"},
    [18] = {"IQ3_XXS"},
    [19] = {"IQ1_S"},
    [20] = {"IQ4_NL"},
    [21] = {"IQ3_S"},
    [22] = {"IQ2_S"},
    [23] = {"IQ4_XS"},
    [29] = {"IQ1_M"},
    [31] = {"Q4_0_4_4"},
    [32] = {"Q4_0_4_8"},
    [33] = {"Q4_0_8_8"},
    [34] = {"TQ1_0"},
    [35] = {"TQ2_0"},
    [39] = {"MXFP4"},
    [40] = {"NVFP4"},
    [41] = {"Q1_0"},
    [42] = {"Q2_0"},
    [43] = {"F8_E4M3"},
};

ty_gguf_type ty_gguf_type_of(uint32_t number) {
  return number < TY_COUNT_OF(TYPES) ? TYPES[number] : (ty_gguf_type){0};
}

ty_status ty_gguf_number_of(const ty_weight *weight, uint32_t *number) {
  for (*number = 0; *number < TY_COUNT_OF(TYPES); ++*number) {
    const ty_gguf_type *type = &TYPES[*number];
    if (weight->is_quantized ? type->kind == TY_GGUF_QUANTIZED && type->format == weight->format
                             : type->kind == TY_GGUF_PLAIN && type->dtype == weight->tensor->dtype)
      return TY_OK;
  }
  return TY_REFUSE(".gguf has no %s, only floats and signed integers", ty_dtype_name(weight->tensor->dtype));
}
