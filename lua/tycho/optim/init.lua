-- The optimisers of ty.optim. The engine does the arithmetic, for one batch of parameters at a time.
local batches = require "tycho.optim.batches"
local checks = require "tycho.checks"
local core = require "tycho.core"
local Pairing = require "tycho.optim.pairing"
local saving = require "tycho.optim.saving"
local settings = require "tycho.optim.settings"
local strict = require "tycho.strict"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal
local role_of, new_table, locate = internal.role_of, internal.new_table, internal.locator()

local optim = {}

-- ---- Learning rates ----

local function rate_by(schedule, self)
  local rate = internal.call_as_script(schedule, self.steps:to("float64") + 1)
  if not ty.is_tensor(rate) then
    return ty.full({}, settings.check_amount(rate, "lr"), {dtype = "float64", device = self.device})
  end
  checks.argument(rate:dim() == 0, "a function that gives a number or a 0-d tensor", "lr", rate)
  rate = rate:to{dtype = "float64", device = self.device}
  -- On a GPU this is a late error, so the step changes nothing. The product has a compiled step wait for the check.
  local is_valid = rate:ge(0) & rate:lt(math.huge)
  return is_valid:where(rate * internal.check_rate(1, is_valid:to("int64")), self.rate)
end

-- Gives the rate of the next step for each schedule.
local function scheduled_rates(self)
  local rates = {}
  for _, schedule in ipairs(self.schedules) do rates[schedule] = rate_by(schedule, self) end
  return rates
end

-- ---- A step ----

-- A compiled function is guarded by the table `watched`, so it is recorded again for a new arrangement.
local function current_arrangement(self)
  local watched = self.watched
  if not batches.are_current(watched.arrangement) then
    watched.arrangement = batches.rearrange(self, watched.arrangement)
  end
  return watched.arrangement
end

-- Gives the engine's list for each batch that is not frozen. The engine checks a list before it writes, so the
-- gradients need a look here only if they go to it in several calls. Then they are added to `all` too.
local function lists_for(self, arrangement, grads, all)
  local found, lists = self.pairing:gradients_in(grads), new_table(#arrangement, 0)
  for each = 1, #arrangement do
    local batch = arrangement[each]
    if not (batch.steps and role_of(batch[1].tensor)) then
      local tensors = table.move(batch.tensors, 1, #batch.tensors, 1, new_table(#batch.tensors, 0))
      for i = 1, #batch do
        local gradient = found[batch[i].position] or false
        if all and not Pairing.fits(tensors[i], gradient) then self.pairing:refuse_any_mismatch(grads) end
        tensors[#batch + i] = gradient
        if all then all[#all + 1] = gradient end
      end
      lists[each] = tensors
    end
  end
  return lists
end

-- One call of the engine does this for its own list. With several, it has to be done for all of them first.
local function keep_apart(arrangement, lists)
  local parameters, is_written = {}, {}
  for each, tensors in next, lists do
    for i = 1, #arrangement[each] do
      parameters[#parameters + 1], is_written[select(4, locate(tensors[i]))] = tensors[i], true
    end
  end
  if parameters[1] then internal.check_writable(parameters) end
  for each, tensors in next, lists do
    local count = #arrangement[each]
    for i = count + 1, 2 * count do
      if is_written[select(4, locate(tensors[i]))] then tensors[i] = tensors[i]:clone() end
    end
  end
end

local NO_RATES = {}

---Gives the sum of the squares of the gradients, if it needed that.
---@param self table
---@param grads any
---@param loss_scale? tycho.Tensor
---@return tycho.Tensor?
function optim.take_step(self, grads, loss_scale)
  local arrangement, needs_norm = current_arrangement(self), loss_scale or self.max_grad_norm or nil
  local all = (needs_norm or arrangement[2]) and {}
  local lists = lists_for(self, arrangement, grads, all)
  if arrangement[2] then keep_apart(arrangement, lists) end
  local rates = self.schedules[1] and scheduled_rates(self) or NO_RATES
  local squares = needs_norm and (all[1] and internal.sum_of_squares(all) or self.rate:zeros_like())
  for each = 1, #arrangement do
    local batch = arrangement[each]
    local rate = batch.group.rate or rates[batch.group.lr or self.schedule] or self.rate
    if lists[each] then
      local succeeded, cause = pcall(internal.optimize, lists[each], rate, batch.steps or self.steps, squares,
        loss_scale, batch.engine)
      if not succeeded then
        self.pairing:refuse_any_mismatch(grads)
        error(cause, 0)
      end
    end
  end
  if self.schedule then self.rate:copy_(rates[self.schedule]) end
  return squares
end

-- ---- Methods ----

local methods = {}
local metatable = {__index = methods, __name = "tycho.optimizer"}
optim.methods = methods

function metatable.__newindex(_, key)
  error(("an optimiser has no field '%s' to set: use set_lr for the learning rate"):format(key), 2)
end

function metatable.__tostring(self)
  local count = 0
  for _, parameter in ipairs(self.pairing.parameters) do count = count + (role_of(parameter.tensor) and 0 or 1) end
  return ("optimizer: %s of %d tensor%s on %s"):format(self.name, count, count == 1 and "" or "s", self.device)
end

function optim.is_optimizer(value)
  return getmetatable(value) == metatable
end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(getmetatable(self) == metatable, "an optimiser", "self", self)
    return body(self, ...)
  end)
end

method("step", "self grads", function(self, grads)
  local squares = optim.take_step(self, grads)
  if squares then return squares:sqrt() end
end)

method("set_lr", "self lr", function(self, lr)
  if self.schedule then checks.refuse("the optimiser's rate follows the function that it was given for 'lr'") end
  if not ty.is_tensor(lr) then
    self.rate:fill_(settings.check_amount(lr, "lr"))
    return
  end
  checks.argument(lr:dim() == 0, "a number or a 0-d tensor", "lr", lr)
  self.rate:copy_(lr)
end)

method("state", "self", function(self)
  return saving.state(self, current_arrangement(self))
end)

method("load_state_", "self state metadata?", function(self, state)
  self.watched.arrangement = saving.load(self, self.watched.arrangement, state)
  return self
end)

strict.methods(methods, "optimizer")

-- ---- Making one ----

local function lasting(value, dtype, device)
  return ty.tensor(value, {dtype = dtype, device = device}):keep()
end

local function add_rates(self, lr)
  local is_listed = {}
  local function rate_for(given)
    if type(given) ~= "function" then return given and lasting(given, "float64", self.device) end
    if not is_listed[given] then self.schedules[#self.schedules + 1], is_listed[given] = given, true end
  end
  self.schedules, self.schedule = {}, type(lr) == "function" and lr
  self.rate = rate_for(lr) or rate_for(0)
  for _, parameter in ipairs(self.pairing.parameters) do
    parameter.group.rate = parameter.group.rate or rate_for(parameter.group.lr)
  end
end

local function new_optimizer(name, params, options)
  local whole, group_of = settings.read(name, options)
  local pairing, trained, kept = Pairing.new(params, group_of, whole.usual), {}, {}
  settings.refuse_among(name, params, true)
  for _, parameter in ipairs(pairing.parameters) do
    if not parameter.is_frozen then trained[#trained + 1] = parameter end
  end
  local device = Pairing.check_one_device(trained[1] and trained or pairing.parameters, "params")
  local self = {
    name = name, pairing = pairing, device = device, usual = whole.usual, steps = lasting(0, "int64", device),
    max_grad_norm = whole.max_grad_norm or false,
  }
  add_rates(self, whole.lr)
  for _, parameter in ipairs(trained) do kept[parameter] = batches.new_state(parameter, device) end
  self.watched = {arrangement = batches.arrange(self, kept, {})}
  wrapped[self] = {params, self.watched, table.unpack(self.schedules)}
  return setmetatable(self, metatable)
end

for _, name in ipairs{"sgd", "adam", "adamw"} do
  optim[name] = function(params, options) return new_optimizer(name, params, options) end
end

return optim
