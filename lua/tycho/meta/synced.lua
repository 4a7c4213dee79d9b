---@meta _

---@class tycho
local ty = {}

---One array on the host and on a GPU, copied only when the side asked for is stale.
---@class tycho.Synced
local synced = {}

---Makes synced memory, which holds nothing until it is first touched, and then zeros.
---@param shape tycho.Integers
---@param ... integer|{dtype?: tycho.Dtype, device?: tycho.Device} More sizes, then the options.
---@return tycho.Synced
function ty.synced(shape, ...) end

---Says which side is up to date.
---@return "uninitialized"|"cpu"|"cuda"|"synced"
function synced:head() end

---Gives the host side, up to date and read-only.
---@return tycho.Tensor
function synced:cpu() end

---Gives the GPU side, up to date and read-only.
---@return tycho.Tensor
function synced:cuda() end

---Gives the host side, up to date and writable, and makes it the head.
---@return tycho.Tensor
function synced:mutable_cpu() end

---Gives the GPU side, up to date and writable, and makes it the head.
---@return tycho.Tensor
function synced:mutable_cuda() end

---Makes a tensor's memory the host side and the head, with no copy.
---@param tensor tycho.Tensor
function synced:set_cpu(tensor) end

---Makes a tensor's memory the GPU side and the head, with no copy.
---@param tensor tycho.Tensor
function synced:set_cuda(tensor) end

---Starts bringing the GPU side up to date, and does not wait.
---@param stream? tycho.Stream
function synced:push(stream) end

---Gives the bytes of one side.
---@return integer
function synced:nbytes() end

---Counts the copies made in each direction.
---@return integer to_gpu
---@return integer to_host
function synced:copies() end
