-- One step of L-BFGS: its iterations, and why they end.
local checks = require "tycho.checks"
local core = require "tycho.core"
local line_search = require "tycho.optim.lbfgs.line_search"

local ty, internal = core.functions, core.internal

---@class tycho.Point: tycho.LinePoint
---@field position tycho.Tensor
---@field gradient tycho.Tensor
---@field max_gradient number

---@class tycho.Descent
---@field optimizer table
---@field evaluate fun(): any, any Calls the script's function.
---@field point tycho.Point The latest that was accepted.
---@field written tycho.Tensor The position that the parameters hold.
---@field loss_dtype tycho.Dtype
---@field iterations integer
---@field evaluations integer
local Descent = {}
Descent.__index = Descent

local IS_CONVERGENCE = {tolerance_grad = true, tolerance_change = true}

-- The largest magnitude in a vector and its product with another, for one wait.
local function measure(vector, other)
  return table.unpack(ty.scope(function() return ty.stack{vector:abs():max(), vector:dot(other)}:totable() end))
end

local function read_loss(loss, grads)
  if not (math.type(loss) or ty.is_tensor(loss) and loss:numel() == 1 and core.dtypes[loss:dtype()].is_float) then
    checks.refuse("the function must return one float first, got %s", internal.describe(loss))
  end
  if grads == nil then checks.refuse("the function must return the gradients too: wrap it in ty.value_and_grad") end
  if math.type(loss) then return loss + 0.0, "float64" end
  return loss:item(), loss:dtype()
end

function Descent:move_to(position)
  if rawequal(position, self.written) then return end
  self.written = position
  self.optimizer.vector:write(position)
end

---@return tycho.Point
function Descent:point_at(position, direction, length)
  self:move_to(position)
  local loss, grads = self.evaluate()
  local point = {position = position, length = length}
  point.loss, self.loss_dtype = read_loss(loss, grads)
  point.gradient = self.optimizer.vector:gradient_in(grads)
  point.max_gradient, point.slope = measure(point.gradient, direction or point.gradient)
  point.is_finite = math.abs(point.loss) < math.huge and point.max_gradient < math.huge
  self.evaluations = self.evaluations + 1
  return point
end

-- With no history, nothing tells the scale. So the first trial moves the parameters by at most `lr` in all.
local function direction_from(history, gradient)
  if history:count() > 0 then return history:direction(gradient) end
  return gradient / -gradient:abs():sum():clamp(1)
end

-- A pair along which the slope has not risen would make the estimate of the Hessian indefinite.
local function remember(history, from, to, direction)
  local rise = to.slope - from.slope
  if rise > core.dtypes[direction:dtype()].epsilon * -from.slope and rise < math.huge then
    history:add(direction * to.length, to.gradient - from.gradient, rise * to.length)
  end
end

-- Gives a reason if there is one to stop.
function Descent:iterate()
  local optimizer, from = self.optimizer, self.point
  local history, tolerance = optimizer.history, optimizer.settings.tolerance_change
  local direction <close> = ty.scope(direction_from, history, from.gradient)
  local reach, slope = measure(direction, from.gradient)
  -- Without a history the direction has no scale, so a slight slope may still lead far down.
  local is_flat = slope <= 0 and -slope < tolerance
  if is_flat and history:count() > 0 then return "tolerance_change" end
  from.length, from.slope = 0, slope

  local function try(length) return self:point_at(from.position:add(direction, {alpha = length}), direction, length) end
  local to = slope < 0 and line_search[optimizer.settings.line_search](try, from, optimizer.lr, tolerance / reach)
  if not to then -- The history may be to blame, so the gradient alone gets a turn.
    if history:count() == 0 then return is_flat and "tolerance_change" or "line_search" end
    history.added = 0
    return nil
  end
  self.point, self.iterations, optimizer.steps = to, self.iterations + 1, optimizer.steps + 1
  ty.scope(remember, history, from, to, direction)
  if to.max_gradient <= optimizer.settings.tolerance_grad then return "tolerance_grad" end
  if to.length * reach <= tolerance or math.abs(to.loss - from.loss) < tolerance then return "tolerance_change" end
end

-- Also after an error, the parameters are left at the last point that was accepted.
function Descent:__close()
  if self.point then self:move_to(self.point.position) end
end

---@param optimizer table
---@param evaluate fun(): any, any
---@return tycho.Tensor loss
---@return tycho.LbfgsReport
function Descent.run(optimizer, evaluate)
  local settings = optimizer.settings
  local self <close> = setmetatable({optimizer = optimizer, evaluate = evaluate, iterations = 0, evaluations = 0,
    written = optimizer.vector:read()}, Descent)
  self.point = self:point_at(self.written, nil, 0)
  if not self.point.is_finite then
    checks.refuse("the loss and its gradients must be finite at the start, got a loss of %s and a gradient of %s",
      self.point.loss, self.point.max_gradient)
  end
  local reason = self.point.max_gradient <= settings.tolerance_grad and "tolerance_grad"
  while not reason do
    reason = self:iterate() or self.iterations >= settings.max_iter and "max_iter"
      or self.iterations > 0 and self.evaluations >= settings.max_eval and "max_eval"
  end
  return ty.tensor(self.point.loss, {dtype = self.loss_dtype}), setmetatable({
    reason = reason, converged = IS_CONVERGENCE[reason] or false, iterations = self.iterations,
    evaluations = self.evaluations, max_gradient = self.point.max_gradient,
  }, core.record_metatable)
end

return Descent
