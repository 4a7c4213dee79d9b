-- The parts of tycho.quantized, and of the gradient of nn.linear, that the engine does.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

op "internal.quantize" {
  "Quantises a matrix on the CPU.",
  parameters = "weight: Tensor, format: string", results = "matrix: Quantized",
  c = "push_quantized(call, ty_quantize)", derivative = "none",
}

op "internal.from_blocks" {
  "Gives the quantised matrix of GGUF's blocks, which are uint8 of {rows, bytes of a row} on the CPU.",
  parameters = "blocks: Index, format: string", results = "matrix: Quantized",
  c = "push_quantized(call, ty_strips_from_blocks)",
}

op "internal.blocks_of" {
  "Does the reverse of from_blocks.",
  parameters = "matrix: Quantized", c = "ty_blocks_of(matrix, result)",
}

op "internal.quantized_shape" {
  "Gives {rows, columns}.",
  parameters = "matrix: Quantized", results = "shape: (Shape)", c = "push_quantized_shape(call, matrix)",
}

op "internal.dequantize" {
  "Gives the values of a quantised matrix.",
  parameters = "matrix: Quantized, dtype?: Dtype", c = "ty_dequantize(matrix, dtype, result)",
}

op "internal.quantized_matmul" {
  "Gives x:matmul(matrix:dequantize()).",
  parameters = "x: Tensor, matrix: Quantized", c = "ty_quantized_matmul(x, matrix, result)",
  derivative = {x = function(g, matrix) return core.nn.linear(g, matrix) end},
}

return op
