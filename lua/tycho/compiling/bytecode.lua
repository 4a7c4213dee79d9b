-- What a Lua function, with the functions inside it, can ask of tables. It is read from the format of string.dump,
-- which is one for all of Lua 5.4.
local bytecode = {}

---@class tycho.Mentions
---@field keys table<string|integer, true> its constant strings, and the constant integers that it indexes by
---@field fields table<integer, table<string, true>|false> by upvalue: the keys that index it, or false for other uses
---@field lines table<integer, true> where it and the functions inside it are defined
---@field computes_keys boolean? it indexes by a variable
---@field concatenates boolean?
---@field takes_lengths boolean?

local HEADER_BYTES = 32
local INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 3, 19, 4, 20
local GETUPVAL, GETTABUP, GETTABLE, GETI, SETTABUP, SETTABLE, SETI, LEN, CONCAT = 9, 11, 12, 13, 15, 16, 17, 52, 53
local TRAITS = {
  [GETTABLE] = "computes_keys", [SETTABLE] = "computes_keys", [LEN] = "takes_lengths", [CONCAT] = "concatenates",
}

-- ---- The format ----

local function take(reader, format)
  local value
  value, reader.position = string.unpack(format, reader.dump, reader.position)
  return value
end

local function take_size(reader)
  local size = 0
  repeat
    local byte = take(reader, "B")
    size = size << 7 | byte & 127
  until byte > 127
  return size
end

local function take_string(reader)
  return take(reader, "c" .. math.max(take_size(reader) - 1, 0))
end

-- From 0, as instructions count.
local function take_list(reader, take_one)
  local list = {}
  for i = 0, take_size(reader) - 1 do list[i] = take_one(reader) end
  return list
end

local function take_instruction(reader)
  return take(reader, "I4")
end

-- Only strings matter.
local function take_constant(reader)
  local tag = take(reader, "B")
  if tag == INTEGER or tag == FLOAT then take(reader, tag == INTEGER and "j" or "n") end
  return (tag == SHORT_STRING or tag == LONG_STRING) and take_string(reader)
end

-- Gives its number among the upvalues of the enclosing function, or false for a local of that.
local function take_upvalue(reader)
  local is_local, index = take(reader, "c3"):byte(1, 2)
  return is_local == 0 and index
end

local function take_function(reader)
  take_string(reader) -- the source
  local line = take_size(reader)
  take_size(reader) -- the last line
  take(reader, "c3") -- the parameters and the frame
  local code = take_list(reader, take_instruction)
  local constants = take_list(reader, take_constant)
  local upvalues = take_list(reader, take_upvalue)
  local inner = take_list(reader, take_function)
  take(reader, "c4") -- the empty lists of debug information
  return {line = line, code = code, constants = constants, upvalues = upvalues, inner = inner}
end

-- ---- Its meaning ----

local function add_field(mentions, upvalue, key)
  if not upvalue or mentions.fields[upvalue] == false then return end
  mentions.fields[upvalue] = mentions.fields[upvalue] or {}
  mentions.fields[upvalue][key] = true
end

-- `outermost` gives an upvalue's number, from 1, in the function that was dumped, if it is one of those.
local function add_mentions(mentions, prototype, outermost)
  local constants = prototype.constants
  mentions.lines[prototype.line] = true
  for _, constant in pairs(constants) do
    if constant then mentions.keys[constant] = true end
  end
  for _, instruction in pairs(prototype.code) do
    local opcode, a, b, c = instruction & 127, instruction >> 7 & 255, instruction >> 16 & 255, instruction >> 24
    if TRAITS[opcode] then mentions[TRAITS[opcode]] = true end
    if opcode == GETI or opcode == SETI then mentions.keys[opcode == GETI and c or b] = true end
    if opcode == GETUPVAL and outermost(b) then mentions.fields[outermost(b)] = false end
    if opcode == GETTABUP then add_field(mentions, outermost(b), constants[c]) end
    if opcode == SETTABUP then add_field(mentions, outermost(a), constants[b]) end
  end
  for _, inner in pairs(prototype.inner) do
    add_mentions(mentions, inner, function(index) return inner.upvalues[index] and outermost(inner.upvalues[index]) end)
  end
end

local known = setmetatable({}, {__mode = "k"})

---@param f function written in Lua
---@return tycho.Mentions
function bytecode.mentions(f)
  if not known[f] then
    local mentions = {keys = {}, fields = {}, lines = {}}
    local prototype = take_function{dump = string.dump(f, true), position = HEADER_BYTES + 1}
    add_mentions(mentions, prototype, function(index) return index + 1 end)
    known[f] = mentions
  end
  return known[f]
end

return bytecode
