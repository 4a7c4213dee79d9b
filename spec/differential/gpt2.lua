-- Tycho's side of gpt2.py. The first argument names a command, and texts travel in hexadecimal, one to a line.
local ty = require "tycho"

local commands = {}

local function tokenizer_in(path)
  return require("examples.gpt2.tokenizer").new(require("examples.gpt2.folder").vocabulary(path))
end

function commands.fetch()
  print(require("examples.gpt2.folder").published())
end

function commands.encode(path)
  local tokenizer = tokenizer_in(path)
  for line in io.lines() do
    local text = line:gsub("..", function(digits) return string.char(tonumber(digits, 16)) end)
    print(table.concat(tokenizer:encode(text), " "))
  end
end

function commands.decode(path)
  local tokenizer = tokenizer_in(path)
  for line in io.lines() do
    local decode = tokenizer:decoder()
    local text = line:gsub(" ?(%d+)", function(token) return decode(tonumber(token)) end) .. decode()
    print((text:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
  end
end

function commands.logits(path, device, layers, heads, slots, prompt_length, ...)
  local Model = require "examples.gpt2.model"
  local tensors, logits = ty.load(path .. "/model.safetensors", {device = device}), {}
  local config, first = {n_layer = tonumber(layers), n_head = tonumber(heads)}, {{1, tonumber(prompt_length)}}
  for _, dtype in ipairs{...} do
    local model = Model.new(tensors, config, {dtype = dtype})
    local cache = model:new_cache(tonumber(slots))
    local step = ty.compile(function(token, position) return model:forward(token, position, cache) end)
    local rows = {model:forward(tensors.tokens[first], cache.slots[first], cache)}
    for i = prompt_length + 1, #tensors.tokens do
      rows[#rows + 1] = step(tensors.tokens:narrow(1, i, 1):clone(), cache.slots:narrow(1, i, 1):clone())
    end
    logits[dtype] = ty.stack(rows):to("float32")
  end
  ty.save(path .. "/logits.safetensors", logits)
end

commands[arg[1]](table.unpack(arg, 2))
