-- For quantized.py, in a folder that it has filled: saves theirs.gguf again, with the values of its matrices, and
-- quantises each matrix of floats.npz in every format.
local ty = require "tycho"

local folder, device = arg[1], arg[2]

local tensors, metadata = ty.load(folder .. "/theirs.gguf", {device = device})
local values = {}
for name, tensor in pairs(tensors) do values[name] = not ty.is_tensor(tensor) and tensor:dequantize() or nil end
ty.save(folder .. "/ours.gguf", tensors, {metadata = metadata})
ty.save(folder .. "/values.npz", values)

local quantized = {}
for name, weight in pairs(ty.load(folder .. "/floats.npz", {device = device})) do
  for _, format in ipairs{"Q4_0", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K"} do
    quantized[name .. " " .. format] = ty.quantize(weight, format)
  end
end
ty.save(folder .. "/quantized.gguf", quantized)
