---@meta _

---@class tycho.Operations
local operations = {}

---@class tycho.Spread: tycho.Reduce
---@field correction? number What is taken off the count before dividing; 1 by default.

---@class tycho.Norm: tycho.Reduce
---@field p? number The order, which may be 0 or infinite; 2 by default.

---@class tycho.Keepdim
---@field keepdim? boolean Leaves each reduced dimension, with a size of 1.

---@class tycho.Along: tycho.Out
---@field dtype? tycho.Dtype

---Multiplies over the dimensions given, or all.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Accumulate
---@return tycho.Tensor
function operations.prod(tensor, dims, options) end

---Tells whether any element is not zero: a Lua boolean, unless dimensions, keepdim or out are given.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Reduce
---@return boolean|tycho.Tensor
function operations.any(tensor, dims, options) end

---Tells whether no element is zero: a Lua boolean, unless dimensions, keepdim or out are given.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Reduce
---@return boolean|tycho.Tensor
function operations.all(tensor, dims, options) end

---Gives the variance over the dimensions given, or all.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Spread
---@return tycho.Tensor
function operations.var(tensor, dims, options) end

---Gives the standard deviation over the dimensions given, or all.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Spread
---@return tycho.Tensor
function operations.std(tensor, dims, options) end

---Gives the vector norm over the dimensions given, or all.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Norm
---@return tycho.Tensor
function operations.norm(tensor, dims, options) end

---Gives the logarithm of the sum of exponentials over the dimensions given, or all, without overflow.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Reduce
---@return tycho.Tensor
function operations.logsumexp(tensor, dims, options) end

---Gives running sums along a dimension, which only a vector may leave out.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Along
---@param options? tycho.Along
---@return tycho.Tensor
function operations.cumsum(tensor, dim, options) end

---Gives running products along a dimension, which only a vector may leave out.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Along
---@param options? tycho.Along
---@return tycho.Tensor
function operations.cumprod(tensor, dim, options) end

---Gives running maxima along a dimension, which only a vector may leave out, and where each was last met.
---@param tensor tycho.Tensor
---@param dim? integer
---@return tycho.Tensor values
---@return tycho.Tensor positions
function operations.cummax(tensor, dim) end

---Gives running minima along a dimension, which only a vector may leave out, and where each was last met.
---@param tensor tycho.Tensor
---@param dim? integer
---@return tycho.Tensor values
---@return tycho.Tensor positions
function operations.cummin(tensor, dim) end

---Gives exponentials scaled to a sum of 1 along a dimension, which only a vector may leave out.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Along
---@param options? tycho.Along
---@return tycho.Tensor
function operations.softmax(tensor, dim, options) end

---Gives the logarithm of softmax, also where softmax itself would be 0.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Along
---@param options? tycho.Along
---@return tycho.Tensor
function operations.log_softmax(tensor, dim, options) end

---Adds over the dimensions given, or all, leaving NaN out.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Keepdim
---@return tycho.Tensor
function operations.nansum(tensor, dims, options) end

---Gives the mean over the dimensions given, or all, leaving NaN out.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@param options? tycho.Keepdim
---@return tycho.Tensor
function operations.nanmean(tensor, dims, options) end

---Gives the sum of the diagonal of a matrix.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.trace(tensor) end

---Takes each element from the next, n times, along a dimension: by default once, along the last.
---@param tensor tycho.Tensor
---@param n? integer
---@param dim? integer
---@return tycho.Tensor
function operations.diff(tensor, n, dim) end

---Gives the covariances of variables, which are the rows of a matrix, or of one vector.
---@param tensor tycho.Tensor
---@param options? {correction?: number} What is taken off the count before dividing; 1 by default.
---@return tycho.Tensor
function operations.cov(tensor, options) end

---Gives the correlation coefficients of variables, which are the rows of a matrix, or of one vector.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.corrcoef(tensor) end
