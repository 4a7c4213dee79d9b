---@meta _

---@class tycho
local ty = {}

---Makes a function with the results of `f`, which records `f` and then replays that fused. It records again when the
---kind of arguments changes, or what `f` reads from outside. The Lua of `f` runs only while it is recorded, and
---cannot read a tensor's values.
---@generic F: function
---@param f F
---@return F
function ty.compile(f) end

---Lists the kernels that a compiled function runs for arguments like those of its latest call, one on each line.
---@param compiled function From `ty.compile`.
---@return string
function ty.explain(compiled) end
