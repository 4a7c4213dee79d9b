---@meta _

---@class tycho
local ty = {}

---Times `f` in batches, after a warm-up and waiting for the GPU, and gives the median seconds of one call.
---@param f function
---@param options? {seconds: number} How long to measure; 0.5 at first.
---@return number seconds
---@return {fastest: number, slowest: number, calls: integer} details
function ty.bench(f, options) end

---Runs `f`, and gives the time and the bytes of its operations, then its results.
---@param f function
---@param ... any
---@return tycho.Profile
---@return any ...
function ty.profile(f, ...) end

---@class tycho.ProfileTotal
---@field name string
---@field device string
---@field calls integer
---@field seconds number
---@field bytes integer Of the operands and the results.

---@class tycho.ProfileEvent
---@field name string
---@field device string
---@field bytes integer
---@field start number Seconds into the profile, on the device.
---@field seconds number On the device.
---@field host_start number
---@field host_seconds number

---A list of totals, the slowest first, that prints as a table.
---@class tycho.Profile: tycho.ProfileTotal[]
---@field events tycho.ProfileEvent[] Each operation, in order.
local profile = {}

---Writes the events as a Chrome trace, for Perfetto or chrome://tracing.
---@param path string
function profile:save_trace(path) end
