-- The functions that every template can call: Jinja's, and the two that transformers adds.
local calls = require "tycho.text.jinja.calls"
local limits = require "tycho.text.jinja.limits"
local printing = require "tycho.text.jinja.printing"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local builtins, define = calls.registry()

local LONGEST_RANGE = 100000 -- as in Jinja's sandbox

define("range", "start stop? step?", function(_, start, stop, step)
  if stop == nil then start, stop = 0, start end
  start, stop = values.expect(start, "integer", "range"), values.expect(stop, "integer", "range")
  step = step == nil and 1 or values.expect(step, "integer", "range")
  if step == 0 then refuse("the step of a range is zero") end
  local range = {kind = "range"}
  for i = start, stop, step do
    if i == stop then break end
    if #range == LONGEST_RANGE then refuse("a range has more than %d items", LONGEST_RANGE) end
    range[#range + 1] = i
  end
  limits.items(#range)
  return range
end)

local function dict_of(_, arguments)
  if #arguments > 1 then refuse("expected at most 1 positional argument for a dict, got %d", #arguments) end
  local dict = values.dict()
  for _, source in ipairs{#arguments == 0 and values.dict() or values.defined(arguments[1]), arguments.named} do
    for _, pair in ipairs(values.kind(source) == "dict" and values.pairs(source) or values.map(source, values.items)) do
      if #pair ~= 2 then refuse("expected pairs for a dict, got %d values", #pair) end
      values.put(dict, pair[1], pair[2])
    end
  end
  return dict
end

define("dict", "...", dict_of)
define("namespace", "...", function(_, arguments) return {kind = "namespace", attributes = dict_of(_, arguments)} end)

define("raise_exception", "message", function(_, message)
  refuse("%s", strings.excerpt(printing.str(message), 1000))
end)

define("strftime_now", "format", function(_, format)
  local now = os.time()
  return strings.gsub(values.expect(format, "string", "strftime_now"), "%%%-?.?[\x80-\xBF]*", function(field)
    if field:find("^%%[aAbBdDeFHIjmMpSTyY%%]$") then return os.date(field, now) --[[@as string]] end
    if not field:find("^%%%-[dHIjmMS]$") then refuse("'%s' in strftime_now is not supported", field) end
    return ("%d"):format(os.date("%" .. field:sub(3), now))
  end)
end)

---@type table<string, table>
local globals = {}
for name, builtin in pairs(builtins) do globals[name] = calls.value(name, builtin) end
for _, name in ipairs{"cycler", "joiner", "lipsum"} do globals[name] = calls.value(name) end

return globals
