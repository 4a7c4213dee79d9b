-- Tycho's side of tokenizing.py: tokenizing.lua SOURCE JOBS.json. It prints a line of JSON for each job.
local ty = require "tycho"
local core = require "tycho.core"

local tokenizer = ty.text.tokenizer(arg[1])

local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[\0-\31"\\]', function(byte) return ("\\u%04x"):format(byte:byte()) end) .. '"'
  end
  if type(value) ~= "table" then return tostring(value) end
  local items = {}
  for position, item in ipairs(value) do items[position] = json(item) end
  return "[" .. table.concat(items, ",") .. "]"
end

local jobs = {}

function jobs.encode(text, options) return tokenizer:encode(text, options) end

function jobs.decode(ids, options) return tokenizer:decode(ids, options) end

function jobs.batch(texts, options)
  local ids, mask, type_ids = tokenizer:encode_batch(texts, options)
  return {ids:totable(), mask:totable(), type_ids:totable()}
end

function jobs.time(text, repeats)
  local least = math.huge
  for _ = 1, repeats do
    local started = os.clock()
    tokenizer:encode(text)
    least = math.min(least, os.clock() - started)
  end
  return least
end

for _, job in ipairs(core.internal.read_json(arg[2])) do print(json(jobs[job[1]](job[2], job[3]))) end
