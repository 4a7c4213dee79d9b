-- Tycho's side of templates.py. Each line is a template and its chats as JSON. For each chat it prints the prompt in
-- hexadecimal and its ranges of users' text, or "!" and the error.
require "tycho"
local core = require "tycho.core"
local template = require "tycho.text.template"

local function hex(text)
  return (text:gsub(".", function(c) return ("%02x"):format(c:byte()) end))
end

for line in io.lines() do
  local job = core.internal.parse_json(line)
  local is_parsed, parsed = pcall(template.new, job.template, job.tokens)
  for _, chat in ipairs(job.chats) do
    local succeeded, text, plain = false, parsed, nil
    if is_parsed then succeeded, text, plain = pcall(parsed.render, parsed, chat.messages, chat.options) end
    print(succeeded and hex(text) .. " " .. table.concat(plain, " ") or "!" .. hex(text))
  end
end
