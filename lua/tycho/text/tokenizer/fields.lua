-- Reads the fields of a publisher's files, which may hold anything.
local checks = require "tycho.checks"
local core = require "tycho.core"

local fields = {}

local NOUNS = {
  string = "a string", boolean = "true or false", integer = "an integer", table = "a list or an object",
}

---Gives the object in a JSON file, or nil if the source has no such file.
---@param source tycho.text.Source
---@param file string
---@return table? object
---@return string? path
function fields.read(source, file)
  local path = source:find(file)
  local object = path and core.internal.read_json(path)
  if path and type(object) ~= "table" then checks.refuse("%s holds no JSON object", path) end
  return object, path
end

---Gives nil if the field is absent.
---@param object any
---@param name string
---@param kind "string"|"boolean"|"integer"|"table"
---@return any
function fields.optional(object, name, kind)
  if type(object) ~= "table" then
    checks.refuse("expected an object with '%s', got %s", name, core.internal.describe(object))
  end
  local value = object[name]
  checks.argument(value == nil or (math.type(value) or type(value)) == kind, NOUNS[kind], name, value)
  return value
end

---@param object any
---@param name string
---@param kind "string"|"boolean"|"integer"|"table"
---@param default? any Without one, the field must be there.
---@return any
function fields.get(object, name, kind, default)
  local value = fields.optional(object, name, kind)
  if value == nil then value = default end
  if value == nil then checks.refuse("'%s' is missing", name) end
  return value
end

---@param object any
---@param name string
---@param default? any[]
---@return any[]
function fields.list(object, name, default)
  local list = fields.get(object, name, "table", default)
  if #list == 0 and next(list) then checks.refuse("expected a list for '%s', got an object", name) end
  return list
end

---Gives the entry for a name from a file, or refuses the name.
---@generic T
---@param supported table<string, T>
---@param name string
---@param what string
---@return T
function fields.choose(supported, name, what)
  if supported[name] then return supported[name] end
  local names = {}
  for known in pairs(supported) do names[#names + 1] = known end
  table.sort(names)
  checks.refuse("the %s '%s' is not supported; these are: %s", what, name:sub(1, 60), table.concat(names, ", "))
  return supported[name]
end

---Calls the function that `parts` has for the type of `part`, or for each in a Sequence.
---@param parts table<string, fun(part: table, ...: any)>
---@param part? table
---@param what string
---@param sequence string The field that holds a Sequence's list.
---@param ... any
function fields.each_part(parts, part, what, sequence, ...)
  if part == nil then return end
  local kind = fields.get(part, "type", "string")
  if kind ~= "Sequence" then return fields.choose(parts, kind, what)(part, ...) end
  for _, inner in ipairs(fields.list(part, sequence)) do fields.each_part(parts, inner, what, sequence, ...) end
end

---Gives "always", "first" or "never" for a Metaspace. Older files say it with a boolean.
---@param part table
---@return string
function fields.prepend_scheme(part)
  local scheme = fields.get(part, "add_prefix_space", "boolean", true) and "always" or "never"
  scheme = fields.get(part, "prepend_scheme", "string", scheme)
  return fields.choose({always = "always", first = "first", never = "never"}, scheme, "prepend_scheme")
end

return fields
