-- The Lua values from outside that a function can read or write while it is recorded, as they were before it could.
--
-- The reach grows as the function runs. Each function that is called adds its upvalues, and the keys that its bytecode
-- has. An entry of a table is in reach once its key can have been made, so a field that no code names does not count.
-- What the function makes itself is never in reach, as all values come from copies that were taken first.
local bytecode = require "tycho.compile.bytecode"
local callees = require "tycho.compile.callees"
local core = require "tycho.core"
local tables = require "tycho.tables"
local wrapped = require "tycho.wrapped"

local locate, hold, role_of = core.internal.locator(), core.internal.hold, core.internal.role_of

---@class tycho.TableInReach
---@field table table
---@field name string
---@field metatable table?
---@field length integer
---@field exposure integer
---@field fields table<string|integer, true> the keys that are reached by a chain of constants
---@field ignored table<string, true> numbers and the like, under keys that only name methods
---@field values table the entries that are in reach
---@field others table the rest, and those that only such a chain has reached

---@class tycho.Reach
---@field names table<any, string> each object in reach, as a script would write it
---@field upvalues {f: function, index: integer, name: string, value: any}[]
---@field tables tycho.TableInReach[]
---@field of_table table<table, tycho.TableInReach>
---@field tensors userdata[] those that had not been freed
---@field roles table<userdata, tycho.Role> of those that had one
---@field spares table<userdata, tycho.Tensor> second handles on those that the function has freed
---@field keys table<string|integer, true|"method">
---@field computes_keys boolean?
---@field concatenates boolean?
---@field takes_lengths boolean?
---@field impurity string? why no recording could stand for the function
---@field catches boolean? it calls `pcall` or the like
---@field texts table<string, true> the strings that it has had, which become keys once it computes any
---@field package called table<function, tycho.CalleeKind>
---@field package holders table<any, table<tycho.TableInReach, true>> by key, the tables that wait for it
---@field package shared table<userdata, true> the ids of the upvalues
---@field package sources table<string, table<integer, true>> where the functions are defined that it can make
---@field package waiting any[] tables and keys that have yet to be looked at
local Reach = {}
Reach.__index = Reach

-- How much of a table is in reach: its `fields`, any key that can be made, all entries, or those of inner tables too.
local FIELDS, KEYS, WHOLE, DEEP = 1, 2, 3, 4
local LONGEST_NAME = 80
local LONGEST_JOINED = 80 -- a longer key counts without the test, which is quadratic
local OBJECTS = {table = true, ["function"] = true, userdata = true, thread = true}
-- Lua and Tycho read these for a script that does not name them.
local UNNAMED_KEYS = [[
  __index __newindex __call __close __gc __mode __name __metatable __tostring __pairs __len __concat __eq __lt __le
  __add __sub __mul __div __mod __pow __unm __idiv __band __bor __bxor __bnot __shl __shr __buffers __module training]]

---@return tycho.Reach
function Reach.new()
  local self = setmetatable({
    names = {}, upvalues = {}, tables = {}, of_table = {}, tensors = {}, roles = {}, spares = {}, texts = {},
    keys = {}, called = {}, holders = {}, shared = {}, sources = {}, waiting = {},
  }, Reach)
  for key in UNNAMED_KEYS:gmatch("%S+") do self.keys[key] = true end
  return self
end

-- ---- Which entries count ----

-- Whether known strings and numbers can be joined to make it.
local function is_joined(keys, key)
  local ends = {[0] = true}
  for last = 1, #key <= LONGEST_JOINED and #key or 0 do
    for first = last, 1, -1 do
      local piece = ends[first - 1] and key:sub(first, last)
      ends[last] = ends[last] or piece and (keys[piece] or piece:find("^%-?%d[%d.e+-]*$"))
    end
  end
  return #key > LONGEST_JOINED or ends[#key] and true
end

local function can_be_computed(self, key)
  return self.computes_keys and (type(key) ~= "string" or self.concatenates and is_joined(self.keys, key))
end

local function is_exposed(self, known, key)
  return known.exposure >= WHOLE or known.exposure == KEYS and (self.keys[key] or can_be_computed(self, key))
end

---@param known tycho.TableInReach
---@param key any
---@return boolean
function Reach:has(known, key)
  return known.fields[key] or not known.ignored[key] and is_exposed(self, known, key) and true
end

---Gives all the keys that count, if they can be listed.
---@param known tycho.TableInReach
---@return table<any, any>?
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

local function add_key(self, key, use)
  if self.keys[key] == true or self.keys[key] == use then return end
  self.keys[key], self.waiting[#self.waiting + 1] = use, key
end

local function add_text(self, text)
  self.texts[text] = true
  if self.computes_keys then add_key(self, text, true) end
end

local add_value

local function add_table(self, value)
  local known = {
    table = value, name = self.names[value], metatable = debug.getmetatable(value), length = rawlen(value),
    exposure = 0, fields = {}, ignored = {}, values = {}, others = tables.copy(value),
  }
  self.of_table[value], self.tables[#self.tables + 1] = known, known
  add_value(self, known.metatable, ("getmetatable(%s)"):format(known.name), KEYS)
  return known
end

local function least_exposure(metatable)
  if not metatable or rawget(metatable, "__lenient_index") ~= nil then return FIELDS end
  -- Tycho's bytecode is not scanned, so all fields of a layer are watched. Other metamethods may read any known key.
  return callees.part_of_tycho(rawget(metatable, "__call")) and WHOLE or KEYS
end

-- What a table inherits from, which is read as far as the table itself is.
local function parent_of(value)
  local metatable = debug.getmetatable(value)
  local parent = metatable and rawget(metatable, "__index")
  return type(parent) == "table" and parent or nil
end

local function add_field(self, known, key, fields)
  local value = known.others[key]
  known.fields[key], known.ignored[key] = true, nil
  if value == nil then return end
  known.values[key] = value
  add_value(self, value, Reach.name_of_entry(known.name, key), fields and FIELDS or KEYS, fields)
end

local function expose(self, value, exposure, fields)
  local known = self.of_table[value] or add_table(self, value)
  for key, inner in next, fields or {} do add_field(self, known, key, inner) end
  exposure = math.max(exposure, least_exposure(known.metatable))
  if exposure <= known.exposure then return end
  if exposure == DEEP then -- The tables that are in reach already must be looked into.
    for key, entry in next, known.values do known.others[key] = entry end
  end
  known.exposure = exposure
  if exposure > FIELDS then self.waiting[#self.waiting + 1] = known end
  if exposure >= WHOLE then add_value(self, parent_of(value), known.name, exposure) end
end

local function add_userdata(self, value, name)
  local metatable = debug.getmetatable(value)
  if locate(value) then self.tensors[#self.tensors + 1], self.roles[value] = value, role_of(value) end
  if not tables.is_tychos(metatable) then add_value(self, metatable, name, KEYS) end
end

function add_value(self, value, name, exposure, fields)
  if type(value) == "string" then add_text(self, value) end
  if not OBJECTS[type(value)] then return end
  local is_new = not self.names[value]
  if is_new then self.names[value] = name end
  if wrapped[value] then
    exposure = type(value) == "function" and KEYS or exposure == DEEP and DEEP -- only Tycho looks into its objects
    for _, inner in ipairs(exposure and wrapped[value] or {}) do add_value(self, inner, name, exposure) end
  elseif type(value) == "table" then
    expose(self, value, exposure, fields)
  elseif type(value) == "userdata" and is_new then
    add_userdata(self, value, name)
  elseif value == require then
    add_value(self, package.loaded, "package.loaded", KEYS)
  end
end

-- The function cannot have called a number, so `trainer.step` is not read by `optimizer:step()`.
local function is_ignored(self, known, key, value)
  return self.keys[key] == "method" and known.exposure == KEYS and not OBJECTS[type(value)] and not known.fields[key]
    and not (self.computes_keys and self.concatenates and is_joined(self.keys, key))
end

local function add_entry(self, known, key)
  local value = known.others[key]
  if value == nil then return end
  known.ignored[key] = is_ignored(self, known, key, value) or nil
  if known.ignored[key] or not is_exposed(self, known, key) then
    self.holders[key] = self.holders[key] or {}
    self.holders[key][known] = true
    return
  end
  known.values[key], known.others[key] = value, nil
  local name = (OBJECTS[type(value)] or OBJECTS[type(key)]) and Reach.name_of_entry(known.name, key)
  local exposure = known.exposure == DEEP and DEEP or key == "__buffers" and WHOLE or KEYS
  if known.exposure >= WHOLE or type(key) ~= "string" then add_value(self, key, name, KEYS) end
  add_value(self, value, name, exposure)
end

local function look_again(self)
  for _, known in ipairs(self.tables) do
    if known.exposure == KEYS then self.waiting[#self.waiting + 1] = known end
  end
end

-- A list stands in for recursion, as tables may nest without end.
local function settle(self)
  local waiting = self.waiting
  while waiting[1] do
    local may_join = false
    while waiting[1] do
      local news = table.remove(waiting)
      if type(news) == "table" then
        for key in next, tables.copy(news.others) do add_entry(self, news, key) end
      else
        may_join = self.computes_keys and self.concatenates
        for known in next, self.holders[news] or {} do add_entry(self, known, news) end
      end
    end
    if may_join then look_again(self) end
  end
end

-- ---- What the trace shows ----

local function add_traits(self, mentions)
  local learns = mentions.computes_keys and not self.computes_keys or mentions.concatenates and not self.concatenates
  self.computes_keys = self.computes_keys or mentions.computes_keys
  self.concatenates = self.concatenates or mentions.concatenates
  self.takes_lengths = self.takes_lengths or mentions.takes_lengths
  if not (learns and self.computes_keys) then return end
  for text in next, self.texts do add_key(self, text, true) end
  look_again(self)
end

local function add_upvalue(self, f, index, fields)
  local name, value = debug.getupvalue(f, index)
  local id = debug.upvalueid(f, index)
  -- A function that shares it may have been first, and may have assigned it since.
  local upvalue = self.shared[id] or {f = f, index = index, name = name == "_ENV" and "" or name, value = value}
  if not self.shared[id] then self.shared[id], self.upvalues[#self.upvalues + 1] = upvalue, upvalue end
  add_value(self, upvalue.value, upvalue.name, fields and FIELDS or KEYS, fields)
end

local function add_script(self, f)
  local about = debug.getinfo(f, "Su")
  local lines = self.sources[about.source] or {}
  if not self.names[f] then
    if not lines[about.linedefined] then
      self.impurity = self.impurity or ("it calls the function at %s:%d, whose upvalues cannot be watched"):format(
        about.short_src, about.linedefined)
    end
    return -- It was made during the recording, by a function whose bytecode has been scanned.
  end
  local mentions = bytecode.mentions(f)
  self.sources[about.source] = lines
  for line in next, mentions.lines do lines[line] = true end
  for key in next, mentions.keys do add_key(self, key, true) end
  for key in next, mentions.methods do add_key(self, key, "method") end
  add_traits(self, mentions)
  for index = 1, about.nups do add_upvalue(self, f, index, mentions.fields[index]) end
  settle(self)
end

local function on_function(self, f)
  local kind = callees.kind_of(f)
  if kind == "script" then add_script(self, f) else self.called[f] = kind end
  return kind ~= "opaque" and kind ~= "impure" and kind
end

-- Tables from outside may be inside one that the function has made, or be what that inherits from.
local function walk(self, first, exposure)
  local list, listed = {first}, {[first] = true}
  local function visit(value)
    if type(value) == "table" and not listed[value] then list[#list + 1], listed[value] = value, true end
  end
  for _, value in ipairs(list) do
    if self.names[value] then
      add_value(self, value, self.names[value], exposure)
    elseif not wrapped[value] then
      visit(parent_of(value))
      for _, entry in next, exposure == DEEP and value or {} do visit(entry) end
    end
  end
end

local function on_argument(self, value, kind)
  local name = self.names[value]
  if kind == "frees" then
    if name and locate(value) then self.spares[value] = hold(value) end
  elseif type(value) == "thread" then
    self.impurity = self.impurity or name and "it uses the coroutine " .. name
  elseif kind ~= "passes" then
    walk(self, value, kind == "walks" and DEEP or WHOLE)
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
function Reach:add(value, name)
  add_value(self, value, name, KEYS)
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

local CATCHERS = {[pcall] = true, [xpcall] = true, [coroutine.resume] = true}

---Ends the growth. A function in C that is still out of reach is one that Tycho called, or that a harmless one gave,
---such as the iterator of `gmatch`.
function Reach:finish()
  for f, kind in next, self.called do
    local name = self.names[f]
    if kind == "impure" or name and kind == "unknown" or f == collectgarbage and self.keys.count then
      self.impurity = self.impurity or ("it calls " .. (name or "a function with effects, or changing results"))
    end
    self.catches = self.catches or name and CATCHERS[f]
  end
  self.called, self.holders = {}, {}
  for _, known in ipairs(self.tables) do known.others = {} end
end

return Reach
