---@meta _

---@class tycho
local ty = {}

---A list of sizes that prints as {2,3,4} and is == to a plain list of the same.
---@class tycho.Shape
---@field [integer] integer
local shape = {}

---Gives the product of the sizes.
---@return integer
function shape:numel() end

---Makes a shape from the first sizes of a list or a tensor, by default all of them.
---@param sizes integer[]|tycho.Shape|tycho.Tensor
---@param count? integer
---@return tycho.Shape
function ty.shape(sizes, count) end

---Tells whether a value is a tensor.
---@param value any
---@return boolean
function ty.is_tensor(value) end
