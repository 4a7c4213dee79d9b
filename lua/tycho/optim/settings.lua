-- An optimiser's options, and the settings that `groups` gives each parameter.
local checks = require "tycho.checks"
local core = require "tycho.core"
local trees = require "tycho.trees"

local ty, internal = core.functions, core.internal

---What parameters share if one launch is to update them.
---@class tycho.Group
---@field lr? number|function Unless it has the optimiser's.
---@field rate? tycho.Tensor Holds that number.
---@field engine table The options of `optimize`.
---@field moments string[] Their names.

local settings = {}

function settings.check_amount(value, name)
  checks.argument(math.type(value) and value >= 0 and value < math.huge, "a finite number from 0", name, value)
  return value
end

-- ---- The kinds of optimiser. Each `read` takes complete settings, and gives the engine's and the moments ----

local SGD, ADAM, ADAMW = 0, 1, 2 -- the engine's ty_optimizer_kind

local function read_sgd(given)
  checks.argument(type(given.nesterov) == "boolean", "a boolean", "nesterov", given.nesterov)
  if given.nesterov and (given.momentum == 0 or given.dampening ~= 0) then
    checks.refuse("'nesterov' needs a momentum, and no dampening")
  end
  if given.dampening ~= 0 and given.momentum == 0 then checks.refuse("'dampening' needs a momentum") end
  return {kind = SGD, momentum = given.momentum, dampening = given.dampening, nesterov = given.nesterov},
    {given.momentum ~= 0 and "momentum_buffer" or nil}
end

local function adaptive(kind, weight_decay)
  local function read(given)
    local betas = given.betas
    local is_valid = type(betas) == "table" and #betas == 2
    for i = 1, 2 do is_valid = is_valid and math.type(betas[i]) and betas[i] >= 0 and betas[i] < 1 end
    checks.argument(is_valid, "a list of two numbers from 0 and below 1", "betas", betas)
    return {kind = kind, beta1 = betas[1], beta2 = betas[2], eps = given.eps}, {"exp_avg", "exp_avg_sq"}
  end
  return {defaults = {betas = {0.9, 0.999}, eps = 1e-8, weight_decay = weight_decay}, read = read}
end

local KINDS = {
  sgd = {defaults = {momentum = 0, dampening = 0, weight_decay = 0, nesterov = false}, read = read_sgd},
  adam = adaptive(ADAM, 0),
  adamw = adaptive(ADAMW, 1e-2),
}

-- ---- Options ----

local function sorted_keys(set, ...)
  local keys = {...}
  for key in pairs(set) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

local function with_defaults(given, defaults)
  local chosen = {lr = given.lr}
  for name, default in pairs(defaults) do
    chosen[name] = given[name]
    if chosen[name] == nil then chosen[name] = default end
    if math.type(default) and name ~= "lr" then settings.check_amount(chosen[name], name) end
  end
  if chosen.lr ~= nil and type(chosen.lr) ~= "function" then settings.check_amount(chosen.lr, "lr") end
  return chosen
end

local function text_of(value)
  return math.type(value) and ("%a"):format(value) or tostring(value)
end

-- Equal settings give the same group.
local function group_of(kind, chosen, known)
  local engine, moments = kind.read(chosen)
  engine.weight_decay, engine.lr_scale = chosen.weight_decay, chosen.lr_scale ~= 1 and chosen.lr_scale or nil
  local key = sorted_keys(engine)
  for i, name in ipairs(key) do key[i] = name .. text_of(engine[name]) end
  local text = table.concat(key, " ") .. " " .. text_of(chosen.lr)
  known[text] = known[text] or {lr = chosen.lr, engine = engine, moments = moments}
  return known[text]
end

---Gives the options that are for the whole optimiser, with `usual`, the group of a parameter that has no settings.
---Then comes a function from a place to its group, or to false.
---@param name string
---@param options any
---@return {lr: number|function, max_grad_norm?: number, usual: tycho.Group}
---@return fun(place: tycho.TreePlace): tycho.Group|false
function settings.read(name, options)
  local kind, known = KINDS[name], {}
  options = checks.options(options, sorted_keys(kind.defaults, "groups", "lr", "max_grad_norm"))
  local shared, groups, most = with_defaults(options, kind.defaults), options.groups, options.max_grad_norm
  if groups ~= nil then checks.callable(groups, "groups") end
  checks.argument(most == nil or math.type(most) and most >= 0, "a number from 0", "max_grad_norm", most)
  local whole = {lr = shared.lr or 1e-3, max_grad_norm = most}
  shared.lr, shared.lr_scale = nil, 1
  whole.usual = group_of(kind, shared, known)

  local function read_group(given)
    checks.argument(type(given) == "table", "a table of settings, nil or false", "groups", given)
    return group_of(kind, with_defaults(checks.options(given, sorted_keys(shared, "lr")), shared), known)
  end
  return whole, function(place)
    local given = groups and internal.call_as_script(groups, place.name, place.tensor)
    if given == nil or given == true then return whole.usual end
    if not given then return false end
    local is_valid, group = pcall(read_group, given)
    if not is_valid then checks.refuse("in the group of '%s': %s", place.name, group) end
    return group
  end
end

-- ---- Settings in the wrong place ----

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
function settings.refuse_among(name, holder, is_root, is_in_list)
  if type(holder) ~= "table" or debug.getmetatable(holder) then return end
  local is_group, is_list = rawget(holder, "params") ~= nil, ty.is_tensor(rawget(holder, 1))
  for key, value in next, holder do
    local is_setting = SETTINGS[key] or SHARED_SETTINGS[key] and (is_root or is_group or is_list or is_in_list)
      or is_group and not is_root and type(key) == "string" and type(value) == "number"
    if is_setting and (is_list or is_group or not trees.has_tensor(value)) then
      checks.refuse("'%s' is among the parameters, where it would be ignored: write %s(params, {%s = ...})%s",
        key, name, key, is_root and not is_group and "" or ", with the option `groups` for each group")
    end
    local has_tensor = trees.has_tensor(value)
    if math.type(key) or is_list or has_tensor then
      settings.refuse_among(name, value, false, is_list and not has_tensor)
    end
  end
end

return settings
