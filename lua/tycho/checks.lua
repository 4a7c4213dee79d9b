-- For public functions written in Lua. They raise bare causes: the binding adds the caller's line and their name.
local core = require "tycho.core"

local checks = {}

function checks.refuse(format, ...)
  error(format:format(...), 0)
end

function checks.argument(is_valid, expected, name, value)
  if not is_valid then checks.refuse("expected %s for '%s', got %s", expected, name, core.internal.describe(value)) end
end

function checks.tensor(value, name)
  checks.argument(core.functions.is_tensor(value), "a tensor", name, value)
end

return checks
