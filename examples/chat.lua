-- Holds a conversation with a language model in the terminal.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local ty = require "tycho"
local command = require "command"

local USAGE = [[
usage: lua5.4 chat.lua [options] [model]
  model             a folder, a .gguf file or a repository (HuggingFaceTB/SmolLM2-135M-Instruct, fetched once)
  --file NAME       of a GGUF file in that repository
  --system TEXT     what the model is told before the conversation
  --quantize NAME   such as q8_0 or q4_k_m (the weights stay as they are)
  --context N       the most tokens in a conversation (the model's)
  --count N         the most tokens in an answer (1024)
  --temperature T   0 takes the likeliest token each time (0.5)
  --seed N          the same seed gives the same answers (a new one each run)
  --device cpu|cuda (a GPU if there is one)
  --dtype NAME      a float dtype (the model's)]]

local DEFAULTS = {
  file = false, system = false, quantize = false, context = false, count = 1024, temperature = 0.5,
  seed = math.random(0), device = false, dtype = false,
}

local function note(text)
  io.stderr:write("[", text, "]\n")
end

local function answer(model, messages, options)
  local reply <close> = model:chat(messages, {
    max_tokens = options.count, temperature = options.temperature, generator = options.generator,
  })
  for piece in reply do command.write(piece) end
  print()
  if reply.reason == "max_tokens" then note(("cut off after %d tokens"):format(options.count)) end
  return reply.text
end

local function new_conversation(options)
  return {options.system and {role = "system", content = options.system} or nil}
end

-- Gives the conversation to go on with.
local function take_turn(model, messages, line, options)
  messages[#messages + 1] = {role = "user", content = line}
  local succeeded, text = pcall(answer, model, messages, options)
  if succeeded then
    messages[#messages + 1] = {role = "assistant", content = text}
    return messages
  end
  if not text:find("the context is full") then error(text, 0) end
  print()
  note(("the conversation has filled the context of %d tokens, so a new one starts here"):format(model.context))
  return new_conversation(options)
end

command.run("chat", USAGE, DEFAULTS, function(options)
  local source = options.words ~= "" and options.words or "HuggingFaceTB/SmolLM2-135M-Instruct"
  local model = ty.text.load(source, {
    file = options.file or nil, quantize = options.quantize or nil, context = options.context or nil,
    device = options.device, dtype = options.dtype or nil,
  })
  note(("%s on %s; Ctrl-D ends"):format(source, options.device))
  local messages = new_conversation(options)
  command.write("\n> ")
  for line in function() return io.read() end do
    if not utf8.len(line) then
      note("that is not UTF-8")
    elseif line:find("%S") then
      messages = take_turn(model, messages, line:match("^(.-)\r?$"), options)
    end
    command.write("\n> ")
  end
  print()
end)
