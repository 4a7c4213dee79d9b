---@meta _

---@class tycho
local ty = {}

---A sequence of random numbers apart from the process's own.
---@class tycho.Generator
local generator = {}

---Restarts the process's random numbers; one seed gives the same on every device.
---@param seed integer
function ty.seed(seed) end

---Makes a generator, for the option of that name.
---@param seed integer
---@return tycho.Generator
function ty.generator(seed) end

---Gives the generator that is used when no option names one, and that `ty.seed` restarts.
---@return tycho.Generator
function ty.default_generator() end

---Gives where the generator is in its sequence, as a small CPU tensor that `ty.save` takes.
---@return tycho.Tensor
function generator:state() end

---Goes on from a state, which may come from another generator or process.
---@param state tycho.Tensor
---@return tycho.Generator
function generator:load_state_(state) end
