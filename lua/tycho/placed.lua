-- For a function of Tycho's that calls the user's own, whose errors must pass unchanged.
local core = require "tycho.core"

-- As pcall, but what fails inside gives a bare cause.
local attempt = core.internal.define("attempt", "work arguments?...", false, pcall)

local function settle(name, level, succeeded, ...)
  if succeeded then return ... end
  if type(...) ~= "string" then error(..., 0) end
  error(("%s: %s"):format(name, ...), level + 1)
end

---Calls `work`, and gives its errors `name` and the line of that level: 2 is the caller of whatever calls this.
---@param name string
---@param level integer
---@param work function
---@param ... any
---@return any ...
return function(name, level, work, ...)
  return settle(name, level, attempt(work, ...))
end
