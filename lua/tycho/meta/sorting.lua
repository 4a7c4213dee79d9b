---@meta _

---@class tycho.Operations
local operations = {}

---@class tycho.Order
---@field descending? boolean
---@field stable? boolean Changes nothing, as sorting is always stable.

---@class tycho.Top
---@field largest? boolean With false, takes the smallest.
---@field sorted? boolean Changes nothing, as the result is always in order.

---@class tycho.Unique
---@field return_inverse? boolean Also gives the position of each element among the values.
---@field return_counts? boolean Also gives how often each value occurs.

---@class tycho.Quantile: tycho.Keepdim
---@field interpolation? "linear"|"lower"|"higher"|"nearest"|"midpoint" Between two elements; "linear" by default.

---Sorts along a dimension, by default the last; ties keep their order, and NaN is the largest.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Order
---@param options? tycho.Order
---@return tycho.Tensor values
---@return tycho.Tensor positions
function operations.sort(tensor, dim, options) end

---Gives the positions that sort gives.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Order
---@param options? tycho.Order
---@return tycho.Tensor
function operations.argsort(tensor, dim, options) end

---Gives the k largest along a dimension, by default the last, in order; the first of ties wins.
---@param tensor tycho.Tensor
---@param k integer
---@param dim? integer|tycho.Top
---@param options? tycho.Top
---@return tycho.Tensor values
---@return tycho.Tensor positions
function operations.topk(tensor, k, dim, options) end

---Gives the distinct values in ascending order, and then whichever of the inverse and the counts are asked for.
---@param tensor tycho.Tensor
---@param options? tycho.Unique
---@return tycho.Tensor values
---@return tycho.Tensor ...
function operations.unique(tensor, options) end

---Gives the middle value, or the lower of two, and along a dimension its positions too; NaN wins.
---@param tensor tycho.Tensor
---@param dim? integer|tycho.Keepdim
---@param options? tycho.Keepdim
---@return tycho.Tensor values
---@return tycho.Tensor? positions
function operations.median(tensor, dim, options) end

---Gives the value below which the share q lies, along a dimension or over all; a list of shares adds a dimension in
---front.
---@param tensor tycho.Tensor
---@param q number|number[]|tycho.Tensor
---@param dim? integer|tycho.Quantile
---@param options? tycho.Quantile
---@return tycho.Tensor
function operations.quantile(tensor, q, dim, options) end

---Gives the position that each value would get in a sorted vector, or in its own sorted row: before equal elements, or
---with right after them.
---@param tensor tycho.Tensor
---@param values tycho.Tensor|number
---@param options? {right?: boolean}
---@return tycho.Tensor
function operations.searchsorted(tensor, values, options) end

---Gives the mask of the elements that equal one in the set.
---@param tensor tycho.Tensor
---@param set tycho.Tensor
---@return tycho.Tensor
function operations.isin(tensor, set) end
