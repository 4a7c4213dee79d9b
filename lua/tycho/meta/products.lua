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

---Multiplies and sums tensors of one dtype, given one by one or in a list, by an equation such as "ij,jk->ik".
---@param equation string
---@param ... tycho.Tensor|tycho.Tensor[]
---@return tycho.Tensor
function ty.einsum(equation, ...) end
