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
