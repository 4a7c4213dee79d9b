---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---@class tycho.Place
---@field device? tycho.Device
---@field pinned? boolean Host memory that a GPU reads and writes directly.
---@field allocator? tycho.Arena

---@class tycho.New: tycho.Place
---@field dtype? tycho.Dtype

---Makes a tensor from nested lists or one value, or copies a tensor.
---@param values table|tycho.Operand
---@param options? tycho.New
---@return tycho.Tensor
function ty.tensor(values, options) end

---Makes a tensor whose elements are not set.
---@param shape tycho.Integers
---@param ... integer|tycho.New More sizes, then the options.
---@return tycho.Tensor
function ty.empty(shape, ...) end

---Makes a tensor of zeros, float32 unless told.
---@param shape tycho.Integers
---@param ... integer|tycho.New More sizes, then the options.
---@return tycho.Tensor
function ty.zeros(shape, ...) end

---Makes a tensor of ones, float32 unless told.
---@param shape tycho.Integers
---@param ... integer|tycho.New More sizes, then the options.
---@return tycho.Tensor
function ty.ones(shape, ...) end

---Makes a tensor of one value, whose type chooses the dtype.
---@param shape tycho.Integers
---@param value tycho.Value
---@param options? tycho.New
---@return tycho.Tensor
function ty.full(shape, value, options) end

---Makes a tensor of the same shape, dtype and device, whose elements are not set.
---@param tensor tycho.Tensor
---@param options? tycho.New
---@return tycho.Tensor
function operations.empty_like(tensor, options) end

---Makes zeros of the same shape, dtype and device.
---@param tensor tycho.Tensor
---@param options? tycho.New
---@return tycho.Tensor
function operations.zeros_like(tensor, options) end

---Makes ones of the same shape, dtype and device.
---@param tensor tycho.Tensor
---@param options? tycho.New
---@return tycho.Tensor
function operations.ones_like(tensor, options) end

---Makes a tensor of one value, of the same shape, dtype and device.
---@param tensor tycho.Tensor
---@param value tycho.Value
---@param options? tycho.New
---@return tycho.Tensor
function operations.full_like(tensor, value, options) end

---Makes a matrix of ones on the diagonal and zeros elsewhere.
---@param rows integer
---@param columns? integer|tycho.New
---@param options? tycho.New
---@return tycho.Tensor
function ty.eye(rows, columns, options) end

---Counts from first to last, both included, as a for loop does.
---@param first number
---@param last number
---@param step? number|tycho.New
---@param options? tycho.New
---@return tycho.Tensor
function ty.range(first, last, step, options) end

---Spaces numbers evenly from first to last, both included.
---@param first number
---@param last number
---@param count integer
---@param options? tycho.New
---@return tycho.Tensor
function ty.linspace(first, last, count, options) end

---Copies a string's bytes into a tensor, in row-major order.
---@param bytes string
---@param shape tycho.Integers
---@param ... integer|tycho.New More sizes, then the options.
---@return tycho.Tensor
function ty.from_bytes(bytes, shape, ...) end
