---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---@class tycho.Padding
---@field mode? "constant"|"reflect"|"replicate"|"circular"
---@field value? number|boolean What the mode "constant" pads with; 0 by default.

---Joins tensors of one shape along a new dimension, by default the first.
---@param tensors tycho.Tensor[]
---@param dim? integer|tycho.Out
---@param options? tycho.Out
---@return tycho.Tensor
function ty.stack(tensors, dim, options) end

---Repeats a tensor along its last dimensions; further counts add dimensions in front.
---@param tensor tycho.Tensor
---@param ... tycho.Integers
---@return tycho.Tensor
function operations.tile(tensor, ...) end

---Copies a tensor with the dimensions given, or all, reversed.
---@param tensor tycho.Tensor
---@param ... tycho.Integers
---@return tycho.Tensor
function operations.flip(tensor, ...) end

---Moves elements towards the end and around, by a shift for each dimension, or by one as if the tensor were flat.
---@param tensor tycho.Tensor
---@param shifts tycho.Integers
---@param dims? tycho.Integers
---@return tycho.Tensor
function operations.roll(tensor, shifts, dims) end

---Adds margins, given as pairs of before and after from the last dimension backwards; a negative one crops.
---@param tensor tycho.Tensor
---@param amounts integer[]
---@param options? tycho.Padding
---@return tycho.Tensor
function operations.pad(tensor, amounts, options) end

---Clears each matrix above a diagonal: 0, the default, is the main one, and 1 lies above it.
---@param tensor tycho.Tensor
---@param diagonal? integer
---@param options? tycho.Out
---@return tycho.Tensor
function operations.tril(tensor, diagonal, options) end

---Does tril in place.
---@param tensor tycho.Tensor
---@param diagonal? integer
---@return tycho.Tensor
function operations.tril_(tensor, diagonal) end

---Clears each matrix below a diagonal: 0, the default, is the main one, and 1 lies above it.
---@param tensor tycho.Tensor
---@param diagonal? integer
---@param options? tycho.Out
---@return tycho.Tensor
function operations.triu(tensor, diagonal, options) end

---Does triu in place.
---@param tensor tycho.Tensor
---@param diagonal? integer
---@return tycho.Tensor
function operations.triu_(tensor, diagonal) end

---Makes a matrix with a vector as its diagonal, or copies the diagonal of a matrix; offset 1 is above the main one.
---@param tensor tycho.Tensor
---@param offset? integer
---@return tycho.Tensor
function operations.diag(tensor, offset) end

---Makes a diagonal matrix of each vector along the last dimension.
---@param tensor tycho.Tensor
---@param offset? integer
---@return tycho.Tensor
function operations.diag_embed(tensor, offset) end

---Repeats each slice along a dimension, or each element, a number of times or by a vector of counts.
---@param tensor tycho.Tensor
---@param repeats integer|tycho.Tensor
---@param dim? integer
---@return tycho.Tensor
function operations.repeat_interleave(tensor, repeats, dim) end

---Gives a view of each vector, repeated over the grid that they span. With the option indexing = "xy", the first runs
---along the columns and the second along the rows.
---@param ... tycho.Tensor|{indexing?: "ij"|"xy"}
---@return tycho.Tensor ...
function ty.meshgrid(...) end
