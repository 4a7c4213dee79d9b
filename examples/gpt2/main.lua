-- Continues a prompt with GPT-2.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local ty = require "tycho"

local USAGE = [[
usage: lua5.4 main.lua [options] [--] [prompt]
  --count N         the most tokens to add (50)
  --temperature T   0 takes the likeliest token each time (0.8)
  --seed N          the same seed gives the same text (a new one each run)
  --device cpu|cuda (a GPU if there is one)
  --dtype NAME      a float dtype (bfloat16 on a GPU, and otherwise float32)
  --folder PATH     of config.json, vocab.json, merges.txt and model.safetensors (the published model, fetched once)]]

local function parse(arguments)
  local given = {count = 50, temperature = 0.8, seed = math.random(0), device = false, dtype = false, folder = false}
  local prompts, i = {}, 1
  while arguments[i] and arguments[i] ~= "--" do
    local name = arguments[i]:match("^%-%-(.+)")
    if name == "help" then
      print(USAGE)
      os.exit()
    elseif name then
      assert(given[name] ~= nil, ("unknown option --%s\n%s"):format(name, USAGE))
      given[name], i = assert(arguments[i + 1], ("--%s needs a value"):format(name)), i + 2
    else
      prompts[#prompts + 1], i = arguments[i], i + 1
    end
  end
  table.move(arguments, i + 1, #arguments, #prompts + 1, prompts)
  given.prompt = table.concat(prompts, " ")
  return given
end

local function checked(options)
  options.count, options.seed = math.tointeger(tonumber(options.count)), math.tointeger(tonumber(options.seed))
  options.temperature = tonumber(options.temperature)
  assert(options.count and options.count >= 1, "--count must be a whole number from 1")
  assert(options.seed, "--seed must be a whole number")
  assert(options.temperature and options.temperature >= 0, "--temperature must be a number from 0")
  options.device = ty.empty{0, device = options.device or ty.cuda.is_available() and "cuda" or "cpu"}:device()
  options.dtype = options.dtype or options.device == "cpu" and "float32" or "bfloat16"
  assert(ty.empty{0, dtype = options.dtype}:dtype():find("float"), "--dtype must be a float dtype")
  return options
end

-- The first two tokens wait for the prompt and for compiling.
local function report_speed(times, options)
  if #times <= 2 then return end
  local rate = (#times - 2) / (times[#times] - times[2])
  io.stderr:write(("%d tokens, %.0f a second, in %s on %s\n"):format(#times, rate, options.dtype, options.device))
end

local function main(options)
  for module, package_name in pairs{dkjson = "lua-dkjson", rex_pcre2 = "lua-rex-pcre2"} do
    assert(pcall(require, module), ("the module %s is missing (Debian's %s)"):format(module, package_name))
  end
  local folder, Model, Tokenizer = require "folder", require "model", require "tokenizer"
  local path = options.folder or folder.published()
  local config, tokenizer = folder.config(path), Tokenizer.new(folder.vocabulary(path))
  local prompt = options.prompt == "" and {tokenizer.end_of_text} or tokenizer:encode(options.prompt)
  local placement = {device = options.device, dtype = options.dtype}
  local model = Model.new(ty.load(path .. "/model.safetensors"), config, placement)

  local tokens = model:generate(prompt, options.count, options.temperature, ty.generator(options.seed))
  local decode, times = tokenizer:decoder(), {}
  io.stdout:setvbuf("no")
  io.write(options.prompt)
  for token in tokens do
    if token == tokenizer.end_of_text then break end
    io.write(decode(token))
    times[#times + 1] = ty.clock()
  end
  print(decode())
  report_speed(times, options)
end

local succeeded, message = pcall(function() main(checked(parse(arg))) end)
if not succeeded then
  io.stderr:write("gpt2: ", (message:gsub("^[^\n]-%.lua:%d+: ", "")), "\n")
  os.exit(1)
end
