---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---@class tycho.Scales
---@field alpha? number Scales the product.
---@field beta? number Scales what is added; with 0 that is not read.

---@class tycho.ScalesAndOut: tycho.Scales, tycho.Out

---Multiplies vectors, matrices or broadcast batches of matrices.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.matmul(tensor, other, options) end

---Gives the inner product of two vectors.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.dot(tensor, other, options) end

---Gives beta * tensor + alpha * a:matmul(b).
---@param tensor tycho.Tensor
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param options? tycho.ScalesAndOut
---@return tycho.Tensor
function operations.addmm(tensor, a, b, options) end

---Does addmm in place.
---@param tensor tycho.Tensor
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param options? tycho.Scales
---@return tycho.Tensor
function operations.addmm_(tensor, a, b, options) end

---Multiplies each element of a vector by each of another.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function operations.outer(tensor, other, options) end

---Gives the Kronecker product: a copy of `other` for each element, scaled by it.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@return tycho.Tensor
function operations.kron(tensor, other) end

---Gives the cross products of vectors of 3 elements, which lie along the last dimension unless told.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param dim? integer
---@return tycho.Tensor
function operations.cross(tensor, other, dim) end

---Sums products over pairs of dimensions: so many of the last and of the first, 2 unless told, or those in two lists.
---@param tensor tycho.Tensor
---@param other tycho.Tensor
---@param dims? integer|integer[][]
---@return tycho.Tensor
function operations.tensordot(tensor, other, dims) end

---Raises square matrices to a whole power. A negative one takes the inverse.
---@param tensor tycho.Tensor
---@param n integer
---@return tycho.Tensor
function operations.matrix_power(tensor, n) end

---Multiplies and sums tensors of one dtype, given one by one or in a list, by an equation such as "ij,jk->ik".
---@param equation string
---@param ... tycho.Tensor|tycho.Tensor[]
---@return tycho.Tensor
function ty.einsum(equation, ...) end
