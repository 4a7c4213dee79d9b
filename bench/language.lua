-- Tycho's side of the rows that train GPT-2 124M and run BERT-base. language.py has PyTorch's.
local ty = require "tycho"
local GPT = require "examples.gpt.model"

local nn = ty.nn

local language = {}

local LAYERS, HEADS, WIDTH = 12, 12, 768
local SPREAD, NOISE_STEP = 0.02, 1009

local function as_written(f) return f end

-- Both sides take their matrices from `noise`, at places that follow from the names, and start with no biases.
local function initialised(model, noise)
  for name, tensor in pairs(ty.tree.flatten(model)) do
    local start = 0
    for i = 1, #name do start = start + name:byte(i) * i end
    if tensor:dim() > 1 then
      tensor:copy_(noise:narrow(1, start + NOISE_STEP, tensor:numel()):view(tensor:shape()) * SPREAD)
    elseif name:find("bias$") then
      tensor:fill_(0)
    end
  end
  return model
end

-- `prepare` is ty.compile, or nil for the eager step.
function language.gpt_training(vocabulary, prepare)
  return function(tokens, targets, noise)
    local sizes = {vocabulary = vocabulary, context = tokens:size(2), layers = LAYERS, heads = HEADS, width = WIDTH}
    local model = initialised(GPT(sizes, noise:device()), noise)
    local optimizer = ty.optim.adamw(model, {lr = 1e-4, max_grad_norm = 1})
    local loss_and_gradients = ty.value_and_grad(function(m, x, y)
      local _ <close> = ty.autocast "bfloat16"
      return nn.cross_entropy(m(x):flatten(1, 2), y:flatten())
    end)
    local step = (prepare or as_written)(function(x, y)
      local loss, gradients = loss_and_gradients(model, x, y)
      optimizer:step(gradients)
      return loss
    end)
    return function() return ty.scope(step, tokens, targets) end
  end
end

local function EncoderLayer(where)
  return nn.Module({
    query = nn.Linear(WIDTH, WIDTH, where), key = nn.Linear(WIDTH, WIDTH, where),
    value = nn.Linear(WIDTH, WIDTH, where), mix = nn.Linear(WIDTH, WIDTH, where),
    attention_norm = nn.LayerNorm(WIDTH, where),
    up = nn.Linear(WIDTH, 4 * WIDTH, where), down = nn.Linear(4 * WIDTH, WIDTH, where),
    mlp_norm = nn.LayerNorm(WIDTH, where),
  }, function(self, x, mask)
    local function heads(layer) return layer(x):view(x:size(1), x:size(2), HEADS, -1):transpose(2, 3) end
    local mixed = nn.attention(heads(self.query), heads(self.key), heads(self.value), {mask = mask})
    x = self.attention_norm(x + self.mix(mixed:transpose(2, 3):reshape(x:shape())))
    return self.mlp_norm(x + self.down(self.up(x):gelu()))
  end)
end

local function Bert(where)
  local layers = {}
  for i = 1, LAYERS do layers[i] = EncoderLayer(where) end
  return nn.Module({
    tokens = nn.Embedding(30522, WIDTH, where), positions = nn.Embedding(512, WIDTH, where),
    norm = nn.LayerNorm(WIDTH, where), blocks = layers,
  }, function(self, tokens, is_text)
    local x = self.norm(self.tokens(tokens) + self.positions.weight:narrow(1, 1, tokens:size(2)))
    for _, layer in ipairs(self.blocks) do x = layer(x, is_text:view(#tokens, 1, 1, -1)) end
    return x
  end)
end

-- Each text has up to half its length of padding.
function language.bert(prepare)
  return function(tokens, paddings, noise)
    local model = initialised(Bert{device = noise:device(), dtype = "bfloat16"}, noise)
    local length = tokens:size(2)
    local is_text = ty.range(1, length, {device = noise:device()}):le(length + 1 - paddings)
    local encode = (prepare or as_written)(function(x, mask) return model(x, mask) end)
    return function() return ty.scope(encode, tokens, is_text) end
  end
end

return language
