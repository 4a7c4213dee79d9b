---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---Gives the elements in another shape, copying only if it must; one size may be -1.
---@param tensor tycho.Tensor
---@param shape tycho.Integers
---@param ... integer
---@return tycho.Tensor
function operations.reshape(tensor, shape, ...) end

---Views the elements in another shape, or fails if that needs a copy; one size may be -1.
---@param tensor tycho.Tensor
---@param shape tycho.Integers
---@param ... integer
---@return tycho.Tensor
function operations.view(tensor, shape, ...) end

---Merges a run of dimensions, by default all, copying only if it must.
---@param tensor tycho.Tensor
---@param first_dim? integer
---@param last_dim? integer
---@return tycho.Tensor
function operations.flatten(tensor, first_dim, last_dim) end

---Views a matrix transposed.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.t(tensor) end

---Views it with two dimensions swapped.
---@param tensor tycho.Tensor
---@param dim integer
---@param other_dim integer
---@return tycho.Tensor
function operations.transpose(tensor, dim, other_dim) end

---Views it with the dimensions in the order given.
---@param tensor tycho.Tensor
---@param dims tycho.Integers
---@param ... integer
---@return tycho.Tensor
function operations.permute(tensor, dims, ...) end

---Views it without those of the dimensions, by default all, whose size is 1.
---@param tensor tycho.Tensor
---@param dims? tycho.Integers
---@return tycho.Tensor
function operations.squeeze(tensor, dims) end

---Views it with a new dimension of size 1.
---@param tensor tycho.Tensor
---@param dim integer
---@return tycho.Tensor
function operations.unsqueeze(tensor, dim) end

---Views it repeated along dimensions of size 1 and new leading ones; -1 keeps a size.
---@param tensor tycho.Tensor
---@param shape tycho.Integers
---@param ... integer
---@return tycho.Tensor
function operations.expand(tensor, shape, ...) end

---Views a run of positions along a dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param first integer
---@param length integer
---@return tycho.Tensor
function operations.narrow(tensor, dim, first, length) end

---Views one position of a dimension, without that dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param position integer
---@return tycho.Tensor
function operations.select(tensor, dim, position) end

---Views sliding windows along a dimension, as a new last dimension.
---@param tensor tycho.Tensor
---@param dim integer
---@param size integer
---@param step integer
---@return tycho.Tensor
function operations.unfold(tensor, dim, size, step) end

---Views a diagonal of two dimensions, by default the first two, as a new last dimension.
---@param tensor tycho.Tensor
---@param offset? integer Above the main diagonal if positive.
---@param dim? integer
---@param other_dim? integer
---@return tycho.Tensor
function operations.diagonal(tensor, offset, dim, other_dim) end

---Cuts a dimension, by default the first, into views of one size or of the sizes listed.
---@param tensor tycho.Tensor
---@param sizes integer|integer[]
---@param dim? integer
---@return tycho.Tensor[]
function operations.split(tensor, sizes, dim) end

---Cuts a dimension, by default the first, into at most that many views.
---@param tensor tycho.Tensor
---@param count integer
---@param dim? integer
---@return tycho.Tensor[]
function operations.chunk(tensor, count, dim) end

---Copies the positions of a dimension that an index tensor lists.
---@param tensor tycho.Tensor
---@param dim integer
---@param index tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.index_select(tensor, dim, index, options) end

---Joins tensors along a dimension, by default the first.
---@param tensors tycho.Tensor[]
---@param dim? integer|tycho.Out
---@param options? tycho.Out
---@return tycho.Tensor
function ty.cat(tensors, dim, options) end

---Gives a view of each slice along a dimension, by default the first.
---@param tensor tycho.Tensor
---@param dim? integer
---@return tycho.Tensor[]
function operations.unbind(tensor, dim) end
