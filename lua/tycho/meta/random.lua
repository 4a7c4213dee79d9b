---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---A sequence of random numbers apart from the process's own.
---@class tycho.Generator
local generator = {}

---@class tycho.Draw: tycho.New
---@field generator? tycho.Generator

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

---Draws floats evenly from 0 up to, but without, 1.
---@param shape tycho.Integers
---@param ... integer|tycho.Draw More sizes, then the options.
---@return tycho.Tensor
function ty.rand(shape, ...) end

---Draws floats from the standard normal distribution.
---@param shape tycho.Integers
---@param ... integer|tycho.Draw More sizes, then the options.
---@return tycho.Tensor
function ty.randn(shape, ...) end

---Draws integers evenly from low to high, both included.
---@param low integer
---@param high integer
---@param shape tycho.Integers
---@param ... integer|tycho.Draw More sizes, then the options.
---@return tycho.Tensor
function ty.randint(low, high, shape, ...) end

---Shuffles the integers from 1 to count.
---@param count integer
---@param options? tycho.Draw
---@return tycho.Tensor
function ty.randperm(count, options) end

---Draws positions from each row, in proportion to the weights there.
---@param tensor tycho.Tensor
---@param count integer
---@param options? {replacement?: boolean, generator?: tycho.Generator}
---@return tycho.Tensor
function operations.multinomial(tensor, count, options) end
