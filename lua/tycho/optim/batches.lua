-- What an optimiser keeps for its parameters, and which of them one call of the engine updates.
--
-- A parameter gets its moments when it is first seen unfrozen. If it has missed steps it has a count of its own, as
-- Adam's correction of the moments depends on that. Batches are only ever split. So a script that freezes parts in
-- turn soon has an arrangement that lasts, which its compiled functions can replay.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"
local wrapped = require "tycho.wrapped"

local ty, internal, role_of = core.functions, core.internal, core.internal.role_of

---Parameters of one group that have taken the same steps.
---@class tycho.Batch
---@field [integer] tycho.Parameter
---@field group tycho.Group
---@field steps? tycho.Tensor Unless it is the optimiser's count.
---@field tensors (tycho.Tensor|false)[] The parameters, places for their gradients, their moments and masters.
---@field engine table The options of `optimize`.

---It does not change once it is made.
---@class tycho.Arrangement
---@field [integer] tycho.Batch The last one advances the optimiser's count.
---@field kept table<tycho.Parameter, table<string, tycho.Tensor>> The moments and the master copy of each, by kind.
---@field waiting tycho.Parameter[] Those that have none yet.

local batches = {}

-- It must be real memory even if a compiled function is being recorded.
local function lasting_zeros(shape, dtype, device)
  return internal.call_unrecorded(function() return ty.zeros(shape, {dtype = dtype, device = device}):keep() end)
end

---The kinds of tensor that are kept for it.
---@param parameter tycho.Parameter
---@return string[]
function batches.kinds_for(parameter)
  local kinds = {table.unpack(parameter.group.moments)}
  kinds[#kinds + 1] = core.dtypes[parameter.tensor:dtype()].is_half and "master" or nil
  return kinds
end

---@param parameter tycho.Parameter
---@param device string The optimiser's.
---@return table<string, tycho.Tensor>
function batches.new_state(parameter, device)
  local state, tensor = {}, parameter.tensor
  if tensor:device() ~= device then
    checks.refuse("'%s' is on %s, but the optimiser is on %s", parameter.name, tensor:device(), device)
  end
  for _, kind in ipairs(batches.kinds_for(parameter)) do
    state[kind] = lasting_zeros(tensor:shape(), core.dtypes[tensor:dtype()].math, device)
  end
  return state
end

local function list_tensors(batch, kept)
  local tensors = {}
  for i, parameter in ipairs(batch) do tensors[i], tensors[#batch + i] = parameter.tensor, false end
  for _, moment in ipairs(batch.group.moments) do
    for _, parameter in ipairs(batch) do tensors[#tensors + 1] = kept[parameter][moment] end
  end
  for _, parameter in ipairs(batch) do tensors[#tensors + 1] = kept[parameter].master end
  return tensors
end

local function new_count(from, device)
  local count = lasting_zeros({}, "int64", device)
  return ty.is_tensor(from) and count:copy_(from) or count:fill_(from)
end

---@param optimizer table
---@param kept table<tycho.Parameter, table<string, tycho.Tensor>>
---@param counts table<tycho.Parameter, tycho.Tensor|integer> Where the own counts start.
---@return tycho.Arrangement
function batches.arrange(optimizer, kept, counts)
  local own, shared, found = {kept = kept, waiting = {}}, {}, {}
  for _, parameter in ipairs(optimizer.pairing.parameters) do
    local group, count = parameter.group, counts[parameter]
    local key = ("%p %p %s %s"):format(group, count, math.type(count) and count, role_of(parameter.tensor))
    if kept[parameter] and not found[key] then
      found[key] = {group = group, steps = count and new_count(count, optimizer.device)}
      table.insert(count and own or shared, found[key])
    end
    table.insert(kept[parameter] and found[key] or own.waiting, parameter)
  end
  shared[1] = shared[1] or {group = optimizer.usual}
  local arrangement = table.move(shared, 1, #shared, #own + 1, own)
  for i, batch in ipairs(arrangement) do
    batch.tensors, batch.engine = list_tensors(batch, kept), tables.copy(batch.group.engine)
    batch.engine.leaves_count = not batch.steps and i < #arrangement or nil
    batch.engine.max_grad_norm = optimizer.max_grad_norm or nil
  end
  wrapped[arrangement] = {}
  return arrangement
end

---Whether each batch is frozen as a whole or not at all, and only if it has its own count.
---@param arrangement tycho.Arrangement
---@return boolean
function batches.are_current(arrangement)
  for each = 1, #arrangement do
    local batch = arrangement[each]
    local role = batch.steps and role_of(batch[1].tensor)
    for i = 1, #batch do
      if role_of(batch[i].tensor) ~= role then return false end
    end
  end
  local waiting = arrangement.waiting
  for i = 1, #waiting do
    if not role_of(waiting[i].tensor) then return false end
  end
  return true
end

---The arrangement after some parameters have been frozen or unfrozen.
---@param optimizer table
---@param old tycho.Arrangement
---@return tycho.Arrangement
function batches.rearrange(optimizer, old)
  local kept, counts = tables.copy(old.kept), {}
  for _, batch in ipairs(old) do
    for _, parameter in ipairs(batch) do
      counts[parameter] = batch.steps or role_of(parameter.tensor) and optimizer.steps
    end
  end
  for _, parameter in ipairs(old.waiting) do
    if not role_of(parameter.tensor) then
      kept[parameter], counts[parameter] = batches.new_state(parameter, optimizer.device), 0
    end
  end
  return batches.arrange(optimizer, kept, counts)
end

return batches
