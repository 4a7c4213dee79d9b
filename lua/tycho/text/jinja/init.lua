-- Jinja, as transformers sets it up for chat templates. It is interpreted, so a template never becomes Lua.
local evaluator = require "tycho.text.jinja.evaluator"
local lexer = require "tycho.text.jinja.lexer"
local limits = require "tycho.text.jinja.limits"
local parser = require "tycho.text.jinja.parser"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"

local jinja = {}

jinja.MOST_BYTES = 256 << 10

-- Calls `work` with a place, and adds the line that it had reached to its errors.
local function with_lines(work)
  local place = {line = 1}
  local succeeded, result = pcall(work, place)
  if succeeded then return result end
  if type(result) ~= "string" then error(result, 0) end
  refuse("the chat template, line %d: %s", place.line, result)
end

---@param source string
---@return table[] body
function jinja.parse(source)
  source = source:gsub("^\u{feff}", "")
  if #source > jinja.MOST_BYTES then refuse("the chat template is over %d KiB", jinja.MOST_BYTES >> 10) end
  local is_valid, position = utf8.len(source)
  if not is_valid then refuse("the chat template is not valid UTF-8 at byte %d", position) end
  limits.start(#source)
  return with_lines(function(place) return parser.parse(lexer.tokens(source, place), place) end)
end

---Gives the text, and the ranges of its bytes that are users' text.
---@param body table[]
---@param variables table<string, any> As inputs.convert gives them.
---@param size integer Their size, which the limits grow with.
---@return string text
---@return integer[] plain
function jinja.render(body, variables, size)
  limits.start(size, #variables.messages)
  local text = with_lines(function(place)
    return strings.sub(evaluator.render(body, variables, place), 1) -- which joins a rope
  end)
  return strings.bytes(text), strings.users_ranges(text)
end

return jinja
