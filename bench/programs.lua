-- Tycho's side of the rows that are whole programs. programs.py has the peers'.
local ty = require "tycho"
local Cache = require "tycho.text.cache"
local models = require "tycho.text.model"

local programs = {}

function programs.gelu(values)
  local formula = ty.compile(function(x)
    return 0.5 * x * (1 + (0.7978845608028654 * (x + 0.044715 * x * x * x)):tanh())
  end)
  return function() return formula(values) end
end

local LAYERS, HEADS, WIDTH, VOCABULARY, SLOTS, POSITION, TOKEN = 12, 12, 768, 50257, 256, 128, 1000
local NOISE_STEP = 1009
-- The parts of a block, with their inputs and outputs in widths. A norm has no inputs.
local BLOCK = {
  {"ln_1", 0, 1}, {"attn.c_attn", 1, 3}, {"attn.c_proj", 1, 1},
  {"ln_2", 0, 1}, {"mlp.c_fc", 1, 4}, {"mlp.c_proj", 4, 1},
}

local function random_gpt2(noise)
  local start, tensors = 1 - NOISE_STEP, {}
  local function draw(scale, rows, columns, mean)
    start = start + NOISE_STEP
    return noise:narrow(1, start, rows * columns):view(rows, columns) * scale + (mean or 0)
  end
  local function add(name, inputs, outputs)
    tensors[name .. ".weight"] = inputs > 0 and draw(0.02, inputs, outputs) or draw(0.02, 1, outputs, 1)[1]
    tensors[name .. ".bias"] = draw(0.02, 1, outputs)[1]
  end

  tensors["wte.weight"] = draw(0.02, VOCABULARY, WIDTH)
  tensors["wpe.weight"] = draw(0.02, 1024, WIDTH)
  for layer = 0, LAYERS - 1 do
    for _, part in ipairs(BLOCK) do add(("h.%d.%s"):format(layer, part[1]), part[2] * WIDTH, part[3] * WIDTH) end
  end
  add("ln_f", 0, WIDTH)
  local dtype = noise:is_cuda() and "bfloat16" or "float32"
  local function weight(name) return tensors[name:gsub("^transformer%.", "")] end
  local model = ty.text.build({model_type = "gpt2"}, weight, {dtype = dtype})
  local cache = Cache.new(models.about(model).network, model, 1, SLOTS)
  for layer = 1, LAYERS do
    local cached = draw(1, 2 * HEADS * SLOTS, WIDTH // HEADS):view(2, HEADS, SLOTS, -1)
    cache.keys[layer]:copy_(cached[1])
    cache.values[layer]:copy_(cached[2])
  end
  return model, cache
end

-- `prepare` is ty.compile, or nil for the eager step.
function programs.gpt2(prepare)
  return function(noise)
    local model, cache = random_gpt2(noise)
    local network = models.about(model).network
    local function forward(token, position)
      local pass = cache:pass(position:view(1, 1), position)
      return network.head(model, network.hidden(model, token:view(1, 1), pass)):flatten()
    end
    local decode, where = prepare and prepare(forward) or forward, {device = noise:device()}
    local token, position = ty.tensor({TOKEN}, where), ty.tensor({POSITION}, where)
    return function() return decode(token, position) end
  end
end

return programs
