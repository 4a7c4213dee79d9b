---@meta _

---@class tycho.Cuda
---@overload fun(tensor: tycho.Tensor, index?: integer): tycho.Tensor
local cuda = {}

---@class tycho.GpuProperties
---@field name string
---@field total_memory integer
---@field major integer
---@field minor integer
---@field multiprocessors integer

---Belongs in a <close> variable.
---@class tycho.Guard

---@class tycho.Launch
---@field grid integer|integer[]
---@field block integer|integer[]
---@field shared? integer Bytes of dynamic shared memory.

---@alias tycho.Kernel fun(launch: tycho.Launch, ...: tycho.Tensor|number|boolean)

---Tells whether a GPU can be used, and if not, why; it never raises.
---@return boolean
---@return string? reason
function cuda.is_available() end

---Counts the GPUs, which are numbered from 0.
---@return integer
function cuda.device_count() end

---Gives the number of the GPU that "cuda" means.
---@return integer
function cuda.current_device() end

---Sets this thread's GPU or, under a guard, the guard's.
---@param index integer
function cuda.set_device(index) end

---Describes a GPU.
---@param index? integer By default the current GPU.
---@return tycho.GpuProperties
function cuda.properties(index) end

---Gives a GPU's free and total bytes.
---@param index? integer By default the current GPU.
---@return integer free
---@return integer total
function cuda.mem_info(index) end

---Waits for all of a GPU's streams, and raises any error that their work met.
---@param index? integer By default the current GPU.
function cuda.synchronize(index) end

---Lets float32 products round their inputs to TF32, in the whole process.
---@param allow boolean
---@return boolean previous
function cuda.allow_tf32(allow) end

---Makes a GPU or a stream current for this coroutine alone, until the guard closes.
---@param device_or_stream integer|tycho.Stream
---@return tycho.Guard
---@nodiscard
function cuda.use(device_or_stream) end

---Gives the current GPU and stream, and this thread's cuBLAS handle on them.
---@return {device: integer, stream: tycho.Stream, cublas: lightuserdata}
function cuda.context() end

---Compiles a __global__ function of CUDA C, or finds it in the cache.
---@param source string
---@param name string
---@return tycho.Kernel
function cuda.kernel(source, name) end

---A GPU's queue of work.
---@class tycho.Stream
local stream = {}

---Makes a stream.
---@param index? integer By default the current GPU.
---@return tycho.Stream
function cuda.stream(index) end

---Waits for its work, and raises any error that the work met.
function stream:synchronize() end

---Makes its later work wait for an event, or for what another stream now holds.
---@param event_or_stream tycho.Event|tycho.Stream
function stream:wait(event_or_stream) end

---A point in a stream's work.
---@class tycho.Event
local event = {}

---Makes an event, which counts as done until it is recorded.
---@return tycho.Event
function cuda.event() end

---Marks the present end of a stream's work.
---@param stream? tycho.Stream By default the current one.
function event:record(stream) end

---Waits until it is done.
function event:synchronize() end

---Tells whether it is done.
---@return boolean
function event:query() end

---Waits for both events, and gives the milliseconds between them.
---@param later tycho.Event
---@return number
function event:elapsed_ms(later) end
