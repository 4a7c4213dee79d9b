-- A checkpoint's function may compute constants, such as `1 - mask`, which the tape does not see. To compare their
-- elements between two runs would wait for the GPU. So each gets a hash of the calls and the inputs that made it.
local layouts = require "tycho.gradients.layouts"

local layout_of = layouts.of

---@class tycho.Provenance
---@field alias_groups table Of the tape.
---@field first_group integer Memory from this alias group on was made in this run.
---@field made table<integer, {version: integer, hash: integer}> By memory, for what this run has made or written.
---@field made_earlier table<integer, {version: integer, hash: integer}> The same of the first run, which may keep some.
---@field codes table<any, integer> A number for each string and each of Tycho's functions, shared by both runs.
local Provenance = {}
Provenance.__index = Provenance

---@param alias_groups table
---@param first_group integer
---@param earlier? tycho.Provenance
---@return tycho.Provenance
function Provenance.new(alias_groups, first_group, earlier)
  return setmetatable({
    alias_groups = alias_groups, first_group = first_group, made = {}, made_earlier = earlier and earlier.made or {},
    codes = earlier and earlier.codes or {0},
  }, Provenance)
end

local function mixed(hash, number)
  hash = (hash ~ number) * 0x9E3779B97F4A7C15 + 1
  return hash ~ hash >> 32
end

local function code_of(self, value)
  local codes = self.codes
  if not codes[value] then codes[1], codes[value] = codes[1] + 1, codes[1] + 1 end
  return mixed(1, codes[value])
end

local function hash_of_memory(self, memory, version)
  local record = self.made[memory] or self.made_earlier[memory]
  if record and record.version == version then return record.hash end
  return memory < self.first_group and mixed(mixed(2, memory), version) or 0
end

-- `seen` gets the version of each tensor, and the hash of each table, as those may be shared or hold themselves.
local function hash_of(self, value, seen)
  local layout, _, version, _, memory = layout_of(value)
  if layout then
    seen[value] = version
    local hash = mixed(mixed(hash_of_memory(self, memory, version), code_of(self, layout.type)), layout.offset)
    for _, stride in ipairs(layout.strides) do hash = mixed(hash, stride) end
    return hash
  end
  local kind = math.type(value) or type(value)
  if kind == "integer" then return mixed(3, value) end
  if kind == "float" then return mixed(4, (string.unpack("j", string.pack("n", value)))) end
  if kind == "string" or kind == "boolean" then return code_of(self, value) end
  if kind ~= "table" then return 0 end
  if seen[value] then return seen[value] end
  local hash = 5
  seen[value] = hash
  for key, entry in next, value do -- A sum, as the order of the keys may differ.
    hash = hash + mixed(mixed(6, hash_of(self, key, seen)), hash_of(self, entry, seen))
  end
  seen[value] = hash
  return hash
end

---Equal in both runs if the value, and the elements of each tensor in it, are.
---@param value any
---@return integer
function Provenance:hash(value)
  return hash_of(self, value, {})
end

-- The tape's steps are compared one by one, so what they give needs no hash.
local function note(self, tensor, hash)
  local _, group, version, _, memory = layout_of(tensor)
  self.made[memory] = {version = version, hash = self.alias_groups[group] and 0 or hash}
end

local function note_results(self, hash, ...)
  for i, result in next, {...} do
    local _, _, _, _, memory = layout_of(result)
    if memory and memory >= self.first_group and not self.made[memory] then
      note(self, result, mixed(hash, i))
    elseif type(result) == "table" and layout_of(rawget(result, 1)) then
      note_results(self, mixed(hash, i), table.unpack(result))
    end
  end
end

---Comes before a call, and gives the function that is to get its results.
---@param callee lightuserdata
---@param ... any Its arguments.
---@return fun(...)
function Provenance:begin_call(callee, ...)
  local seen = {}
  local hash = mixed(hash_of(self, {...}, seen), code_of(self, callee))
  return function(...)
    for value, version_before in next, seen do
      local _, _, version = layout_of(value)
      if version and version ~= version_before then note(self, value, hash) end
    end
    note_results(self, hash, ...)
  end
end

return Provenance
