-- An optimiser's state: `step`, `lr`, and for each parameter its moments, its master copy and any count of its own,
-- under names such as "exp_avg.0.weight".
local batches = require "tycho.optim.batches"
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"
local settings = require "tycho.optim.settings"
local states = require "tycho.trees.states"

local role_of = core.internal.role_of

local saving = {}

local OWN_COUNT = "own_step"

local function name_of(kind, parameter)
  return parameter.keys[1] and kind .. "." .. parameter.name or kind
end
saving.name_of = name_of

local function tensors_of(optimizer, kept)
  local tensors = {step = optimizer.steps, lr = optimizer.rate}
  for parameter, state in pairs(kept) do
    for kind, tensor in pairs(state) do tensors[name_of(kind, parameter)] = tensor end
  end
  return tensors
end

---@param optimizer table
---@param arrangement tycho.Arrangement
---@return table<string, tycho.Tensor>
function saving.state(optimizer, arrangement)
  local state = states.copy(tensors_of(optimizer, arrangement.kept), "optimiser")
  for _, batch in ipairs(arrangement) do
    for _, parameter in ipairs(batch.steps and batch or {}) do
      state[name_of(OWN_COUNT, parameter)] = batch.steps:clone()
    end
  end
  return state
end

-- ---- Loading ----

local function take_count(given, name)
  local count = given[name]
  given[name] = nil
  checks.argument(not count or count:dim() == 0 and not states.is_inexact(count), "a 0-d integer", name, count)
  return count and settings.check_amount(count:item(), name)
end

-- A state may come from parameters of other dtypes, or from format version 1, and so lack master copies or have extra
-- ones. Zeros make a master copy start from its parameter.
local function fit_masters(given, targets)
  local function is_master(name) return (name .. "."):find("^master%.") end
  for name in pairs(given) do
    if is_master(name) and not targets[name] then given[name] = nil end
  end
  for name, master in pairs(targets) do
    if is_master(name) and not given[name] then given[name] = master:zeros_like() end
  end
end

-- A frozen parameter has a state if the saved one has, as it may have been trained before.
local function is_kept(parameter, given)
  local kind = batches.kinds_for(parameter)[1]
  return not role_of(parameter.tensor) or given[name_of(OWN_COUNT, parameter)]
    or kind and given[name_of(kind, parameter)]
end

---Gives the new arrangement.
---@param optimizer table
---@param old tycho.Arrangement
---@param state any
---@return tycho.Arrangement
function saving.load(optimizer, old, state)
  checks.argument(type(state) == "table", "a table", "state", state)
  local given, kept, counts = {}, {}, {}
  for _, place in ipairs(names.places(state, "state")) do given[place.name] = place.tensor end
  for _, name in ipairs{"step", "lr"} do
    if given[name] and given[name]:dim() == 0 then settings.check_amount(given[name]:item(), name) end
  end
  local is_as_before = true
  for _, parameter in ipairs(optimizer.pairing.parameters) do
    if is_kept(parameter, given) then
      kept[parameter] = old.kept[parameter] or batches.new_state(parameter, optimizer.device)
      counts[parameter] = take_count(given, name_of(OWN_COUNT, parameter))
    end
    is_as_before = is_as_before and kept[parameter] == old.kept[parameter] and not counts[parameter]
  end
  local targets = tensors_of(optimizer, kept)
  fit_masters(given, targets)
  states.load(targets, "optimiser", given)
  return is_as_before and not old[1].steps and old or batches.arrange(optimizer, kept, counts)
end

return saving
