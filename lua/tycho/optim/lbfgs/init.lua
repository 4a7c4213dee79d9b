-- ty.optim.lbfgs: its options, methods and state.
local checks = require "tycho.checks"
local core = require "tycho.core"
local Descent = require "tycho.optim.lbfgs.descent"
local History = require "tycho.optim.lbfgs.history"
local names = require "tycho.trees.names"
local Pairing = require "tycho.optim.pairing"
local saving = require "tycho.optim.saving"
local settings = require "tycho.optim.settings"
local states = require "tycho.trees.states"
local strict = require "tycho.strict"
local Vector = require "tycho.optim.lbfgs.vector"

local ty, internal = core.functions, core.internal

local methods = {}
local metatable = {__index = methods, __name = "tycho.lbfgs"}
local lbfgs = {methods = methods}

-- ---- Options ----

local OPTIONS = {"history_size", "line_search_fn", "lr", "max_eval", "max_iter", "tolerance_change", "tolerance_grad"}

local function read_count(value, name, default)
  local count = checks.integer(value, name, default)
  checks.argument(count >= 1, "an integer from 1", name, value)
  return count
end

local function read_rate(lr)
  checks.argument(math.type(lr) and lr > 0 and lr < math.huge, "a finite number above 0", "lr", lr)
  return lr
end

local function read_tolerance(value, name, default)
  return value == nil and default or settings.check_amount(value, name)
end

local function read_settings(options)
  local search, max_iter = options.line_search_fn, read_count(options.max_iter, "max_iter", 20)
  checks.argument(not search or search == "strong_wolfe", "'strong_wolfe' or false", "line_search_fn", search)
  return {
    line_search = search == false and "none" or "strong_wolfe", max_iter = max_iter,
    max_eval = options.max_eval == nil and max_iter * 1.25 // 1 or read_count(options.max_eval, "max_eval"),
    history_size = read_count(options.history_size, "history_size", 100),
    tolerance_grad = read_tolerance(options.tolerance_grad, "tolerance_grad", 1e-7),
    tolerance_change = read_tolerance(options.tolerance_change, "tolerance_change", 1e-9),
  }
end

-- ---- State ----

local function empty_history(self)
  return History.new(self.settings.history_size, self.vector.length, self.vector.placement)
end

-- What was learnt of the curvature among some parameters does not hold among others.
local function follow_freezing(self)
  if self.vector:is_current() then return end
  self.vector = Vector.new(self.pairing)
  self.history = empty_history(self)
end

local function tensors_of(self, history)
  local s, y, products = history:parts()
  local tensors = {
    step = ty.tensor(self.steps), lr = ty.tensor(self.lr, {dtype = "float64"}), pairs = ty.tensor(history.added),
    products = products,
  }
  for i, part in ipairs(self.vector) do
    tensors[saving.name_of("s", part.parameter)] = self.vector:part_of(s, i)
    tensors[saving.name_of("y", part.parameter)] = self.vector:part_of(y, i)
  end
  return tensors
end

local function pairs_in(state)
  for _, place in ipairs(names.places(state, "state")) do
    if place.name == "pairs" then
      checks.argument(place.tensor:dim() == 0 and not states.is_float(place.tensor), "a 0-d integer", "pairs",
        place.tensor)
      return settings.check_amount(place.tensor:item(), "pairs")
    end
  end
  checks.refuse("the state has no 'pairs'")
end

-- ---- Methods ----

function metatable.__newindex(_, key)
  error(("an optimiser has no field '%s' to set: use set_lr for the learning rate"):format(key), 2)
end

function metatable.__tostring(self)
  follow_freezing(self)
  local count = #self.vector
  return ("optimizer: lbfgs of %d tensor%s on %s"):format(count, count == 1 and "" or "s", self.vector.placement.device)
end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(getmetatable(self) == metatable, "an L-BFGS optimiser", "self", self)
    if internal.is_recording() then
      checks.refuse("L-BFGS chooses its work by values, and cannot be compiled: compile the function that it calls")
    end
    follow_freezing(self)
    return body(self, ...)
  end)
end

method("step", "self f arguments?...", function(self, f, ...)
  if not pcall(checks.callable, f, "f") then
    checks.refuse("expected a function that gives the loss and its gradients, such as ty.value_and_grad(loss), got %s",
      internal.describe(f))
  end
  if self.vector.length == 0 then checks.refuse("each parameter is frozen or empty") end
  local arguments = table.pack(...)
  return Descent.run(self, function()
    return internal.call_as_script(f, self.pairing.params, table.unpack(arguments, 1, arguments.n))
  end)
end)

method("set_lr", "self lr", function(self, lr)
  self.lr = read_rate(ty.is_tensor(lr) and lr:dim() == 0 and lr:item() or lr)
end)

method("state", "self", function(self)
  return states.copy(tensors_of(self, self.history), "optimiser")
end)

method("load_state_", "self state metadata?", function(self, state)
  checks.argument(type(state) == "table", "a table", "state", state)
  local history = empty_history(self)
  history.added = pairs_in(state)
  history:make_room(history:count())
  local loaded = tensors_of(self, history)
  states.load(loaded, "optimiser", state)
  self.lr, self.steps, self.history = read_rate(loaded.lr:item()), settings.check_amount(loaded.step:item(), "step"),
    history
  return self
end)

strict.methods(methods, "lbfgs")

function lbfgs.lbfgs(params, options)
  options = checks.options(options, OPTIONS)
  local usual = {}
  local pairing = Pairing.new(params, function() return usual end, usual)
  settings.refuse_among("lbfgs", params, true)
  local self = {
    pairing = pairing, vector = Vector.new(pairing), settings = read_settings(options), steps = 0,
    lr = options.lr == nil and 1.0 or read_rate(options.lr),
  }
  self.history = empty_history(self)
  return setmetatable(self, metatable)
end

return lbfgs
