-- The metadata of a GGUF file as Lua values, for ty.load and ty.save. The engine checks its bytes either way.
local checks = require "tycho.checks"
local core = require "tycho.core"

local pack, unpack = string.pack, string.unpack

local gguf = {}

local UINT8, UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY, UINT64, INT64, FLOAT64 = 0, 4, 5, 6, 7, 8, 9, 10, 11, 12
local LAYOUTS = {[0] = "<I1", "<i1", "<I2", "<i2", "<I4", "<i4", "<f", "<I1", "<s8", nil, "<I8", "<i8", "<d"}
local RANGES = {
  [0] = {0, 0xff}, {-0x80, 0x7f}, {0, 0xffff}, {-0x8000, 0x7fff}, {0, 0xffffffff}, {-0x80000000, 0x7fffffff},
  [INT64] = {math.mininteger, math.maxinteger},
  [UINT64] = {math.mininteger, math.maxinteger}, -- the upper half wraps, as in a tensor
}
local MOST_LEVELS = 16

-- llama.cpp insists on each key's type, which a Lua number does not show. So these remember them: for a table of
-- metadata the type of each key, and for a list that of its entries.
local types_of_keys, type_of_entries = setmetatable({}, {__mode = "k"}), setmetatable({}, {__mode = "k"})

-- ---- Reading ----

local function read_value(bytes, at, kind)
  if kind == BOOL then return bytes:byte(at) ~= 0, at + 1 end
  if kind ~= ARRAY then return unpack(LAYOUTS[kind], bytes, at) end
  local inner, count
  inner, count, at = unpack("<I4I8", bytes, at)
  local list, layout = {}, inner ~= BOOL and LAYOUTS[inner]
  for i = 1, count do
    if layout then list[i], at = unpack(layout, bytes, at) else list[i], at = read_value(bytes, at, inner) end
  end
  type_of_entries[list] = inner
  return list, at
end

---@param bytes string The number of keys, then each with its value.
---@return table<string, any>
function gguf.decode(bytes)
  local metadata, types = {}, {}
  local count, at = unpack("<I8", bytes)
  for _ = 1, count do
    local key, kind
    key, kind, at = unpack("<s8I4", bytes, at)
    types[key] = kind
    metadata[key], at = read_value(bytes, at, kind)
  end
  if (metadata["split.count"] or 0) > 1 then -- The parts have been put together.
    metadata["split.count"], metadata["split.no"], metadata["split.tensors.count"] = nil, nil, nil
  end
  types_of_keys[metadata] = types
  return metadata
end

-- ---- Writing ----

local LUA_TYPES = {
  [FLOAT32] = "number", [FLOAT64] = "number", [BOOL] = "boolean", [STRING] = "string", [ARRAY] = "table",
}

-- A float may be rounded, but must not overflow or vanish.
local function fits(value, kind)
  local range = RANGES[kind]
  if range then return math.type(value) == "integer" and value >= range[1] and value <= range[2] end
  if type(value) ~= LUA_TYPES[kind] then return false end
  if kind ~= FLOAT32 then return true end
  if math.type(value) == "integer" then return value >= -2 ^ 24 and value <= 2 ^ 24 end
  local size = math.abs(value)
  return not (size > core.dtypes.float32.largest and size < math.huge or size > 0 and size < 2 ^ -149)
end

-- The first type that fits is taken. llama.cpp's counts are unsigned, its lists signed, and its floats of 32 bits.
local FOR_VALUES = {UINT32, INT32, INT64, FLOAT32, FLOAT64, BOOL, STRING, ARRAY}
local FOR_ENTRIES = {INT32, UINT32, INT64, FLOAT32, FLOAT64, BOOL, STRING, ARRAY}

local function all_fit(values, kind)
  for i = 1, #values do
    if not fits(values[i], kind) then return false end
  end
  return true
end

local function type_for(key, values, former, choices)
  if former and all_fit(values, former) then return former end
  for _, kind in ipairs(choices) do
    if all_fit(values, kind) then return kind end
  end
  checks.refuse("expected a number, a boolean, a string or a list of one of those for the metadata '%s', got %s",
    key:sub(1, 200), choices == FOR_VALUES and core.internal.describe(values[1]) or "a list of other values")
end

local function check_is_list(key, list, level)
  local count = 0
  for _ in next, list do count = count + 1 end
  if count ~= rawlen(list) then checks.refuse("the metadata '%s' has a table that is no list", key:sub(1, 200)) end
  if level > MOST_LEVELS then
    checks.refuse("the metadata '%s' has lists more than %d deep", key:sub(1, 200), MOST_LEVELS)
  end
end

local function write_value(parts, key, value, kind, level)
  if kind ~= ARRAY then
    parts[#parts + 1] = pack(LAYOUTS[kind], kind == BOOL and (value and 1 or 0) or value)
    return
  end
  check_is_list(key, value, level)
  local former = type_of_entries[value] or key == "tokenizer.ggml.precompiled_charsmap" and UINT8
  local inner = type_for(key, value, former, FOR_ENTRIES)
  parts[#parts + 1] = pack("<I4I8", inner, #value)
  for i = 1, #value do write_value(parts, key, value[i], inner, level + 1) end
end

---The reverse of `decode`, with the keys in order.
---@param metadata table<string, any>
---@return string
function gguf.encode(metadata)
  checks.argument(type(metadata) == "table", "a table of values by name", "metadata", metadata)
  local keys, types = {}, types_of_keys[metadata] or {}
  for key in next, metadata do
    if type(key) ~= "string" then
      checks.refuse("a key of the metadata must be a string, got %s", core.internal.describe(key))
    end
    keys[#keys + 1] = key
  end
  table.sort(keys)
  local parts = {pack("<I8", #keys)}
  for _, key in ipairs(keys) do
    local kind = type_for(key, {metadata[key]}, types[key], FOR_VALUES)
    parts[#parts + 1] = pack("<s8I4", key, kind)
    write_value(parts, key, metadata[key], kind, 1)
  end
  return table.concat(parts)
end

return gguf
