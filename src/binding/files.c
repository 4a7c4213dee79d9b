/* Tensors in files. IDX files have no extension of their own, and are known by their content. */
#include "binding/binding.h"

static ty_status load(call *c) { return ty_load_idx(text_at(c, 1), arena_option(c, CPU), result_of(c)); }

const function_row file_functions[] = {
    {"load", load, "path", PLACE_OPTIONS, &tensor_kind},
    {NULL},
};
