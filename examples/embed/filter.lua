-- Leaves a fading trail behind whatever moves. The host gives this chunk the module, and calls what it returns.
local ty = ...

local FADE = 0.5
local trail

---@param frame tycho.Tensor The host's own pixels, as uint8, height by width. They are gone after the call.
return function(frame)
  local light = frame:to("float32")
  trail = trail and ty.maximum(light, trail * FADE) or light
  frame:copy_(trail)
end
