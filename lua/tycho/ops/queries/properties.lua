-- Questions about a tensor that do not look at its elements.
local op = require "tycho.ops.declare" ()

local function question(name, result, c, about)
  op(name) {
    about, parameters = "tensor: Tensor", results = result, c = c, derivative = "zero", samples = {{"a:@()", {2, 3}}},
  }
end

question("shape", "sizes: (Shape)", "push_sizes(call, ty_tensor_shape(tensor)->sizes)",
  "Gives the sizes of all dimensions.")
question("strides", "strides: (Shape)", "push_sizes(call, ty_tensor_strides(tensor))",
  "Gives the distance, in elements, between neighbours along each dimension.")
question("dim", "count: integer", "ty_tensor_shape(tensor)->ndim", "Gives the number of dimensions.")
question("numel", "count: integer", "ty_tensor_numel(tensor)", "Gives the number of elements.")
question("dtype", "dtype: Dtype", "ty_tensor_dtype(tensor)", "Gives the elements' type.")
question("is_complex", "answer: boolean", "ty_is_complex(ty_tensor_dtype(tensor))",
  "Tells whether its dtype is complex64 or complex128.")
question("element_size", "bytes: integer", "ty_size_of(ty_tensor_dtype(tensor))", "Gives the bytes of one element.")
question("nbytes", "bytes: integer", "ty_tensor_numel(tensor) * ty_size_of(ty_tensor_dtype(tensor))",
  "Gives the bytes of all elements.")
question("byte_offset", "bytes: integer", "ty_tensor_byte_offset(tensor)",
  "Gives the bytes from the start of its memory to its first element.")
question("is_contiguous", "answer: boolean", "ty_tensor_is_contiguous(tensor)",
  "Tells whether its elements lie side by side in row-major order.")

question("device", "device: string", "ty_device_name(ty_tensor_location(tensor).device)",
  'Gives "cpu", or "cuda:" and the number of the GPU.')
question("is_cpu", "answer: boolean", "ty_tensor_location(tensor).device.kind == TY_CPU",
  "Tells whether it is in the host's memory.")
question("is_cuda", "answer: boolean", "ty_tensor_location(tensor).device.kind == TY_CUDA",
  "Tells whether it is in a GPU's memory.")
question("is_pinned", "answer: boolean", "ty_tensor_location(tensor).pinned",
  "Tells whether it is in pinned host memory.")
question("location", "location: (Location)", "(push_location(call->L, ty_tensor_location(tensor)), TY_OK)",
  "Says what memory it is in.")

op "size" {
  "Gives the size of a dimension, or without one the shape.",
  parameters = "tensor: Tensor, dim?: integer", results = "size: (any)",
  c = "has_dim ? push_size(call, dim) : push_sizes(call, ty_tensor_shape(tensor)->sizes)", derivative = "zero",
  samples = {{"a:size(-1), a:size()", {2, 3}}},
}

op "__len" {
  "Gives the size of the first dimension.",
  parameters = "tensor: Tensor", results = "size: (integer)", derivative = "zero",
  c = 'ty_tensor_shape(tensor)->ndim > 0 ? push_size(call, 1) : TY_REFUSE("a 0-d tensor has no length")',
  samples = {{"#a", {2, 3}}},
}

op "data_ptr" {
  "Gives the address of the first element, or nil for no elements or for strings.",
  parameters = "tensor: Tensor", results = "address?: (lightuserdata)", c = "push_data_pointer(call)",
  derivative = "reads", samples = {{"a:data_ptr()", {2, 3}}},
}

return op
