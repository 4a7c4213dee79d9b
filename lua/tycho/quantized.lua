-- ty.quantize, and the methods of a quantised matrix. That is a table of its `strips`, `format_name` and `rows`: see
-- src/binding/quantized.h.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"

local internal = core.internal

local quantized = {STRIP_ROWS = 16}

local methods = {}
quantized.methods = methods

local function with_strips(matrix, strips)
  local copy = tables.clone(matrix)
  copy.strips = strips
  return copy
end

local function on_device(matrix, device)
  return matrix.strips:device() == device and matrix or with_strips(matrix, matrix.strips:to(device))
end

---@param weight tycho.Tensor
---@param format string
---@return tycho.Quantized
function quantized.quantize(weight, format)
  checks.tensor(weight, "weight")
  return core.functions.scope(function() return on_device(internal.quantize(weight:cpu(), format), weight:device()) end)
end

---Joins pieces of `count` rows, which is whole strips, while holding only one of them.
---@param rows integer
---@param count integer
---@param piece_at fun(skipped: integer, count: integer): table
---@return tycho.Quantized
function quantized.from_pieces(rows, count, piece_at)
  local whole = piece_at(0, 0)
  local _, tiles, bytes = table.unpack(whole.strips:shape())
  local strip_count = math.ceil(rows / quantized.STRIP_ROWS)
  whole = with_strips(whole, core.functions.empty{strip_count, tiles, bytes, dtype = "uint8"})
  whole.rows = rows
  local function fill(skipped)
    local strips = piece_at(skipped, count).strips
    whole.strips:narrow(1, skipped // quantized.STRIP_ROWS + 1, #strips):copy_(strips)
  end
  for skipped = 0, rows - 1, count do core.functions.scope(fill, skipped) end
  return whole
end

-- ---- Methods ----

local function method(name, parameters, body)
  methods[name] = internal.define(name, "matrix" .. parameters, false, function(self, ...)
    checks.argument(tables.is_quantized(self), "a quantised matrix", "self", self)
    if name ~= "free" then internal.quantized_shape(self) end -- which checks it
    return body(self, ...)
  end)
end

method("shape", "", function(self) return internal.quantized_shape(self) end)
method("format", "", function(self) return self.format_name end)
method("dim", "", function() return 2 end)
method("device", "", function(self) return self.strips:device() end)
method("nbytes", "", function(self) return self.strips:numel() end)
method("numel", "", function(self) return self:shape():numel() end)
method("dequantize", " dtype?", function(self, dtype) return internal.dequantize(self, dtype) end)
method("clone", "", function(self) return with_strips(self, self.strips:clone()) end)
method("free", "", function(self) self.strips:free() end)
method("keep", "", function(self) return self.strips:keep() and self end)

method("size", " dim", function(self, dim)
  dim = checks.integer(dim, "dim")
  checks.argument(dim ~= 0 and dim >= -2 and dim <= 2, "1, 2, -1 or -2", "dim", dim)
  return self:shape()[dim < 0 and dim + 3 or dim]
end)

method("to", " device", function(self, device)
  if type(device) == "table" and not device.dtype then device = checks.options(device, {"device"}).device end
  if type(device) == "table" or core.dtypes[device] then
    checks.refuse("a quantised matrix has no dtype to change: use dequantize(dtype)")
  end
  checks.argument(type(device) == "string", "a device", "device", device)
  local probe <close> = core.functions.empty({0}, {device = device})
  return on_device(self, probe:device())
end)

method("cpu", "", function(self) return on_device(self, "cpu") end)
method("cuda", " index?", function(self, index)
  return self:to(index == nil and "cuda" or ("cuda:%d"):format(checks.integer(index, "index")))
end)

-- Blocks are whole rows, so no value changes.
method("index_select", " dim index", function(self, dim, index)
  checks.argument(dim == 1 or dim == -2, "1, as only rows can be picked,", "dim", dim)
  checks.tensor(index, "index")
  return core.functions.scope(function()
    local blocks = internal.blocks_of(on_device(self, "cpu")):index_select(1, index:cpu())
    return on_device(internal.from_blocks(blocks, self.format_name), self:device())
  end)
end)

-- ---- Metamethods ----

local ADVICE = "only nn.linear and nn.embedding take one, so use dequantize() first"

---@param name any
---@return function?
function quantized.look_up(_, name)
  if methods[name] or not (math.type(name) or rawget(core.methods.tensor, name)) then return methods[name] end
  error(("a quantised matrix has no %s: %s"):format(math.type(name) and "elements" or ("'%s'"):format(name), ADVICE), 2)
end

---@param self table
---@return string
function quantized.tostring(self)
  if internal.is_freed(self.strips) then return "quantised matrix (freed)" end
  return ("%s %s on %s"):format(self:format(), self:shape(), self:device())
end

return quantized
