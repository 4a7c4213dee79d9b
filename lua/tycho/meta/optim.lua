---@meta _

---@class tycho.Optim
local optim = {}

---A tensor, or nested tables of them, such as a module.
---@alias tycho.Tree tycho.Tensor|table

---Updates one tree of parameters. Its step count, learning rate and moments are on their device, and in no scope.
---@class tycho.Optimizer
local optimizer = {}

---Gives the learning rate of a step. It gets a 0-d float64 tensor that counts from 1.
---@alias tycho.Schedule fun(step: tycho.Tensor|number): tycho.Tensor|number

---@class tycho.OptimizerOptions
---@field lr? number|tycho.Schedule By default 1e-3.
---Gives the settings in which a parameter differs, nil for none, or false to leave it alone. They may include
---`lr_scale`, which multiplies the learning rate.
---@field groups? fun(name: string, tensor: tycho.Tensor): table|boolean|nil
---@field max_grad_norm? number A step reads the gradients as if clip_grad_norm had scaled them, and copies none.

---@class tycho.Sgd: tycho.OptimizerOptions
---@field momentum? number By default 0, which keeps no state.
---@field dampening? number The share of each gradient that the momentum leaves out; by default 0. It needs a momentum.
---@field nesterov? boolean
---@field weight_decay? number Adds that much of each parameter to its gradient; by default 0.

---Makes an optimiser that descends the gradient, with or without momentum.
---@param params tycho.Tree
---@param options? tycho.Sgd
---@return tycho.Optimizer
function optim.sgd(params, options) end

---@class tycho.Adam: tycho.OptimizerOptions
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

---Updates the parameters in place. The gradients have their keys, shapes, dtypes and device, or are float32 for half
---types. Frozen parameters need none.
---@param grads tycho.Tree
---@return tycho.Tensor? norm Of the gradients before clipping, if it has `max_grad_norm`.
function optimizer:step(grads) end

---Sets the learning rate of the steps to come, but for groups that have their own. It refuses if `lr` is a function.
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

---@class tycho.Warmup
---@field lr number The highest rate.
---@field warmup? integer The rate rises in a line over so many steps; by default 0.

---@class tycho.Annealing: tycho.Warmup
---@field steps integer The step at which it has come down to `min_lr`, and stays there.
---@field min_lr? number By default 0.

---@class tycho.ExponentialDecay: tycho.Warmup
---@field gamma number

---@class tycho.StepDecay: tycho.Warmup
---@field step_size integer
---@field gamma? number By default 0.1.

---Makes a schedule that warms up, and then falls along half a cosine.
---@param options tycho.Annealing
---@return tycho.Schedule
function optim.cosine(options) end

---Makes a schedule that warms up, and then falls in a line.
---@param options tycho.Annealing
---@return tycho.Schedule
function optim.linear(options) end

---Makes a schedule that warms up, and then is multiplied by `gamma` after every `step_size` steps.
---@param options tycho.StepDecay
---@return tycho.Schedule
function optim.step(options) end

---Makes a schedule that warms up, and then is multiplied by `gamma` after each step.
---@param options tycho.ExponentialDecay
---@return tycho.Schedule
function optim.exponential(options) end

---Makes a schedule that warms up, and then falls with the square root of the step.
---@param options tycho.Warmup
---@return tycho.Schedule
function optim.inverse_sqrt(options) end

---Makes a schedule that warms up, and then stays.
---@param options tycho.Warmup
---@return tycho.Schedule
function optim.constant(options) end

---Keeps small gradients from vanishing in float16. It never waits for a GPU, so it can be compiled.
---@class tycho.LossScaler
local loss_scaler = {}

---@class tycho.LossScaling
---@field init_scale? number By default 65536.
---@field growth_factor? number By default 2.
---@field growth_interval? integer The scale grows after so many steps without an overflow; by default 2000.
---@field backoff_factor? number Multiplies the scale after an overflow; by default 0.5.

---Makes a loss scaler for an optimiser.
---@param optimizer tycho.Optimizer
---@param options? tycho.LossScaling
---@return tycho.LossScaler
function optim.loss_scaler(optimizer, options) end

---Does as ty.value_and_grad, but the gradients come multiplied by the scale. The value does not.
---@param f fun(parameters: any, ...: any): tycho.Tensor, ...
---@param options? tycho.GradientOptions
---@return fun(parameters: any, ...: any): tycho.Tensor, any, ...
function loss_scaler:value_and_grad(f, options) end

---Has the optimiser take a step with the scale divided out, unless a gradient is not finite. Then it adjusts the scale.
---@param grads tycho.Tree
---@return tycho.Tensor norm Of the gradients without the scale. It is not finite if the step was skipped.
function loss_scaler:step(grads) end

---Gives copies of `scale` and `steps_since_change`.
---@return table<string, tycho.Tensor>
function loss_scaler:state() end

---Copies in a state, from any device.
---@param state table
---@param metadata? table Not used: it lets `ty.load(path)` be the argument.
---@return tycho.LossScaler
function loss_scaler:load_state_(state, metadata) end
