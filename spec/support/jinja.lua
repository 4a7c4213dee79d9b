-- For the specs of chat templates.
require "tycho"
local expect = require "spec.support.expect"
local template = require "tycho.text.template"

local jinja = {}

local HELLO = {{role = "user", content = "Hello"}}

function jinja.render(text, variables, messages)
  return template.new(text, {bos_token = "<s>"}):render(messages or HELLO, {variables = variables})
end

-- The prompt with each range of users' text in square brackets.
function jinja.marked(prompt, plain)
  for i = #plain - 1, 1, -2 do
    prompt = ("%s[%s]%s"):format(prompt:sub(1, plain[i] - 1), prompt:sub(plain[i], plain[i + 1]),
      prompt:sub(plain[i + 1] + 1))
  end
  return prompt
end

-- Whether the error is one that Tycho meant to raise. Lua's own name a file.
function jinja.is_clean(message)
  return type(message) == "string" and not message:find("%.lua:%d+:") and utf8.len(message) ~= nil
end

function jinja.fails(action, ...)
  local succeeded, message = pcall(action)
  assert(not succeeded, ("expected an error with '%s'"):format(...))
  assert(jinja.is_clean(message), message)
  expect.contains(message, ...)
end

function jinja.refuses(text, ...)
  jinja.fails(function() jinja.render(text) end, ...)
end

return jinja
