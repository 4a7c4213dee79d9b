-- The settings of a model, under the names of its config.json. Each is checked as it is read. False means null.
local checks = require "tycho.checks"

---@class tycho.text.Config
---@field values table<string, any>
---@field defaults table<string, any>
local Config = {}
Config.__index = Config

local LARGEST_SIZE = (1 << 31) - 1

---@param values table
---@param defaults? table For the settings that it leaves out.
---@return tycho.text.Config
function Config.new(values, defaults)
  return setmetatable({values = values, defaults = defaults or {}}, Config)
end

---Gives a setting unchecked.
---@param name string
---@return any
function Config:get(name)
  if self.values[name] == nil then return self.defaults[name] end
  return self.values[name]
end

local function check(is_valid, expected, name, value)
  checks.argument(is_valid, expected, name, value or nil)
  return value
end

---@param name string
---@param fallback? integer For a setting that is missing or null.
---@return integer
function Config:size(name, fallback)
  local value = self:get(name) or fallback
  local size = math.type(value) and math.tointeger(value)
  check(size and size >= 1 and size <= LARGEST_SIZE, "a positive integer", name, value)
  return size --[[@as integer]]
end

---@param name string
---@param fallback? number
---@return number
function Config:positive(name, fallback)
  local value = self:get(name) or fallback
  return check(math.type(value) and value > 0 and value < math.huge, "a positive number", name, value)
end

---@param name string
---@return boolean
function Config:flag(name)
  local value = self:get(name) or false
  return check(type(value) == "boolean", "a boolean", name, value)
end

---@param name string
---@return table?
function Config:table(name)
  local value = self:get(name) or nil
  return check(value == nil or type(value) == "table", "a table", name, value)
end

---Gives the entry of `choices` that a setting names.
---@generic T
---@param name string
---@param value any
---@param choices table<string, T>
---@return T
function Config.choose(name, value, choices)
  if choices[value] ~= nil then return choices[value] end
  local known = {}
  for choice in pairs(choices) do known[#known + 1] = choice end
  table.sort(known)
  checks.refuse("%s '%s' is not supported, only %s", name, value, table.concat(known, ", "))
  return nil
end

---Refuses the settings that have another value than the one given here, at which they change nothing.
---@param neutral table<string, any>
function Config:assume(neutral)
  for name, value in pairs(neutral) do
    local given = self.values[name]
    if given ~= nil and given ~= value and (given or value == true) then
      local setting = type(given) == "table" and name or ("%s = %s"):format(name, given)
      checks.refuse("the setting %s is not supported", setting)
    end
  end
end

return Config
