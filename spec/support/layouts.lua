-- Puts given values into memory in the ways that send an operation down its different paths. The storage is arranged
-- in Lua and only viewed by Tycho, so a strided copy is never trusted to set up the spec of a strided copy.
local ty = require "tycho"
local reference = require "spec.support.reference"

local layouts = {}

layouts.writable = {"contiguous", "offset", "stepped", "transposed", "padded"}
layouts.all = {"contiguous", "offset", "stepped", "transposed", "padded", "broadcast"}

local FILLER = 99

local function reversed(list)
  return reference.map(list, function(_, i) return list[#list + 1 - i] end)
end

local function with_size(shape, dim, size)
  local copy = {table.unpack(shape)}
  copy[dim] = size
  return copy
end

-- Each gives the storage's length, the view's strides and first position, and how to take the view.
local plans = {}

function plans.contiguous(shape)
  return reference.numel(shape), reference.row_major_strides(shape), 1, function(storage)
    return storage:view(shape)
  end
end

function plans.offset(shape)
  local count = reference.numel(shape)
  return count + 2, reference.row_major_strides(shape), 2, function(storage)
    return storage:narrow(1, 2, count):view(shape)
  end
end

function plans.stepped(shape)
  local doubled = with_size(shape, #shape + 1, 2)
  return reference.numel(doubled), reference.row_major_strides(doubled), 1, function(storage)
    return storage:view(doubled):select(-1, 1)
  end
end

function plans.transposed(shape)
  return reference.numel(shape), reversed(reference.row_major_strides(reversed(shape))), 1, function(storage)
    return storage:view(reversed(shape)):permute(reference.map(shape, function(_, d) return #shape + 1 - d end))
  end
end

function plans.padded(shape)
  local wider = with_size(shape, #shape, shape[#shape] + 3)
  return reference.numel(wider), reference.row_major_strides(wider), 1, function(storage)
    return storage:view(wider):narrow(-1, 1, shape[#shape])
  end
end

function plans.broadcast(shape)
  local slice = with_size(shape, 1, 1)
  return reference.numel(slice), with_size(reference.row_major_strides(slice), 1, 0), 1, function(storage)
    return storage:view(slice):expand(shape)
  end
end

-- Windows that overlap: a step in any dimension moves on by one element.
function plans.windows(shape)
  local length = 1
  for _, size in ipairs(shape) do length = length + size - 1 end
  return length, reference.map(shape, function() return 1 end), 1, function(storage)
    for d = 2, #shape do storage = storage:unfold(1, shape[d], 1) end
    return storage
  end
end

local function arrange(layout, values, shape)
  local has_no_layout = #shape == 0 or #values == 0
  local length, strides, first, take_view = plans[has_no_layout and "offset" or layout](shape)
  local positions, stored = reference.positions(shape, strides, first), {}
  for i = 1, length do stored[i] = FILLER end
  for i = 1, #positions do stored[positions[i]] = values[i] end
  return stored, positions, take_view
end

-- What the whole storage holds when the view holds `values`, for checking that a write stayed inside the view.
function layouts.stored(layout, values, shape)
  return (arrange(layout, values, shape))
end

-- Returns the view, the values it holds (one that overlaps itself repeats some of those given) and its storage.
function layouts.build(layout, values, shape, dtype, device)
  local stored, positions, take_view = arrange(layout, values, shape)
  local storage = ty.tensor(stored, {dtype = dtype, device = device})
  local overlaps = layout == "broadcast" or layout == "windows"
  return take_view(storage), overlaps and reference.take(stored, positions) or values, storage
end

function layouts.over_buffer(byte_offset, values, shape, dtype, device)
  local bytes = ty.tensor(values, {dtype = dtype}):tobytes()
  local buffer = ty.allocator(device):alloc(byte_offset + #bytes)
  buffer:write_(bytes, byte_offset)
  return ty.from_buffer(buffer, {dtype = dtype, byte_offset = byte_offset, table.unpack(shape)})
end

-- Calls `check(make, label)` once for each place that a contiguous tensor can lie in.
function layouts.each_placement(dtype, device, check)
  check(function(values, shape)
    return ty.tensor(values, {dtype = dtype, device = device}):view(shape or {#values})
  end, dtype)
  for _, byte_offset in ipairs{0, 5} do
    check(function(values, shape)
      return layouts.over_buffer(byte_offset, values, shape or {#values}, dtype, device)
    end, ("%s over a buffer at byte %d"):format(dtype, byte_offset))
  end
end

return layouts
