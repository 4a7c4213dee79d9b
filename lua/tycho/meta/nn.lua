---@meta _

---@class tycho.Nn
local nn = {}

---@class tycho.Epsilon
---@field eps? number Added under the root: by default 1e-5 for layer_norm, and for rms_norm that of float32 or float64.

---Gives x:matmul(weight:t()) + bias, for a weight of {outputs, inputs}.
---@param x tycho.Tensor
---@param weight tycho.Tensor
---@param bias? tycho.Tensor
---@return tycho.Tensor
function nn.linear(x, weight, bias) end

---Gives the row of the weight for each label, counted from 1.
---@param index tycho.Tensor
---@param weight tycho.Tensor
---@return tycho.Tensor
function nn.embedding(index, weight) end

---Brings the last dimension, or those of the weight, to mean 0 and variance 1, then scales and shifts.
---@param x tycho.Tensor
---@param weight? tycho.Tensor|tycho.Epsilon
---@param bias? tycho.Tensor|tycho.Epsilon
---@param options? tycho.Epsilon
---@return tycho.Tensor
function nn.layer_norm(x, weight, bias, options) end

---Brings the last dimension, or those of the weight, to a mean square of 1, then scales.
---@param x tycho.Tensor
---@param weight? tycho.Tensor|tycho.Epsilon
---@param options? tycho.Epsilon
---@return tycho.Tensor
function nn.rms_norm(x, weight, options) end

---@class tycho.Convolution
---@field stride? integer|integer[] One number, or the height's and the width's, as for the next two.
---@field padding? integer|integer[] Zeros on each side.
---@field dilation? integer|integer[]
---@field groups? integer

---Slides filters of {filters, channels / groups, height, width} over {images, channels, height, width} or one image.
---@param x tycho.Tensor
---@param weight tycho.Tensor
---@param bias? tycho.Tensor|tycho.Convolution
---@param options? tycho.Convolution
---@return tycho.Tensor
function nn.conv2d(x, weight, bias, options) end

---@class tycho.MaxPooling
---@field stride? integer|integer[] By default the window's size.
---@field padding? integer|integer[] At most half the window's size.
---@field dilation? integer|integer[]
---@field ceil_mode? boolean Keeps a last window that reaches past the edge.

---Gives the maximum of each window of each channel.
---@param x tycho.Tensor
---@param size integer|integer[]
---@param options? tycho.MaxPooling
---@return tycho.Tensor
function nn.max_pool2d(x, size, options) end

---@class tycho.MeanPooling
---@field stride? integer|integer[] By default the window's size.
---@field padding? integer|integer[] At most half the window's size.
---@field ceil_mode? boolean Keeps a last window that reaches past the edge.
---@field count_include_pad? boolean Whether the padding counts as zeros, which it does by default.

---Gives the mean of each window of each channel.
---@param x tycho.Tensor
---@param size integer|integer[]
---@param options? tycho.MeanPooling
---@return tycho.Tensor
function nn.avg_pool2d(x, size, options) end

---@class tycho.Dropping
---@field training? boolean With false, nothing is dropped.
---@field generator? tycho.Generator

---Zeroes each element with probability p, by default 0.5, and divides the others by 1 - p.
---@param x tycho.Tensor
---@param p? number|tycho.Dropping
---@param options? tycho.Dropping
---@return tycho.Tensor
function nn.dropout(x, p, options) end

---@class tycho.BatchStatistics
---@field training? boolean Uses the batch's own statistics, and blends them into the running ones, in place.
---@field momentum? number The batch's share of that blend: 0.1 by default.
---@field eps? number Added to the variance: 1e-5 by default.

---Brings each channel, which is dimension 2, to mean 0 and variance 1, then scales and shifts it.
---@param x tycho.Tensor
---@param running_mean? tycho.Tensor|tycho.BatchStatistics
---@param running_var? tycho.Tensor
---@param weight? tycho.Tensor|tycho.BatchStatistics
---@param bias? tycho.Tensor|tycho.BatchStatistics
---@param options? tycho.BatchStatistics
---@return tycho.Tensor
function nn.batch_norm(x, running_mean, running_var, weight, bias, options) end

---@class tycho.Entropy
---@field reduction? "mean"|"sum"|"none"
---@field ignore_index? integer A label that does not count: -100 by default.
---@field label_smoothing? number The share of the target that is spread over all classes.
---@field weight? tycho.Tensor One for each class.

---Gives the mean of -log_softmax at each label. The classes are dimension 2, or the only one, and count from 1.
---@param logits tycho.Tensor
---@param labels tycho.Tensor
---@param options? tycho.Entropy
---@return tycho.Tensor
function nn.cross_entropy(logits, labels, options) end

---Gives the mean of the squared differences of two tensors of one shape.
---@param x tycho.Tensor
---@param target tycho.Tensor
---@param options? {reduction?: "mean"|"sum"|"none"}
---@return tycho.Tensor
function nn.mse_loss(x, target, options) end

---@class tycho.Attending
---@field causal? boolean Each query sees no later key, where the last query lines up with the last key.
---@field mask? tycho.Tensor True where attention is allowed, or floats to add to the scores.
---@field scale? number Of the scores: 1 / sqrt(depth) by default.

---Gives softmax(q k' * scale) v for q of {..., queries, depth}, and zeros for a query that sees no key.
---@param q tycho.Tensor
---@param k tycho.Tensor
---@param v tycho.Tensor
---@param options? tycho.Attending
---@return tycho.Tensor
function nn.attention(q, k, v, options) end
