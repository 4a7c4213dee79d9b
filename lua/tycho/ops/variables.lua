-- Reads the parameters, options and results of a declaration.
--
--   dim: integer = -1 -- What it is for.     with a default, and a line of documentation
--   bias?: Tensor                            it may be left out, and has no default
--   dims...: Integers                        the remaining arguments, or one list of them
--   mode: 'reflect'|'circular' = 'reflect'   one of these strings, and in C its position from 0
--   q: (number|Tensor)                       any annotation: the body checks it, and in C it is an index of the stack
local types = require "tycho.ops.types"

local variables = {}

---@class tycho.Variable
---@field name string
---@field type_name string
---@field type tycho.Type
---@field choices? string[]
---@field default? number|boolean|string
---@field is_optional boolean
---@field is_variadic boolean
---@field is_unchecked? boolean
---@field about string

local function refuse(format, ...)
  error(format:format(...), 0)
end

local function read_type(variable, text)
  variable.type_name = text
  if text:find("^%b()$") then
    local annotation = text:sub(2, -2):gsub("%f[%w.]%u%w*", "tycho.%0")
    variable.type, variable.is_unchecked = {annotation = annotation, c = "int", read = "$"}, true
  elseif text:find("^'") then
    variable.choices = {}
    for choice in text:gmatch("'(.-)'") do table.insert(variable.choices, choice) end
    local annotation = text:gsub("'", '"')
    local read = ("CHOICE_AT(call, $, %s)"):format(annotation:gsub("|", ", "))
    variable.type = {annotation = annotation, c = "int", read = read}
  else
    variable.type = types[text] or refuse("'%s' has the unknown type '%s'", variable.name, text)
  end
end

local DEFAULTS = {
  boolean = "boolean", integer = "integer", count = "integer", number = "number", magnitude = "number",
  Scalar = "number", Value = "number", Operand = "number", Pair = "integer",
}

local function read_default(variable, text)
  local value = text:match("^'(.*)'$") or tonumber(text) or ({["true"] = true, ["false"] = false})[text]
  local expected = DEFAULTS[variable.type_name]
  local fits = expected and (type(value) == expected or math.type(value) == expected)
  if not (fits or variable.choices and text:find("^'") and variable.type_name:find(text, 1, true)) then
    refuse("'%s' is %s, and cannot have the default %s", variable.name, variable.type_name, text)
  end
  variable.default, variable.is_optional = value, true
end

local function read(text, usual_type)
  local head, about = text:match("^(.-) %-%- (.*)$")
  local without_default, default = (head or text):match("^(.-) = (.*)$")
  local name, marks, typing = (without_default or head or text):match("^([%w_]*)(%??%.*)(.*)$")
  local type_name = typing == "" and usual_type or typing:match("^: (.+)$")
  if name == "" or not type_name or not (marks:find("^%??$") or marks:find("^%??%.%.%.$")) then
    refuse("expected 'name: type', got '%s'", text)
  end
  local variable = {name = name, is_optional = marks:sub(1, 1) == "?", is_variadic = #marks > 1, about = about or ""}
  read_type(variable, type_name)
  if default then read_default(variable, default) end
  return variable
end

---@param given string|string[]|nil One for each entry of a list, or one text with commas between them.
---@param usual_type? string For those that name none.
---@return tycho.Variable[]
function variables.read(given, usual_type)
  local list = {}
  if type(given) == "string" then
    for text in given:gmatch("[^, ][^,]*") do list[#list + 1] = read(text, usual_type) end
  else
    for i, text in ipairs(given or {}) do list[i] = read(text, usual_type) end
  end
  return list
end

return variables
