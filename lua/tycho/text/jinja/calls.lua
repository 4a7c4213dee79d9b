-- Passes a template's arguments, by position or by name, to the Lua functions behind its filters, tests and methods.
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local calls = {}

---The positional arguments are at 1, 2, 3 and so on.
---@class tycho.jinja.Arguments
---@field named tycho.jinja.Dict

---@alias tycho.jinja.Builtin fun(subject: any, arguments: tycho.jinja.Arguments): any

---Gives the arguments in the order of `parameters`, with nil for those that are left out.
---@param name string
---@param parameters string[]
---@param arguments tycho.jinja.Arguments
---@return any[]
function calls.bind(name, parameters, arguments)
  if #arguments > #parameters then refuse("'%s' takes at most %d arguments, got %d", name, #parameters, #arguments) end
  local bound, named = table.move(arguments, 1, #arguments, 1, {}), arguments.named
  if #named.keys == 0 then return bound end
  local positions = {}
  for i, parameter in ipairs(parameters) do positions[parameter] = i end
  for _, key in ipairs(named.keys) do
    local position = positions[strings.bytes(key)]
    if not position then refuse("the argument '%s' of '%s' is not supported", strings.excerpt(key), name) end
    if bound[position] ~= nil then refuse("'%s' got the argument '%s' twice", name, parameters[position]) end
    bound[position] = values.get(named, key)
  end
  return bound
end

---Gives a table of builtins by name, and a function that adds one under each of some names. Its signature is such as
---"old new count?", and its body gets the subject, then those. With the signature "..." it gets the arguments whole.
---@return table<string, tycho.jinja.Builtin>
---@return fun(names: string, signature: string, body: function)
function calls.registry()
  local builtins = {}
  return builtins, function(names, signature, body)
    local parameters, required = {}, 0
    for parameter, mark in signature:gmatch("([%w_]+)(%??)") do
      parameters[#parameters + 1], required = parameter, required + (mark == "" and 1 or 0)
    end
    for name in names:gmatch("%S+") do
      builtins[name] = signature == "..." and body or function(subject, arguments)
        local bound = calls.bind(name, parameters, arguments)
        for i = 1, required do
          if bound[i] == nil then refuse("'%s' needs the argument '%s'", name, parameters[i]) end
        end
        return body(subject, table.unpack(bound, 1, #parameters))
      end
    end
  end
end

---A builtin with its subject, as a value that a template can call. Without the builtin, a call is refused.
---@param name string
---@param builtin? tycho.jinja.Builtin
---@param subject? any
---@return table
function calls.value(name, builtin, subject)
  return {kind = "function", call = function(arguments)
    return (builtin or refuse("calling '%s' is not supported", name))(subject, arguments)
  end}
end

return calls
