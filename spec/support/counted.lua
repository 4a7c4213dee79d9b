local ty = require "tycho"

-- Gives the compiled function, and one that tells how often it has been recorded.
return function(f)
  local compiled = ty.compile(f)
  return compiled, function() return require("tycho.compile").count_recordings(compiled) end
end
