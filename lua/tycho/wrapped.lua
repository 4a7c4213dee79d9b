-- By function or object of Tycho's, the values of the script's that it holds, such as the `f` of `ty.grad(f)`.
-- A compiled function is guarded against changes to those, and not to Tycho's own records beside them.
---@type table<function|table, any[]>
local wrapped = setmetatable({}, {__mode = "k"})

return wrapped
