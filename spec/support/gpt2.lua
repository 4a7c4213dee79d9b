-- A tiny GPT-2 with random weights, under the names and in the layouts of the published one.
local ty = require "tycho"

local gpt2 = {config = {n_layer = 2, n_head = 3, layer_norm_epsilon = 1e-5}, POSITIONS = 24}

local WIDTH = 12

function gpt2.tensors(vocabulary_size)
  local generator = ty.generator(1)
  local function draw(rows, columns) return ty.randn{rows, columns, generator = generator} / 2 end
  local tensors = {["wte.weight"] = draw(vocabulary_size, WIDTH), ["wpe.weight"] = draw(gpt2.POSITIONS, WIDTH) * 4}
  local function add(name, weight)
    tensors[name .. ".weight"], tensors[name .. ".bias"] = weight, draw(weight:size(-1)) / 4
  end
  for block = 0, gpt2.config.n_layer - 1 do
    local prefix = ("h.%d."):format(block)
    add(prefix .. "ln_1", draw(WIDTH) + 1)
    add(prefix .. "attn.c_attn", draw(WIDTH, 3 * WIDTH))
    add(prefix .. "attn.c_proj", draw(WIDTH, WIDTH))
    add(prefix .. "ln_2", draw(WIDTH) + 1)
    add(prefix .. "mlp.c_fc", draw(WIDTH, 4 * WIDTH))
    add(prefix .. "mlp.c_proj", draw(4 * WIDTH, WIDTH))
  end
  add("ln_f", draw(WIDTH) + 1)
  return tensors
end

return gpt2
