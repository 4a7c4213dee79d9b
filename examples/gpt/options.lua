-- The command line of train_gpt.lua.
local ty = require "tycho"

local USAGE = [[
usage: lua5.4 train_gpt.lua [options] text-file
  --layers N --heads N --width N   the model's size (4, 4, 128; GPT-2 124M has 12, 12, 768)
  --context N        the bytes that it sees at a time (128)
  --batch N          sequences in a step (16)
  --steps N          (2000)
  --lr RATE          the highest learning rate (0.001)
  --warmup N         the steps over which it rises (a twentieth of them)
  --every N          steps between checkpoints, each with a sample (500)
  --sample N         bytes in a sample (300)
  --prompt TEXT      what the samples go on from (a new line)
  --checkpoint PATH  (gpt.safetensors)
  --resume           goes on from the checkpoint
  --seed N           (1)
  --device cpu|cuda  (a GPU if there is one)
  --dtype NAME       of the products, bfloat16 or float32 (bfloat16 on a GPU)]]

local DEFAULTS = {
  layers = 4, heads = 4, width = 128, context = 128, batch = 16, steps = 2000, lr = 1e-3, warmup = false, every = 500,
  sample = 300, prompt = "\n", checkpoint = "gpt.safetensors", resume = false, seed = 1, device = false, dtype = false,
}

local LEAST = {
  layers = 1, heads = 1, width = 1, context = 1, batch = 1, steps = 1, warmup = 0, every = 1, sample = 0, seed = 0,
}

local function parse(arguments)
  local options, words = setmetatable({}, {__index = DEFAULTS}), {table.unpack(arguments)}
  while words[1] do
    local word = table.remove(words, 1)
    local name = word:match("^%-%-(.+)")
    if name == "help" then
      print(USAGE)
      os.exit()
    end
    assert(DEFAULTS[name] ~= nil or not (name or options.text), ("unexpected argument '%s'\n%s"):format(word, USAGE))
    options[name or "text"] = name == "resume" or not name and word
      or assert(table.remove(words, 1), word .. " needs a value")
  end
  assert(options.text, "name a text file to train on\n" .. USAGE)
  return options
end

return function(arguments)
  local options = parse(arguments)
  for name, least in pairs(LEAST) do
    if options[name] then
      local count = math.tointeger(tonumber(options[name]))
      assert(count and count >= least, ("--%s must be a whole number from %d"):format(name, least))
      options[name] = count
    end
  end
  options.lr, options.warmup = tonumber(options.lr), options.warmup or options.steps // 20
  options.device = ty.empty{0, device = options.device or ty.cuda.is_available() and "cuda" or "cpu"}:device()
  options.dtype = options.dtype or options.device == "cpu" and "float32" or "bfloat16"
  assert(rawget(options, "lr") and options.lr > 0, "--lr must be a number above 0")
  assert(options.warmup < options.steps, "--warmup must be less than --steps")
  assert(options.width % options.heads == 0, "--width must be a multiple of --heads")
  assert(options.dtype == "bfloat16" or options.dtype == "float32", "--dtype must be bfloat16 or float32")
  assert(options.checkpoint:find("%.safetensors$"), "--checkpoint must end in .safetensors")
  options.vocabulary = 256
  return options
end
