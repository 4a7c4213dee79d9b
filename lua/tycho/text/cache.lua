-- The keys and values of the tokens that a batch of sequences has had.
local layers = require "tycho.text.layers"
local ty = require "tycho"

---For each block, `keys` and `values` of {kv_heads, batch * slots, head_dim}. Slots hold nothing until written.
---@class tycho.text.Cache
---@field batch integer
---@field slots integer
---@field keys tycho.Tensor[]
---@field values tycho.Tensor[]
---@field private starts tycho.Tensor The number of slots before each sequence's own.
local Cache = {}
Cache.__index = Cache

---@param network tycho.text.Network
---@param model table
---@param batch integer
---@param slots integer
---@param smaller? tycho.text.Cache One to replace. It is freed a layer at a time, so that both are never whole.
---@param kept? integer How many of each sequence's slots are copied from that.
---@return tycho.text.Cache
function Cache.new(network, model, batch, slots, smaller, kept)
  local dtype, device = network.placement(model)
  local function start_of(stored) return layers.by_sequence(stored, batch):narrow(3, 1, kept or 0) end
  local function new_part(old)
    local part = ty.empty{network.kv_heads, batch * slots, network.head_dim, dtype = dtype, device = device}:keep()
    if not old then return part end
    start_of(part):copy_(start_of(old))
    old:free()
    return part
  end
  local self = {batch = batch, slots = slots, keys = {}, values = {}}
  for index = 1, #network.blocks(model) do
    self.keys[index] = ty.scope(new_part, smaller and smaller.keys[index])
    self.values[index] = ty.scope(new_part, smaller and smaller.values[index])
  end
  self.starts = ty.range(0, (batch - 1) * slots, slots, {device = device}):view(batch, 1):keep()
  return setmetatable(self, Cache)
end

local function store(stored, rows, heads)
  return stored:index_copy_(2, rows, heads:to(stored:dtype()))
end

---Gives the pass that stores each sequence's latest tokens, and attends to all that it has.
---@param positions tycho.Tensor Of the tokens, as {batch, tokens}. Of several at one position, the last is stored.
---@param lengths tycho.Tensor Of each sequence, with these tokens.
---@return tycho.text.Pass
function Cache:pass(positions, lengths)
  local rows = (self.batch == 1 and positions or positions + self.starts):flatten()
  local function remember(index, k, v) return store(self.keys[index], rows, k), store(self.values[index], rows, v) end
  return {batch = self.batch, positions = positions:flatten(), lengths = lengths, remember = remember}
end

return Cache
