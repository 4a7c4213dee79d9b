---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---@class tycho.Reduce: tycho.Out
---@field keepdim? boolean Keeps the reduced dimensions, with size 1.

---@class tycho.Accumulate: tycho.Reduce
---@field dtype? tycho.Dtype

---@class tycho.Tolerance
---@field rtol? number
---@field atol? number
---@field equal_nan? boolean

---Adds up the dimensions given, or all.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Accumulate
---@return tycho.Tensor
function operations.sum(tensor, dims, options) end

---Averages the dimensions given, or all; integers and bools give float32.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Accumulate
---@return tycho.Tensor
function operations.mean(tensor, dims, options) end

---Gives the smallest value over the dimensions given, or all; NaN wins.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Reduce
---@return tycho.Tensor
function operations.min(tensor, dims, options) end

---Gives the largest value over the dimensions given, or all; NaN wins.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Reduce
---@return tycho.Tensor
function operations.max(tensor, dims, options) end

---Gives the position of the first smallest value along a dimension, or among all elements.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Reduce
---@param options? tycho.Reduce
---@return tycho.Tensor
function operations.argmin(tensor, dim, options) end

---Gives the position of the first largest value along a dimension, or among all elements.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Reduce
---@param options? tycho.Reduce
---@return tycho.Tensor
function operations.argmax(tensor, dim, options) end

---Tells whether two tensors have the same shape and values.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@return boolean
function operations.equal(tensor, other) end

---Tells whether every element is within atol + rtol * |other| of the other, by default 1e-8 and 1e-5.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param options? tycho.Tolerance
---@return boolean
function operations.allclose(tensor, other, options) end

---Gives the mask of the elements that allclose accepts.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param options? tycho.Tolerance
---@return tycho.Tensor
function operations.isclose(tensor, other, options) end

---Raises, naming the worst position, unless shapes match and values are close for the coarser dtype.
---@param got table|tycho.Operand
---@param want table|tycho.Operand
---@param options? tycho.Tolerance
function ty.assert_close(got, want, options) end
