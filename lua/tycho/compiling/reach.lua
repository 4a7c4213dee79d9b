-- The Lua values from outside that a function can read or write while it is recorded, as they were before it could.
--
-- The reach grows as the function runs. Each function that is called adds its upvalues, and the keys that its bytecode
-- has. An entry of a table is in reach once its key can have been made, so a field that no code names does not count.
-- What the function makes itself is never in reach, as all values come from copies that were taken first.
local bytecode = require "tycho.compiling.bytecode"
local callees = require "tycho.compiling.callees"
local core = require "tycho.core"
local wrapped = require "tycho.wrapped"

local locate = core.internal.locator()

---@class tycho.TableInReach
---@field table table
---@field name string
---@field metatable table?
---@field length integer
---@field exposure integer
---@field fields table<string, true>
---@field values table the entries that are in reach
---@field others table the rest

---@class tycho.Reach
---@field names table<any, string> each object in reach, as a script would write it
---@field upvalues {f: function, index: integer, name: string, value: any}[]
---@field tables tycho.TableInReach[]
---@field of_table table<table, tycho.TableInReach>
---@field tensors userdata[] those that had not been freed
---@field keys table<string|integer, true>
---@field computes_keys boolean?
---@field concatenates boolean?
---@field takes_lengths boolean?
---@field impurity string? why no recording could stand for the function
---@field package texts table<string, true> strings that the function has had, which matter once it computes keys
---@field package shared table<userdata, true> the ids of the upvalues
---@field package sources table<string, table<integer, true>> where the functions are defined that it can make
---@field package waiting any[] tables and keys that have yet to be looked at
local Reach = {}
Reach.__index = Reach

-- How much of a table is in reach: its `fields`, any key that can be made, all entries, or those of inner tables too.
local FIELDS, KEYS, WHOLE, DEEP = 1, 2, 3, 4
local LONGEST_NAME = 80
local OBJECTS = {table = true, ["function"] = true, userdata = true, thread = true}

---@return tycho.Reach
function Reach.new()
  return setmetatable({
    names = {}, upvalues = {}, tables = {}, of_table = {}, tensors = {}, texts = {}, shared = {}, sources = {},
    keys = {training = true}, waiting = {},
  }, Reach)
end

-- ---- Which entries count ----

-- Whether known strings and numbers can be joined to make it.
local function is_joined(keys, key)
  local ends = {[0] = true}
  for last = 1, #key <= LONGEST_NAME and #key or 0 do
    for first = last, 1, -1 do
      local piece = ends[first - 1] and key:sub(first, last)
      ends[last] = ends[last] or piece and (keys[piece] or piece:find("^%-?%d[%d.e+-]*$"))
    end
  end
  return #key > LONGEST_NAME or ends[#key] and true
end

---@param known tycho.TableInReach
---@param key any
---@return boolean?
function Reach:has(known, key)
  if known.exposure >= WHOLE or known.fields[key] then return true end
  if known.exposure < KEYS then return false end
  return self.keys[key]
    or self.computes_keys and (type(key) ~= "string" or self.concatenates and is_joined(self.keys, key))
end

---Gives all the keys that count, if they can be listed.
---@param known tycho.TableInReach
---@return table<any, true>?
function Reach:keys_of(known)
  return known.exposure == FIELDS and known.fields or known.exposure == KEYS and not self.computes_keys and self.keys
    or nil
end

---@param name string of a table, or "" for the globals
---@param key any
---@return string
function Reach.name_of_entry(name, key)
  local is_word = type(key) == "string" and key:find("^[%a_][%w_]*$")
  if is_word and name == "" then return key end
  local form = is_word and "%s.%s" or type(key) == "string" and "%s[%q]" or OBJECTS[type(key)] and "%s[...]" or "%s[%s]"
  local whole = form:format(name == "" and "_G" or name, key)
  return #whole > LONGEST_NAME and "..." .. whole:sub(-LONGEST_NAME) or whole
end

-- ---- Growing ----

local function add_key(self, key)
  if not self.keys[key] then self.keys[key], self.waiting[#self.waiting + 1] = true, key end
end

local function add_text(self, text)
  if self.computes_keys then add_key(self, text) else self.texts[text] = true end
end

local add_value

local function add_table(self, value)
  local known = {
    table = value, name = self.names[value], metatable = debug.getmetatable(value), length = rawlen(value),
    exposure = 0, fields = {}, values = {}, others = {},
  }
  for key, entry in next, value do known.others[key] = entry end
  self.of_table[value], self.tables[#self.tables + 1] = known, known
  add_value(self, known.metatable, ("getmetatable(%s)"):format(known.name), WHOLE)
  return known
end

local function least_exposure(metatable)
  if not metatable or rawget(metatable, "__lenient_index") ~= nil then return FIELDS end
  -- A layer's own code is Tycho's, whose keys are not read. Any other metamethod is handed the table.
  return callees.is_tychos_lua(rawget(metatable, "__call")) and WHOLE or KEYS
end

local function expose(self, value, exposure, fields)
  local known = self.of_table[value] or add_table(self, value)
  for key in next, fields or {} do known.fields[key] = true end
  exposure = math.max(exposure, least_exposure(known.metatable))
  if exposure <= known.exposure and not fields then return end
  if exposure == DEEP then -- The tables that are in reach already must be looked into.
    for key, entry in next, known.values do known.others[key] = entry end
  end
  known.exposure, self.waiting[#self.waiting + 1] = math.max(exposure, known.exposure), known
end

local function add_userdata(self, value, name)
  local metatable = debug.getmetatable(value)
  if locate(value) then self.tensors[#self.tensors + 1] = value end
  if not tostring(metatable and rawget(metatable, "__name")):find("^tycho%.") then
    add_value(self, metatable, name, WHOLE)
  end
end

function add_value(self, value, name, exposure, fields)
  if type(value) == "string" then add_text(self, value) end
  if not OBJECTS[type(value)] then return end
  local is_new = not self.names[value]
  if is_new then self.names[value] = name end
  if wrapped[value] then
    exposure = type(value) == "function" and KEYS or exposure == DEEP and DEEP -- only Tycho looks into its objects
    if exposure then add_value(self, wrapped[value], name, exposure) end
  elseif type(value) == "table" then
    expose(self, value, exposure, fields)
  elseif type(value) == "userdata" and is_new then
    add_userdata(self, value, name)
  end
end

local function add_entry(self, known, key)
  local value = known.others[key]
  if value == nil or not self:has(known, key) then return end
  known.values[key], known.others[key] = value, nil
  local name = (OBJECTS[type(value)] or OBJECTS[type(key)]) and Reach.name_of_entry(known.name, key)
  local exposure = known.exposure == DEEP and DEEP or key == "__buffers" and WHOLE or KEYS
  if known.exposure >= WHOLE or type(key) ~= "string" then add_value(self, key, name, KEYS) end
  add_value(self, value, name, exposure)
end

-- A list stands in for recursion, as tables may nest without end.
local function settle(self)
  local waiting, tables = self.waiting, self.tables
  while waiting[1] do
    local may_join = false
    while waiting[1] do
      local news = table.remove(waiting)
      if type(news) == "table" then
        for key in next, news.exposure == FIELDS and news.fields or news.others do add_entry(self, news, key) end
      else
        may_join = self.computes_keys and self.concatenates
        for i = 1, may_join and 0 or #tables do add_entry(self, tables[i], news) end
      end
    end
    if may_join then table.move(tables, 1, #tables, 1, waiting) end
  end
end

-- ---- What the trace shows ----

local function add_traits(self, mentions)
  local learns = mentions.computes_keys and not self.computes_keys or mentions.concatenates and not self.concatenates
  self.computes_keys = self.computes_keys or mentions.computes_keys
  self.concatenates = self.concatenates or mentions.concatenates
  self.takes_lengths = self.takes_lengths or mentions.takes_lengths
  if not (learns and self.computes_keys) then return end
  for text in next, self.texts do add_key(self, text) end
  table.move(self.tables, 1, #self.tables, #self.waiting + 1, self.waiting)
end

local function add_upvalue(self, f, index, fields)
  local name, value = debug.getupvalue(f, index)
  local id = debug.upvalueid(f, index)
  -- A function that shares it may have been first, and may have assigned it since.
  local upvalue = self.shared[id] or {f = f, index = index, name = name == "_ENV" and "" or name, value = value}
  if not self.shared[id] then self.shared[id], self.upvalues[#self.upvalues + 1] = upvalue, upvalue end
  add_value(self, upvalue.value, upvalue.name, fields and FIELDS or KEYS, fields or nil)
end

local function add_script(self, f)
  local about = debug.getinfo(f, "Su")
  local lines = self.sources[about.source] or {}
  if not self.names[f] then
    if not lines[about.linedefined] then
      self.impurity = self.impurity or ("it calls the function at %s:%d, whose upvalues cannot be watched"):format(
        about.short_src, about.linedefined)
    end
    return -- It was made by one that has been called, and which answers for it.
  end
  local mentions = bytecode.mentions(f)
  self.sources[about.source] = lines
  for line in next, mentions.lines do lines[line] = true end
  for key in next, mentions.keys do add_key(self, key) end
  add_traits(self, mentions)
  for index = 1, about.nups do add_upvalue(self, f, index, mentions.fields[index]) end
  settle(self)
end

local function on_function(self, f)
  local kind = callees.kind_of(f, self.names[f] ~= nil)
  if kind == "script" then add_script(self, f) end
  if kind == "impure" or f == collectgarbage and self.keys.count then -- Only its count is a reading.
    self.impurity = self.impurity or ("it calls " .. (self.names[f] or "a function whose result can change"))
  end
  return (kind == "passes" or kind == "lists" or kind == "walks") and kind
end

-- Tables from outside may be inside one that the function has made.
local function walk(self, first)
  local list, listed = {first}, {[first] = true}
  for _, value in ipairs(list) do
    if self.names[value] then add_value(self, value, self.names[value], DEEP) end
    for _, entry in next, (self.names[value] or wrapped[value]) and {} or value do
      if type(entry) == "table" and not listed[entry] then list[#list + 1], listed[entry] = entry, true end
    end
  end
end

local function on_argument(self, value, kind)
  local name = self.names[value]
  if type(value) == "thread" then
    self.impurity = self.impurity or name and "it uses the coroutine " .. name
  elseif kind == "walks" then
    walk(self, value)
  elseif kind == "lists" and name then
    add_value(self, value, name, WHOLE)
  end
  settle(self)
end

local function on_text(self, text)
  add_text(self, text)
  settle(self)
end

---Adds a value that the function starts with.
---@param value any
---@param name string
---@param is_metatable boolean?
function Reach:add(value, name, is_metatable)
  add_value(self, value, name, is_metatable and WHOLE or KEYS)
  settle(self)
end

---Grows with all that runs, until the result is closed.
---@return table
function Reach:trace()
  return core.internal.trace_calls{
    setmetatable({}, {__mode = "k"}),
    function(f) return on_function(self, f) end,
    function(value, kind) on_argument(self, value, kind) end,
    function(text) on_text(self, text) end,
  }
end

return Reach
