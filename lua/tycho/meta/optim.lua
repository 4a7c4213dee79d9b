---@meta _

---@class tycho.Optim
local optim = {}

---A tensor, or nested tables of them, such as a module.
---@alias tycho.Tree tycho.Tensor|table

---Updates one tree of parameters. Its step count, learning rate and moments are on their device, and in no scope.
---@class tycho.Optimizer
local optimizer = {}

---@class tycho.Sgd
---@field lr? number By default 1e-3.
---@field momentum? number By default 0, which keeps no state.
---@field dampening? number The share of each gradient that the momentum leaves out; by default 0. It needs a momentum.
---@field nesterov? boolean
---@field weight_decay? number Adds that much of each parameter to its gradient; by default 0.

---Makes an optimiser that descends the gradient, with or without momentum.
---@param params tycho.Tree
---@param options? tycho.Sgd
---@return tycho.Optimizer
function optim.sgd(params, options) end

---@class tycho.Adam
---@field lr? number By default 1e-3.
---@field betas? number[] How much of its two moments a step keeps; by default {0.9, 0.999}.
---@field eps? number Added to the root of the second moment; by default 1e-8.
---@field weight_decay? number By default 0 for adam, and 0.01 for adamw.

---Makes an Adam optimiser, whose weight decay is added to the gradient.
---@param params tycho.Tree
---@param options? tycho.Adam
---@return tycho.Optimizer
function optim.adam(params, options) end

---Makes an Adam optimiser whose weight decay shrinks the parameters directly.
---@param params tycho.Tree
---@param options? tycho.Adam
---@return tycho.Optimizer
function optim.adamw(params, options) end

---Gives copies of the gradients, scaled down if the 2-norm of all their elements is above `max_norm`, and that norm.
---It does not wait for a GPU. A tensor that stands at two places counts once.
---@param grads tycho.Tree
---@param max_norm number
---@return tycho.Tree clipped
---@return tycho.Tensor norm
function optim.clip_grad_norm(grads, max_norm) end

---Updates the parameters in place. The gradients have their keys, shapes, dtypes and device.
---@param grads tycho.Tree
function optimizer:step(grads) end

---Sets the learning rate of the steps to come.
---@param lr number|tycho.Tensor
function optimizer:set_lr(lr) end

---Gives copies of `step`, `lr`, the moments and the master copies of half types, by names such as "exp_avg.0.weight".
---@return table<string, tycho.Tensor>
function optimizer:state() end

---Copies in a state, flat or nested, from any device. Its names and shapes must all match.
---@param state table
---@param metadata? table Not used: it lets `ty.load(path)` be the argument.
---@return tycho.Optimizer
function optimizer:load_state_(state, metadata) end
