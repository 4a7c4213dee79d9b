-- What follows `is`, by name.
local calls = require "tycho.text.jinja.calls"
local operators = require "tycho.text.jinja.operators"
local refuse = require "tycho.checks".refuse
local values = require "tycho.text.jinja.values"

local tests, define = calls.registry()

for name, kinds in pairs{
  undefined = "undefined", none = "none", boolean = "boolean", integer = "integer", float = "float",
  number = "boolean integer float", string = "string markup", mapping = "dict", callable = "function loop undefined",
  sequence = "string markup list tuple range dict undefined",
  iterable = "string markup list tuple range dict undefined view generator loop",
} do
  define(name, "", function(value) return kinds:find(values.kind(value), 1, true) ~= nil end)
end

for symbol, names in pairs{
  ["=="] = "eq equalto", ["!="] = "ne", ["<"] = "lt lessthan", ["<="] = "le", [">"] = "gt greaterthan", [">="] = "ge",
  ["in"] = "",
} do
  define(symbol .. " " .. names, "other", operators[symbol])
end

define("defined", "", function(value) return values.kind(value) ~= "undefined" end)
define("true", "", function(value) return value == true end)
define("false", "", function(value) return value == false end)
define("even", "", function(value) return operators["%"](value, 2) == 0 end)
define("odd", "", function(value) return operators["%"](value, 2) == 1 end)
define("divisibleby", "num", function(value, divisor) return operators["%"](value, divisor) == 0 end)

-- Whether other values are one object is up to Python's implementation.
define("sameas", "other", function(value, other)
  if other ~= values.NONE and type(other) ~= "boolean" then refuse("'sameas' supports only true, false and none") end
  return value == other
end)

return tests
