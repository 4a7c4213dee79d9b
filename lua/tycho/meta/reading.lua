---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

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

---Gives the sizes of all dimensions.
---@param tensor tycho.Tensor
---@return tycho.Shape
function operations.shape(tensor) end

---Gives the distance, in elements, between neighbours along each dimension.
---@param tensor tycho.Tensor
---@return tycho.Shape
function operations.strides(tensor) end

---Gives the number of dimensions.
---@param tensor tycho.Tensor
---@return integer
function operations.dim(tensor) end

---Gives the size of a dimension, or without one the shape.
---@param tensor tycho.Tensor
---@param dim integer
---@return integer
---@overload fun(tensor: tycho.Tensor): tycho.Shape
function operations.size(tensor, dim) end

---Gives the number of elements.
---@param tensor tycho.Tensor
---@return integer
function operations.numel(tensor) end

---Gives the elements' type.
---@param tensor tycho.Tensor
---@return tycho.Dtype
function operations.dtype(tensor) end

---Gives the bytes of one element.
---@param tensor tycho.Tensor
---@return integer
function operations.element_size(tensor) end

---Gives the bytes of all elements.
---@param tensor tycho.Tensor
---@return integer
function operations.nbytes(tensor) end

---Gives "cpu", or "cuda:" and the number of the GPU.
---@param tensor tycho.Tensor
---@return tycho.Device
function operations.device(tensor) end

---Tells whether it is in the host's memory.
---@param tensor tycho.Tensor
---@return boolean
function operations.is_cpu(tensor) end

---Tells whether it is in a GPU's memory.
---@param tensor tycho.Tensor
---@return boolean
function operations.is_cuda(tensor) end

---Tells whether it is in pinned host memory.
---@param tensor tycho.Tensor
---@return boolean
function operations.is_pinned(tensor) end

---Tells whether its elements lie side by side in row-major order.
---@param tensor tycho.Tensor
---@return boolean
function operations.is_contiguous(tensor) end

---Gives the bytes from the start of its memory to its first element.
---@param tensor tycho.Tensor
---@return integer
function operations.byte_offset(tensor) end

---Gives the address of the first element, or nil for no elements or for strings.
---@param tensor tycho.Tensor
---@return lightuserdata?
function operations.data_ptr(tensor) end

---Says what memory it is in.
---@param tensor tycho.Tensor
---@return tycho.Location
function operations.location(tensor) end

---Gives the only element as a Lua value.
---@param tensor tycho.Tensor
---@return any
function operations.item(tensor) end

---Gives the element at one position for each dimension.
---@param tensor tycho.Tensor
---@param ... integer
---@return any
function operations.get(tensor, ...) end

---Sets the element at one position for each dimension.
---@param tensor tycho.Tensor
---@param ... tycho.Value The positions, then the value.
---@return tycho.Tensor
function operations.set_(tensor, ...) end

---Gives the elements as nested lists, or a lone value for a 0-d tensor.
---@param tensor tycho.Tensor
---@return any
function operations.totable(tensor) end

---Gives the elements' bytes in row-major order.
---@param tensor tycho.Tensor
---@return string
function operations.tobytes(tensor) end
