-- The Tycho side of the differential test. It reads cases from run.py, and answers each with its results or its error.
-- A case is Lua text that returns the call to make and how to lay out each operand, followed by the operands' bytes.
local ty = require "tycho"

local device = assert(arg[1], "usage: worker.lua DEVICE")

local function per_dimension(x, make)
  local list = {}
  for dim, size in ipairs(x:shape()) do list[dim] = make(size, dim) end
  return list
end

local function inside_larger(x, grow, range)
  local larger = ty.ones(per_dimension(x, grow), {dtype = x:dtype(), device = device})
  return x:dim() == 0 and x or larger[per_dimension(x, range)]:copy_(x)
end

-- Each gives the same values. For the last two, run.py has made the values repeat as they must.
local layouts = {
  contiguous = function(x) return x end,
  transposed = function(x)
    local reversed = per_dimension(x, function(_, dim) return -dim end)
    return x:permute(reversed):contiguous():permute(reversed)
  end,
  stepped = function(x)
    return inside_larger(x, function(size) return 2 * size end, function(size) return {1, 2 * size, 2} end)
  end,
  padded = function(x)
    return inside_larger(x, function(size) return size + 2 end, function(size) return {2, size + 1} end)
  end,
  unaligned = function(x)
    local buffer = ty.allocator(device):alloc(x:nbytes() + 5)
    return ty.from_buffer(buffer, x:shape(), {dtype = x:dtype(), byte_offset = 5}):copy_(x)
  end,
  broadcast = function(x) return x:narrow(1, 1, 1):clone():expand(x:shape()) end,
  overlapping = function(x)
    local first_row, last_column = x:select(-2, 1), x:select(-1, -1)
    return ty.cat({first_row, last_column:narrow(-1, 2, x:size(-2) - 1)}, -1):unfold(-1, x:size(-1), 1)
  end,
}

local function read_block()
  local header = io.read(8)
  if not header then return nil end
  local length = string.unpack("<i8", header)
  return length > 0 and io.read(length) or ""
end

local function write_block(bytes) io.write(string.pack("<s8", bytes)) end

local function run(call, descriptions, contents)
  local operands = {}
  for i, operand in ipairs(descriptions) do
    local values = ty.from_bytes(contents[i], operand.shape, {dtype = operand.dtype, device = device})
    operands[i] = layouts[operand.layout](values)
  end
  local blocks = {}
  for _, result in ipairs{call(table.unpack(operands))} do
    if not ty.is_tensor(result) then result = ty.tensor(result) end
    blocks[#blocks + 1] = result:dtype() .. " " .. table.concat(result:shape(), " ")
    blocks[#blocks + 1] = result:tobytes()
  end
  return blocks
end

for text in read_block do
  local call, descriptions = assert(load(text, "=case", "t", {ty = ty, math = math}))()
  local contents = {}
  for i = 1, #descriptions do contents[i] = read_block() end
  local succeeded, blocks = pcall(ty.scope, run, call, descriptions, contents)
  if not succeeded then blocks = {"error", tostring(blocks)} end
  write_block(tostring(#blocks // 2))
  for _, block in ipairs(blocks) do write_block(block) end
  io.flush()
end
