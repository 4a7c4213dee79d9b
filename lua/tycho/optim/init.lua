-- ty.optim: the optimisers and clipping. The engine does the arithmetic; this pairs gradients with parameters.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"
local states = require "tycho.trees.states"
local strict = require "tycho.strict"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"
local trees = require "tycho.trees"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal

local optim = {}

local SGD, ADAM, ADAMW = 0, 1, 2 -- the engine's ty_optimizer_kind

-- ---- Options ----

local function check_amount(value, name)
  checks.argument(math.type(value) and value >= 0 and value < math.huge, "a finite number from 0", name, value)
  return value
end

local function with_defaults(options, defaults)
  if options == nil then options = {} end
  checks.argument(type(options) == "table", "a table", "options", options)
  local chosen, known = {}, {}
  for name, default in pairs(defaults) do
    known[#known + 1], chosen[name] = name, options[name]
    if chosen[name] == nil then chosen[name] = default end
    if math.type(default) then check_amount(chosen[name], name) end
  end
  table.sort(known)
  for name in pairs(options) do
    if defaults[name] == nil then
      checks.refuse("unknown option '%s'; the options are: %s", name, table.concat(known, " "))
    end
  end
  return chosen
end

local function read_betas(betas)
  local is_valid = type(betas) == "table" and #betas == 2
  for i = 1, 2 do is_valid = is_valid and math.type(betas[i]) and betas[i] >= 0 and betas[i] < 1 end
  checks.argument(is_valid, "a list of two numbers from 0 and below 1", "betas", betas)
  return betas[1], betas[2]
end

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

local SETTINGS = set_of[[
  lr learning_rate learningRate weight_decay weightDecay wd betas beta1 beta2 nesterov dampening amsgrad maximize]]
-- A layer may well have these as settings of its own.
local SHARED_SETTINGS = set_of"eps epsilon momentum"

-- Only tensors are read from `params`, so a setting there would be ignored: beside the tensors, in a group as PyTorch
-- has them, or in a table of its own beside a list of tensors. A module or a table of names may be a model's own.
local function refuse_settings(name, holder, is_root, is_in_list)
  if type(holder) ~= "table" or debug.getmetatable(holder) then return end
  local is_group, is_list = rawget(holder, "params") ~= nil, ty.is_tensor(rawget(holder, 1))
  for key, value in next, holder do
    local is_setting = SETTINGS[key] or SHARED_SETTINGS[key] and (is_root or is_group or is_list or is_in_list)
      or is_group and not is_root and type(key) == "string" and type(value) == "number"
    if is_setting and (is_list or is_group or not trees.has_tensor(value)) then
      checks.refuse("'%s' is among the parameters, where it would be ignored: write %s(params, {%s = ...})%s",
        key, name, key, is_root and not is_group and "" or ", with an optimiser for each group")
    end
    local has_tensor = trees.has_tensor(value)
    if math.type(key) or is_list or has_tensor then refuse_settings(name, value, false, is_list and not has_tensor) end
  end
end

-- ---- Pairing ----

local function check_one_device(leaves, root)
  local device = leaves[1].tensor:device()
  for _, leaf in ipairs(leaves) do
    if leaf.tensor:device() ~= device then
      checks.refuse("%s is on %s, but %s is on %s", names.path(root, leaves[1].keys), device,
        names.path(root, leaf.keys), leaf.tensor:device())
    end
  end
  return device
end

-- Gives the leaves that are trained, and the first of them for each tensor.
local function trained_leaves(params)
  local places, distinct, seen = {}, {}, {}
  for _, leaf in ipairs(names.places(params, "params")) do
    if not leaf.is_buffer and states.is_float(leaf.tensor) then
      places[#places + 1] = leaf
      if not seen[leaf.tensor] then distinct[#distinct + 1], seen[leaf.tensor] = leaf, true end
    end
  end
  checks.argument(places[1], "a float tensor, or tables with some,", "params", params)
  return places, distinct
end

-- The structure of the parameters, without the buffers, as a model may replace those.
local function trained_structure(params)
  return structure.flatten(params, function(holder)
    local buffers = tables.buffers_of(debug.getmetatable(holder))
    return function(key, value)
      return buffers and buffers[key] or not (type(value) == "table" or ty.is_tensor(value) and states.is_float(value))
    end
  end)
end

-- The quick test, for every step, which puts the gradients in `tensors`. It gives false at any doubt. The engine then
-- looks at shapes, dtypes and devices.
local function gather(self, tensors, grads)
  local found, positions = structure.is_intact(self.flat) and structure.align(self.flat, grads), self.positions
  if not found then return false end
  for i = 1, #positions do tensors[#positions + i] = found[positions[i]] or false end
  return true
end

-- The slow one, which names the entry.
local function refuse_any_mismatch(self, grads)
  local given, is_trained = names.places(grads, "grads"), {}
  for _, leaf in ipairs(self.places) do
    local parameter, gradient = names.path("params", leaf.keys), names.find(grads, leaf.keys)
    if names.find(self.params, leaf.keys) ~= leaf.tensor then
      checks.refuse("%s has been replaced: move a model before its optimiser is made, and set it with copy_", parameter)
    end
    if internal.is_freed(leaf.tensor) then checks.refuse("%s has been freed", parameter) end
    local expected = states.describe(leaf.tensor)
    local got = ty.is_tensor(gradient) and states.describe(gradient) or internal.describe(gradient)
    if got ~= expected then
      checks.refuse("expected %s for %s, got %s", expected, names.path("grads", leaf.keys), got)
    end
    is_trained[leaf.name] = true
  end
  for _, leaf in ipairs(given) do
    if not is_trained[leaf.name] then checks.refuse("%s has no parameter", names.path("grads", leaf.keys)) end
  end
end

-- ---- Optimisers. `tensors` lists the parameters, places for their gradients, their moments and masters. ----

local methods = {}
local metatable = {__index = methods, __name = "tycho.optimizer"}
optim.methods = methods

function metatable.__newindex(_, key)
  error(("an optimiser has no field '%s' to set: use set_lr for the learning rate"):format(key), 2)
end

function metatable.__tostring(self)
  return ("optimizer: %s of %d tensor%s on %s"):format(self.name, #self.distinct, #self.distinct == 1 and "" or "s",
    self.kept.lr:device())
end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(getmetatable(self) == metatable, "an optimiser", "self", self)
    return body(self, ...)
  end)
end

method("step", "self grads", function(self, grads)
  local tensors = table.move(self.tensors, 1, #self.tensors, 1, internal.new_table(#self.tensors, 0))
  if not gather(self, tensors, grads) then
    refuse_any_mismatch(self, grads)
    for i, leaf in ipairs(self.distinct) do tensors[#self.distinct + i] = names.find(grads, leaf.keys) end
  end
  local succeeded, cause = pcall(internal.optimize, tensors, self.kept.lr, self.kept.step, self.settings)
  if succeeded then return end
  refuse_any_mismatch(self, grads)
  error(cause, 0)
end)

method("set_lr", "self lr", function(self, lr)
  if not ty.is_tensor(lr) then
    self.kept.lr:fill_(check_amount(lr, "lr"))
    return
  end
  checks.argument(lr:dim() == 0, "a number or a 0-d tensor", "lr", lr)
  self.kept.lr:copy_(lr)
end)

method("state", "self", function(self)
  return states.copy(self.kept, "optimiser")
end)

local function is_master(name)
  return (name .. "."):find("^master%.")
end

-- A state may come from parameters of other dtypes, or from format version 1, and so lack master copies or have extra
-- ones. Zeros make a master copy start from its parameter.
local function with_own_masters(self, state)
  local fitted = {}
  for _, leaf in ipairs(names.places(state, "state")) do
    if self.kept[leaf.name] or not is_master(leaf.name) then fitted[leaf.name] = leaf.tensor end
  end
  for name, master in pairs(self.kept) do
    if is_master(name) and not fitted[name] then fitted[name] = master:zeros_like() end
  end
  return fitted
end

method("load_state_", "self state metadata?", function(self, state)
  checks.argument(type(state) == "table", "a table", "state", state)
  for _, name in ipairs{"step", "lr"} do
    local value = rawget(state, name)
    if ty.is_tensor(value) and not internal.is_freed(value) and value:dim() == 0 then
      check_amount(value:item(), name)
    end
  end
  states.load(self.kept, "optimiser", with_own_masters(self, state))
  return self
end)

strict.methods(methods, "optimizer")

local function add_state(self, kind, leaf)
  local zeros = leaf.tensor:zeros_like{dtype = core.dtypes[leaf.tensor:dtype()].math}:keep()
  self.kept[#leaf.keys > 0 and kind .. "." .. leaf.name or kind] = zeros
  self.tensors[#self.tensors + 1] = zeros
end

local function new_optimizer(name, params, settings, moments)
  local places, distinct = trained_leaves(params)
  refuse_settings(name, params, true)
  local device = check_one_device(distinct, "params")
  local self = {name = name, params = params, places = places, distinct = distinct, settings = settings, tensors = {}}
  self.kept = {
    step = ty.tensor(0, {device = device}):keep(),
    lr = ty.tensor(settings.lr, {dtype = "float64", device = device}):keep(),
  }
  settings.lr = nil
  self.flat, self.positions = trained_structure(params), {}
  local positions = structure.positions_of(self.flat)
  for i, leaf in ipairs(distinct) do
    self.tensors[i], self.tensors[#distinct + i], self.positions[i] = leaf.tensor, false, positions[leaf.tensor]
  end
  for _, moment in ipairs(moments) do
    for _, leaf in ipairs(distinct) do add_state(self, moment, leaf) end
  end
  for _, leaf in ipairs(distinct) do
    if core.dtypes[leaf.tensor:dtype()].is_half then add_state(self, "master", leaf) end
  end
  wrapped[self] = {params}
  return setmetatable(self, metatable)
end

function optim.sgd(params, options)
  local settings = with_defaults(options, {lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0, nesterov = false})
  checks.argument(type(settings.nesterov) == "boolean", "a boolean", "nesterov", settings.nesterov)
  if settings.nesterov and (settings.momentum == 0 or settings.dampening ~= 0) then
    checks.refuse("'nesterov' needs a momentum, and no dampening")
  end
  if settings.dampening ~= 0 and settings.momentum == 0 then checks.refuse("'dampening' needs a momentum") end
  settings.kind = SGD
  return new_optimizer("sgd", params, settings, {settings.momentum ~= 0 and "momentum_buffer" or nil})
end

local function adaptive(name, kind, weight_decay)
  return function(params, options)
    local settings = with_defaults(options, {lr = 1e-3, betas = {0.9, 0.999}, eps = 1e-8, weight_decay = weight_decay})
    settings.beta1, settings.beta2 = read_betas(settings.betas)
    settings.kind, settings.betas = kind, nil
    return new_optimizer(name, params, settings, {"exp_avg", "exp_avg_sq"})
  end
end

optim.adam = adaptive("adam", ADAM, 0)
optim.adamw = adaptive("adamw", ADAMW, 1e-2)

-- ---- Clipping ----

function optim.clip_grad_norm(grads, max_norm)
  checks.argument(math.type(max_norm) and max_norm >= 0, "a number from 0", "max_norm", max_norm)
  local leaves, tensors, clipped = names.places(grads, "grads"), {}, {}
  checks.argument(leaves[1], "a tensor, or tables with some,", "grads", grads)
  check_one_device(leaves, "grads")
  for _, leaf in ipairs(leaves) do
    local gradient = leaf.tensor
    if not states.is_float(gradient) then
      checks.refuse("expected floats for %s, got %s", names.path("grads", leaf.keys), gradient:dtype())
    end
    if not clipped[gradient] then tensors[#tensors + 1], clipped[gradient] = gradient, gradient:empty_like() end
  end
  for i = 1, #tensors do tensors[#tensors + 1] = clipped[tensors[i]] end
  local norm = internal.clip_by_norm(tensors, max_norm)
  return trees.replaced(grads, function(gradient) return clipped[gradient] end), norm
end

return optim
