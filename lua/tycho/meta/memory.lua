---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---Releases this handle now; views keep the memory alive.
---@param tensor tycho.Tensor
function operations.free(tensor) end

---Exempts it from every scope.
---@param tensor tycho.Tensor
---@return tycho.Tensor
function operations.keep(tensor) end

---Calls f, then frees the tensors that it made, but for those returned or kept.
---@param f function
---@param ... any
---@return any ...
function ty.scope(f, ...) end

---@class tycho.Place
---@field device? tycho.Device
---@field pinned? boolean Host memory that a GPU reads and writes directly.
---@field allocator? tycho.Arena

---@class tycho.Transfer
---@field non_blocking? boolean Returns without waiting for a copy between a GPU and pinned memory.

---@class tycho.Location
---@field name "cpu"|"pinned"|"cuda"
---@field id integer
---@field mem_type "default"|"cpu_output"
---@field type "arena"|"external"

---@class tycho.ArenaStats
---@field in_use integer Bytes asked for and not yet freed.
---@field reserved integer Bytes held from the system.
---@field peak_in_use integer
---@field peak_reserved integer
---@field largest_free integer The largest block to be had without asking the system.
---@field limit? integer
---@field allocs integer
---@field frees integer
---@field system_allocs integer

---Where tensors and buffers get their memory.
---@class tycho.Arena
local arena = {}

---Gives the default arena for that memory.
---@param memory "pinned"|tycho.Device
---@return tycho.Arena
function ty.allocator(memory) end

---Makes an arena of one's own.
---@param options? {device?: tycho.Device, pinned?: boolean, limit?: integer}
---@return tycho.Arena
function ty.arena(options) end

---Says what memory it holds.
---@return tycho.Location
function arena:info() end

---Gives its use in bytes, and its counts of calls.
---@return tycho.ArenaStats
function arena:stats() end

---Returns its idle memory to the system.
function arena:trim() end

---Caps the bytes in use; nil lifts the cap.
---@param bytes? integer
function arena:set_limit(bytes) end

---Starts the peaks again from the present use.
function arena:reset_peak() end

---Gives a buffer whose bytes are not set.
---@param bytes integer
---@return tycho.Buffer
function arena:alloc(bytes) end

---Raw bytes from an arena.
---@class tycho.Buffer
---@operator len: integer
local buffer = {}

---Sets every byte.
---@param byte integer
---@return tycho.Buffer
function buffer:fill_(byte) end

---Overwrites it with a buffer of the same length, from any device.
---@param source tycho.Buffer
---@param options? tycho.Transfer
---@return tycho.Buffer
function buffer:copy_(source, options) end

---Writes a string's bytes into it.
---@param bytes string
---@param byte_offset? integer Counted from 0.
---@return tycho.Buffer
function buffer:write_(bytes, byte_offset) end

---Gives its bytes.
---@return string
function buffer:tobytes() end

---Gives its address, or nil if it is empty.
---@return lightuserdata?
function buffer:data_ptr() end

---Releases this handle now; tensors over it keep the memory alive.
function buffer:free() end

---Makes a tensor over a buffer, with no copy, at any byte offset.
---@param buffer tycho.Buffer
---@param shape tycho.Integers
---@param ... integer|{dtype?: tycho.Dtype, byte_offset?: integer} More sizes, then the options.
---@return tycho.Tensor
function ty.from_buffer(buffer, shape, ...) end

---@class tycho.Memory
local memory = {}

---Starts or stops noting the Lua line of each allocation.
---@param on boolean
function memory.trace(on) end

---Describes each arena's use and, while tracing, the lines that hold the most.
---@return string
function memory.report() end
