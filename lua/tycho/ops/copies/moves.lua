-- Copies, casts and moves between devices. Where one of these shares its input's memory, the tape needs no derivative.
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local SAME = {tensor = tools.same}
local NON_BLOCKING = "non_blocking: boolean = false -- Does not wait for a copy between a GPU and pinned memory."

op "cpu" {
  "Moves it to the host; one that is there gives a new handle on the same memory.",
  parameters = "tensor: Tensor", options = {NON_BLOCKING},
  c = "ty_to(tensor, CPU, ty_tensor_dtype(tensor), non_blocking, result)", derivative = SAME,
  samples = {{"a:cpu(), b:cpu() * a", {2, 3}, {}}},
}

op "cuda" {
  "Moves it to a GPU: that of the index, else the one it is on, else the current one.",
  parameters = "tensor: Tensor, index?: (integer)", options = {NON_BLOCKING},
  c = "ty_to(tensor, gpu_for(call, tensor, index), ty_tensor_dtype(tensor), non_blocking, result)", derivative = SAME,
  samples = {{"a:cpu():cuda()", {2, 3}, needs_gpu = true}},
}

op "to" {
  "Changes the device, the dtype or both; if neither changes, the memory is shared.",
  parameters = "tensor: Tensor, target?: (Device|Dtype)",
  options = {"device?: (Device)", "dtype?: Dtype", NON_BLOCKING},
  c = "move_to(call, tensor, target, dtype, non_blocking, result)", derivative = SAME,
  samples = {{"a:to(device), a:to('float64'), a:cpu():to{device = device}", {2, 3}}},
}

op "pin" {
  "Moves it to pinned host memory.",
  parameters = "tensor: Tensor", c = "ty_pin", derivative = SAME,
  samples = {{"a:cpu():pin():cuda()", {2, 3}, needs_gpu = true}},
}

op "contiguous" {
  "Packs the elements in row-major order; if they are so, the memory is shared.",
  parameters = "tensor: Tensor", c = "ty_contiguous", derivative = SAME,
  samples = {{"a:t():contiguous(), a:contiguous()", {2, 3}}},
}

op "clone" {
  "Copies it into memory of its own.",
  parameters = "tensor: Tensor", c = "ty_clone(tensor, ty_tensor_dtype(tensor), NULL, false, result)",
  derivative = SAME,
  samples = {{"a:clone()", {2, 3}}},
}

op "copy_" {
  "Overwrites it with a tensor from any device, which is broadcast and cast.",
  parameters = "tensor: Tensor, source: Tensor", options = {NON_BLOCKING}, c = "ty_copy",
  derivative = {tensor = "zero", source = tools.same},
  samples = {{"a:zeros_like():copy_(b), a:clone():copy_(b:cpu())", {2, 3}, {3}}},
}

return op
