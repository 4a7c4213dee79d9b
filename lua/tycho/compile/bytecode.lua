-- What a Lua function, with the functions inside it, can ask of tables. It is read from the format of string.dump,
-- which is one for all of Lua 5.4.
local bytecode = {}

---The constant keys that index a value, each with those that index its entry. False stands for any other use.
---@alias tycho.Fields table<string|integer, tycho.Fields>|false

---@class tycho.Mentions
---@field keys table<string|integer, true> its constant strings, and the constant integers that it indexes by
---@field methods table<string, true> further strings, which only name methods
---@field fields table<integer, tycho.Fields> by upvalue
---@field lines table<integer, true> where it and the functions inside it are defined
---@field computes_keys boolean? it indexes by a variable
---@field concatenates boolean?
---@field takes_lengths boolean?

local HEADER_BYTES = 32
local INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 3, 19, 4, 20
local LOADK, GETUPVAL, GETTABUP, GETTABLE, GETI, GETFIELD = 3, 9, 11, 12, 13, 14
local SETTABUP, SETTABLE, SETI, SETFIELD, SELF, LEN, CONCAT = 15, 16, 17, 18, 20, 52, 53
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

-- `k` says that operand c is a constant.
local function decode(instruction)
  local k = instruction >> 15 & 1 == 1
  return instruction & 127, instruction >> 7 & 255, instruction >> 16 & 255, instruction >> 24, k
end

local function add_path(fields, path, is_measured)
  for i, key in ipairs(path) do
    if fields[key] == false then return end
    fields[key] = (i < #path or is_measured) and (fields[key] or {}) or false
    fields = fields[key]
  end
end

-- Follows a value while each instruction replaces it by one of its entries. Says whether only its length is then used.
local function extend_path(path, prototype, position, register)
  local opcode, a, b, c = decode(prototype.code[position])
  if a ~= register or b ~= register then return false end
  if opcode ~= GETFIELD and opcode ~= GETI then return opcode == LEN end
  path[#path + 1] = opcode == GETI and c or prototype.constants[c]
  return extend_path(path, prototype, position + 1, register)
end

local function add_fields(mentions, prototype, position, outermost)
  local opcode, a, b, c = decode(prototype.code[position])
  if opcode == SETTABUP then
    add_path(mentions.fields, {outermost(a) or nil, prototype.constants[b]})
  elseif opcode == GETUPVAL or opcode == GETTABUP then
    local path = {outermost(b), opcode == GETTABUP and prototype.constants[c] or nil}
    if path[1] then add_path(mentions.fields, path, extend_path(path, prototype, position + 1, a)) end
  end
end

local function add_keys(mentions, prototype)
  local is_method, is_more = {}, {}
  for _, instruction in pairs(prototype.code) do
    local opcode, _, b, c, k = decode(instruction)
    if opcode == GETI or opcode == SETI then mentions.keys[opcode == GETI and c or b] = true end
    if opcode == SELF and k then is_method[c] = true end
    if opcode == LOADK then is_more[instruction >> 15] = true end
    if opcode == SETTABUP or opcode == SETFIELD then is_more[b] = true end
    if opcode == GETTABUP or opcode == GETFIELD or k and opcode >= SETTABUP and opcode <= SETFIELD then
      is_more[c] = true
    end
  end
  for index, constant in pairs(prototype.constants) do
    local set = is_method[index] and not is_more[index] and mentions.methods or mentions.keys
    if constant then set[constant] = true end
  end
end

-- `outermost` gives an upvalue's number, from 1, in the function that was dumped, if it is one of those.
local function add_mentions(mentions, prototype, outermost)
  mentions.lines[prototype.line] = true
  add_keys(mentions, prototype)
  for position, instruction in pairs(prototype.code) do
    local trait = TRAITS[decode(instruction)]
    if trait then mentions[trait] = true end
    add_fields(mentions, prototype, position, outermost)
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
    local mentions = {keys = {}, methods = {}, fields = {}, lines = {}}
    local prototype = take_function{dump = string.dump(f, true), position = HEADER_BYTES + 1}
    add_mentions(mentions, prototype, function(index) return index + 1 end)
    known[f] = mentions
  end
  return known[f]
end

return bytecode
