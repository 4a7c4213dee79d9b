---@meta _

---@class tycho.Nn
local nn = {}

---A table of tensors and other modules, which is called to apply it. It starts in training mode.
---@class tycho.Module
---@field training boolean Whether it is in training mode.
---@field [string|integer] any
---@overload fun(x: tycho.Tensor, ...): tycho.Tensor
local module = {}

---Makes a module of your own from tensors, modules and tables of them. Calling it calls `forward(self, ...)`.
---@param parts table
---@param forward function It must reach the parts through `self`, or they get no gradient.
---@return tycho.Module
function nn.Module(parts, forward) end

---Gives a handle on the same memory that is a buffer: it is moved and saved, but gets no gradient and no update.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function nn.Buffer(tensor) end

---Makes a list that applies each layer to the result of the one before. A function, such as ty.relu, is a layer too.
---@param layers (tycho.Module|function)[]
---@return tycho.Module
function nn.Sequential(layers) end

---@class tycho.Parameters
---@field device? tycho.Device
---@field dtype? tycho.Dtype By default float32.

---@class tycho.RandomParameters: tycho.Parameters
---@field generator? tycho.Generator

---@class tycho.LinearLayer: tycho.RandomParameters
---@field bias? boolean False leaves the bias out.

---Makes a layer for nn.linear, whose `weight` and `bias` start uniform within 1 / sqrt(inputs).
---@param inputs integer
---@param outputs integer
---@param options? tycho.LinearLayer
---@return tycho.Module
function nn.Linear(inputs, outputs, options) end

---@class tycho.Conv2dLayer: tycho.LinearLayer
---@field stride? tycho.Integers
---@field padding? tycho.Integers
---@field dilation? tycho.Integers
---@field groups? integer

---Makes a layer for nn.conv2d, whose `weight` and `bias` start as those of Linear do.
---@param inputs integer Channels.
---@param outputs integer
---@param size tycho.Integers Of the window: one number, or its height and width.
---@param options? tycho.Conv2dLayer
---@return tycho.Module
function nn.Conv2d(inputs, outputs, size, options) end

---@class tycho.EmbeddingLayer: tycho.RandomParameters
---@field padding_idx? integer A row that starts as zeros, and gets no gradient.

---Makes a layer for nn.embedding, whose `weight` starts from the normal distribution.
---@param count integer
---@param width integer
---@param options? tycho.EmbeddingLayer
---@return tycho.Module
function nn.Embedding(count, width, options) end

---@class tycho.NormLayer: tycho.Parameters
---@field eps? number As for its function.

---@class tycho.LayerNormLayer: tycho.NormLayer
---@field bias? boolean False leaves the bias out.

---Makes a layer for nn.layer_norm, with a `weight` of ones and a `bias` of zeros.
---@param shape tycho.Integers Of the last dimensions.
---@param options? tycho.LayerNormLayer
---@return tycho.Module
function nn.LayerNorm(shape, options) end

---Makes a layer for nn.rms_norm, with a `weight` of ones.
---@param shape tycho.Integers Of the last dimensions.
---@param options? tycho.NormLayer
---@return tycho.Module
function nn.RMSNorm(shape, options) end

---@class tycho.BatchNormLayer: tycho.NormLayer
---@field momentum? number The share of each batch in the running statistics; by default 0.1.

---Makes a layer for nn.batch_norm, on two dimensions or more. It trains `weight` and `bias`.
---In training mode it updates `running_mean`, `running_var` and `num_batches_tracked`, which get no gradient.
---@param channels integer
---@param options? tycho.BatchNormLayer
---@return tycho.Module
function nn.BatchNorm(channels, options) end

---Makes a layer for nn.dropout, which does nothing in evaluation mode.
---@param p? number By default 0.5.
---@param options? {generator?: tycho.Generator}
---@return tycho.Module
function nn.Dropout(p, options) end

---Makes a layer for nn.max_pool2d.
---@param size tycho.Integers
---@param options? tycho.options.nn.max_pool2d
---@return tycho.Module
function nn.MaxPool2d(size, options) end

---Makes a layer for nn.avg_pool2d.
---@param size tycho.Integers
---@param options? tycho.options.nn.avg_pool2d
---@return tycho.Module
function nn.AvgPool2d(size, options) end

---Makes a layer that merges every dimension but the first.
---@return tycho.Module
function nn.Flatten() end

---Puts it, and the modules inside it, in training mode.
---@param mode? boolean With false, it is `eval`.
---@return tycho.Module self
function module:train(mode) end

---Puts it, and the modules inside it, in evaluation mode.
---@return tycho.Module self
function module:eval() end

---Leaves its parameters out of gradients and of optimisers' steps. A tied one is frozen wherever it stands.
---@param is_chosen? fun(name: string, tensor: tycho.Tensor): any By default, all are.
---@return tycho.Module self
function module:freeze(is_chosen) end

---Has its frozen parameters trained again.
---@param is_chosen? fun(name: string, tensor: tycho.Tensor): any By default, all are.
---@return tycho.Module self
function module:unfreeze(is_chosen) end

---Replaces its tensors by ones on that device, or of that float dtype. Tied weights stay tied.
---Make an optimiser after this.
---@param where tycho.Device|tycho.Dtype|{device?: tycho.Device, dtype?: tycho.Dtype}
---@return tycho.Module self
function module:to(where) end

---Moves its tensors to the CPU, as `to` does.
---@return tycho.Module self
function module:cpu() end

---Moves its tensors to a GPU, as `to` does.
---@param index? integer By default the current one.
---@return tycho.Module self
function module:cuda(index) end

---Gives copies of its tensors by PyTorch's names, such as "0.weight".
---@return table<string, tycho.Tensor>
function module:state() end

---@class tycho.LoadStateOptions
---@field strict? boolean With false, names that only the module or only the state has are reported, and not refused.

---Copies a state, flat or nested, into its tensors, from any device and float dtype. Names and shapes must all match.
---A tied tensor needs only one of its names.
---@param state table
---@param options? tycho.LoadStateOptions A file's metadata is ignored, so that `ty.load(path)` can be the argument.
---@return tycho.Module self
---@return {missing: string[], unexpected: string[]}? report Unless it is strict.
function module:load_state_(state, options) end
