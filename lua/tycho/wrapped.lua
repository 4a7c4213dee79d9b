-- By function or object of Tycho's, the one value of the script's that it holds, such as the `f` of `ty.grad(f)`.
-- A compiled function is guarded against changes to that value, and not to Tycho's own books beside it.
---@type table<function|table, any>
local wrapped = setmetatable({}, {__mode = "k"})

return wrapped
