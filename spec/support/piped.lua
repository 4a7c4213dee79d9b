local screen = require "tycho.terminal.screen"

-- The lines that `action` prints to a pipe, wherever the specs run.
return function(action, ...)
  local real_print, real_screen, lines = print, screen.of, {}
  function _G.print(...)
    local values = table.pack(...)
    for i = 1, values.n do values[i] = tostring(values[i]) end
    for line in (table.concat(values, " ") .. "\n"):gmatch("(.-)\n") do lines[#lines + 1] = line end
  end
  function screen.of() return {columns = 80, rows = 40} end
  local succeeded, message = pcall(action, ...)
  _G.print, screen.of = real_print, real_screen
  assert(succeeded, message)
  return lines
end
