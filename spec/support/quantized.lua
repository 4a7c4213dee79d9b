-- GGUF's blocks in plain Lua: random ones, and the values that they stand for.
local ty = require "tycho"
local core = require "tycho.core"

local quantized = {formats = {"q4_0", "q5_0", "q8_0", "q4_k", "q5_k", "q6_k"}}

local function half_at(block, offset)
  local bits = string.unpack("<I2", block, offset + 1)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local size = exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
  return bits >> 15 == 1 and -size or size
end

local function bits_at(block, offset, shift, count)
  return block:byte(offset + 1) >> shift & (1 << count) - 1
end

local function with_minimum(block, i, code)
  local function factor(which, group)
    if group < 4 then return bits_at(block, 4 + 4 * which + group, 0, 6) end
    return bits_at(block, 8 + group, 4 * which, 4) | bits_at(block, 4 * which + group, 6, 2) << 4
  end
  return half_at(block, 0) * factor(0, i // 32) * code - half_at(block, 2) * factor(1, i // 32)
end

-- `halves` has their offsets, `type` is the number in a file, and `value` takes an element's index from 0.
quantized.blocks = {
  q4_0 = {type = 2, columns = 32, bytes = 18, halves = {0}, value = function(block, i)
    return half_at(block, 0) * (bits_at(block, 2 + i % 16, i // 16 * 4, 4) - 8)
  end},
  q5_0 = {type = 6, columns = 32, bytes = 22, halves = {0}, value = function(block, i)
    local code = bits_at(block, 6 + i % 16, i // 16 * 4, 4) | bits_at(block, 2 + i // 8, i % 8, 1) << 4
    return half_at(block, 0) * (code - 16)
  end},
  q8_0 = {type = 8, columns = 32, bytes = 34, halves = {0}, value = function(block, i)
    return half_at(block, 0) * string.unpack("b", block, 3 + i)
  end},
  q4_k = {type = 12, columns = 256, bytes = 144, halves = {0, 2}, value = function(block, i)
    return with_minimum(block, i, bits_at(block, 16 + i // 64 * 32 + i % 32, i // 32 % 2 * 4, 4))
  end},
  q5_k = {type = 13, columns = 256, bytes = 176, halves = {0, 2}, value = function(block, i)
    local low = bits_at(block, 48 + i // 64 * 32 + i % 32, i // 32 % 2 * 4, 4)
    return with_minimum(block, i, low | bits_at(block, 16 + i % 32, i // 32, 1) << 4)
  end},
  q6_k = {type = 14, columns = 256, bytes = 210, halves = {208}, value = function(block, i)
    local low = bits_at(block, i // 128 * 64 + i % 64, i // 64 % 2 * 4, 4)
    local code = low | bits_at(block, 128 + i // 128 * 32 + i % 32, i // 32 % 4 * 2, 2) << 4
    return half_at(block, 208) * string.unpack("b", block, 193 + i // 16) * (code - 32)
  end},
}

-- Every bit is random, but the halves are finite and small. Gives the bytes, and a float32 tensor of their values.
function quantized.random_blocks(format, rows, columns)
  local kind, blocks, values = quantized.blocks[format], {}, {}
  for number = 1, rows * columns // kind.columns do
    local bytes = {}
    for i = 1, kind.bytes do bytes[i] = math.random(0, 255) end
    for _, offset in ipairs(kind.halves) do bytes[offset + 2] = bytes[offset + 2] & 0x9f end
    blocks[number] = string.char(table.unpack(bytes))
    for i = 0, kind.columns - 1 do values[#values + 1] = kind.value(blocks[number], i) end
  end
  return table.concat(blocks), ty.tensor(values, {dtype = "float32"}):reshape(rows, columns)
end

-- Gives such a matrix, and its values.
function quantized.random(format, rows, columns, device)
  local bytes, values = quantized.random_blocks(format, rows, columns)
  local matrix = core.internal.from_blocks(ty.from_bytes(bytes, {rows, #bytes // rows}, {dtype = "uint8"}), format)
  return matrix:to(device), values:to(device)
end

return quantized
