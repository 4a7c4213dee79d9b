---@meta _

---@class tycho.Operations
local operations = {}

---@class tycho.SourceScale
---@field alpha? number Scales the source.

---@class tycho.SourceScaleAndOut: tycho.SourceScale, tycho.Out

---@class tycho.Bins
---@field weights? tycho.Tensor What each label adds, in place of 1.
---@field minlength? integer The fewest bins.

---Reads, for each element of the index, the position that it names along a dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.gather(tensor, dim, index, options) end

---Gives a copy with each element of the source at the position that the index names along a dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.scatter(tensor, dim, index, source, options) end

---Does scatter in place.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Operand
---@return tycho.Tensor
function operations.scatter_(tensor, dim, index, source) end

---Gives a copy with each element of the source added at the position that the index names along a dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.scatter_add(tensor, dim, index, source, options) end

---Does scatter_add in place.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@return tycho.Tensor
function operations.scatter_add_(tensor, dim, index, source) end

---Gives a copy with the slices of the source at the positions that a vector lists.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.index_copy(tensor, dim, index, source, options) end

---Does index_copy in place.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@return tycho.Tensor
function operations.index_copy_(tensor, dim, index, source) end

---Gives a copy with the slices of the source added at the positions that a vector lists.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@param options? tycho.SourceScaleAndOut
---@return tycho.Tensor
function operations.index_add(tensor, dim, index, source, options) end

---Does index_add in place.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param source tycho.Tensor
---@param options? tycho.SourceScale
---@return tycho.Tensor
function operations.index_add_(tensor, dim, index, source, options) end

---Gives a copy with a number or a 0-d tensor wherever the mask is true.
---@param tensor tycho.Tensor
---@param mask tycho.Tensor
---@param value tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.masked_fill(tensor, mask, value, options) end

---Does masked_fill in place.
---@param tensor tycho.Tensor
---@param mask tycho.Tensor
---@param value tycho.Operand
---@return tycho.Tensor
function operations.masked_fill_(tensor, mask, value) end

---Gives a vector of the elements where the mask is true; the two broadcast.
---@param tensor tycho.Tensor
---@param mask tycho.Tensor
---@return tycho.Tensor
function operations.masked_select(tensor, mask) end

---Gives a row of positions for each element that is not zero.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.nonzero(tensor) end

---Adds a last dimension that is 1 at each label, counted from 1; by default the classes end at the largest.
---@param tensor tycho.Tensor
---@param classes? integer
---@return tycho.Tensor
function operations.one_hot(tensor, classes) end

---Counts how often each label, from 1, is in a vector, or adds up its weights.
---@param tensor tycho.Tensor
---@param weights? tycho.Tensor|tycho.Bins
---@param options? tycho.Bins
---@return tycho.Tensor
function operations.bincount(tensor, weights, options) end
