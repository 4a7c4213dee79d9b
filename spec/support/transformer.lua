-- A small transformer, for the specs of ty.checkpoint and for bench/checkpoint.lua.
local ty = require "tycho"

local nn = ty.nn

local transformer = {}

local function block(width, heads, device)
  local place = {device = device}
  return nn.Module({
    first_norm = nn.LayerNorm(width, place), qkv = nn.Linear(width, 3 * width, place),
    mix = nn.Linear(width, width, place),
    second_norm = nn.LayerNorm(width, place), up = nn.Linear(width, 4 * width, place),
    down = nn.Linear(4 * width, width, place), dropout = nn.Dropout(0.1),
  }, function(self, x)
    local qkv = self.qkv(self.first_norm(x)):view(x:size(1), x:size(2), 3, heads, -1):permute(3, 1, 4, 2, 5)
    local attended = nn.attention(qkv[1], qkv[2], qkv[3], {causal = true}):transpose(2, 3):reshape(x:shape())
    x = x + self.dropout(self.mix(attended))
    return x + self.dropout(self.down(self.up(self.second_norm(x)):gelu()))
  end)
end

function transformer.blocks(count, width, heads, device)
  local blocks = {}
  for i = 1, count do blocks[i] = block(width, heads, device) end
  return blocks
end

local function apply(layer, x)
  return layer(x)
end

-- Each block frees its temporaries either way, so that only what the tape saves makes a difference.
function transformer.gradient(is_checkpointed)
  local run = is_checkpointed and ty.checkpoint(apply) or function(layer, x) return ty.scope(apply, layer, x) end
  return ty.grad(function(blocks, x)
    for _, layer in ipairs(blocks) do x = run(layer, x) end
    return (x * x):mean()
  end)
end

-- The most bytes that the device's arena has in use during `f`, and those that it had before.
function transformer.peak_of(device, f)
  collectgarbage()
  collectgarbage()
  local arena = ty.allocator(device)
  local before = arena:stats().in_use
  arena:reset_peak()
  ty.scope(function() f() end)
  return arena:stats().peak_in_use, before
end

return transformer
