---@meta _

---@class tycho.Optim
local optim = {}

---Minimises a smooth loss of all the data, by L-BFGS.
---@class tycho.Lbfgs
local lbfgs = {}

---@class tycho.LbfgsOptions
---@field lr? number The length that each iteration tries first; by default 1.
---@field max_iter? integer The most iterations in a step; by default 20.
---@field max_eval? integer After so many calls of the function, no iteration starts; by default 1.25 times `max_iter`.
---@field tolerance_grad? number It has converged when no gradient is larger; by default 1e-7.
---@field tolerance_change? number Or when the loss, or each parameter, changes by less; by default 1e-9.
---@field history_size? integer How many iterations it remembers, with two numbers for each element; by default 100.
---@field line_search_fn? "strong_wolfe"|false By default the first. With false, it takes the length `lr`.

---Makes an L-BFGS optimiser.
---@param params tycho.Tree
---@param options? tycho.LbfgsOptions
---@return tycho.Lbfgs
function optim.lbfgs(params, options) end

---@class tycho.LbfgsReport
---The option that ended the step, or "line_search" if no lower loss was found along the gradient.
---@field reason "tolerance_grad"|"tolerance_change"|"max_iter"|"max_eval"|"line_search"
---@field converged boolean Whether it was one of the tolerances.
---@field iterations integer
---@field evaluations integer Calls of the function.
---@field max_gradient number The largest magnitude among the gradients at the end.

---Iterates, and updates the parameters in place. It calls `f(params, ...)` for the loss and its gradients.
---@param f fun(params: any, ...: any): tycho.Tensor|number, tycho.Tree Such as `ty.value_and_grad(loss)`.
---@param ... any
---@return tycho.Tensor loss At the end, as a 0-d tensor on the CPU.
---@return tycho.LbfgsReport report
function lbfgs:step(f, ...) end

---Sets the option `lr` for the steps to come.
---@param lr number|tycho.Tensor
function lbfgs:set_lr(lr) end

---Gives copies of `step`, `lr` and the history, by names such as "s.0.weight".
---@return table<string, tycho.Tensor>
function lbfgs:state() end

---Copies in a state, flat or nested, from any device. Its names and shapes must all match.
---@param state table
---@param metadata? table Not used: it lets `ty.load(path)` be the argument.
---@return tycho.Lbfgs
function lbfgs:load_state_(state, metadata) end
