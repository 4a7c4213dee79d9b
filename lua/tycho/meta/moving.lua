---@meta _

---@class tycho.Operations
local operations = {}

---@class tycho.Transfer
---@field non_blocking? boolean Returns without waiting for a copy between a GPU and pinned memory.

---@class tycho.Destination: tycho.Transfer
---@field device? tycho.Device
---@field dtype? tycho.Dtype

---Moves it to the host; one that is there gives a new handle on the same memory.
---@param tensor tycho.Tensor
---@param options? tycho.Transfer
---@return tycho.Tensor
function operations.cpu(tensor, options) end

---Moves it to a GPU: that of the index, else the one it is on, else the current one.
---@param tensor tycho.Tensor
---@param index? integer|tycho.Transfer
---@param options? tycho.Transfer
---@return tycho.Tensor
function operations.cuda(tensor, index, options) end

---Changes the device, the dtype or both; if neither changes, the memory is shared.
---@param tensor tycho.Tensor
---@param target tycho.Device|tycho.Dtype|tycho.Destination
---@param options? tycho.Destination
---@return tycho.Tensor
function operations.to(tensor, target, options) end

---Moves it to pinned host memory.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.pin(tensor) end

---Packs the elements in row-major order; if they are so, the memory is shared.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.contiguous(tensor) end

---Copies it into memory of its own.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.clone(tensor) end

---Overwrites it with a tensor from any device, which is broadcast and cast.
---@param tensor tycho.Tensor
---@param source tycho.Tensor
---@param options? tycho.Transfer
---@return tycho.Tensor
function operations.copy_(tensor, source, options) end

---Sets every element to one value.
---@param tensor tycho.Tensor
---@param value tycho.Value
---@return tycho.Tensor
function operations.fill_(tensor, value) end
