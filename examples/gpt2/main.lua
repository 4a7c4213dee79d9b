-- Continues a prompt with GPT-2.
package.path = arg[0]:gsub("[^/]*$", "../?.lua;", 1) .. package.path
local ty = require "tycho"
local command = require "command"

local USAGE = [[
usage: lua5.4 main.lua [options] [--] [prompt]
  --count N         the most tokens to add (50)
  --temperature T   0 takes the likeliest token each time (0.8)
  --seed N          the same seed gives the same text (a new one each run)
  --device cpu|cuda (a GPU if there is one)
  --dtype NAME      a float dtype (bfloat16 on a GPU, and otherwise float32)
  --folder PATH     of config.json, vocab.json, merges.txt and model.safetensors (the published model, fetched once)]]

local DEFAULTS = {count = 50, temperature = 0.8, seed = math.random(0), device = false, dtype = false, folder = false}

command.run("gpt2", USAGE, DEFAULTS, function(options)
  local dtype = options.dtype or options.device == "cpu" and "float32" or "bfloat16"
  local source = options.folder and options.folder .. "/" or "openai-community/gpt2"
  local model = ty.text.load(source, {device = options.device, dtype = dtype})
  local end_of_text = model.tokenizer:token_to_id("<|endoftext|>")
  local prompt = options.words == "" and {end_of_text} or model.tokenizer:encode(options.words)
  local excess = "the prompt's %d tokens and %d more do not fit the model's %d positions"
  assert(options.count <= model.context - #prompt, excess:format(#prompt, options.count, model.context))

  local reply = model:generate(prompt, {
    max_tokens = options.count, temperature = options.temperature, generator = options.generator,
    stop_ids = end_of_text,
  })
  command.write(options.words)
  -- The first two tokens wait for the prompt and for compiling.
  local start, uncounted
  for piece in reply do
    command.write(piece)
    if not start and #reply.ids >= 2 then start, uncounted = ty.clock(), #reply.ids end
  end
  print()
  if not start or #reply.ids == uncounted then return end
  local rate = (#reply.ids - uncounted) / (ty.clock() - start)
  io.stderr:write(("%d tokens, %.0f a second, in %s on %s\n"):format(#reply.ids, rate, dtype, options.device))
end)
