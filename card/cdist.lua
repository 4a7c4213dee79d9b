local ty = require "tycho"
local device = arg[1]
local arena = ty.allocator(device)
local function peak(f) collectgarbage(); arena:reset_peak(); local b = arena:stats().in_use; f(); return (arena:stats().peak_in_use - b) / 1e6 end
local a, b = ty.randn{2000, 356, device = device}, ty.randn{2000, 356, device = device}
for _, p in ipairs(device == "cpu" and {2} or {2, 1, math.huge}) do
  print("cdist p", p, "forward MB", peak(function() a:cdist(b, {p = p}) end), "with backward MB",
    peak(function() ty.grad(function(x) return x[1]:cdist(x[2], {p = p}):sum() end){a, b} end))
end
for _, offset in ipairs{0, 1e3, 1e6} do
  local x = {a:narrow(1, 1, 60) + offset, b:narrow(1, 1, 70) + offset}
  local w = {x[1]:to("float64"), x[2]:to("float64")}
  local function ref(y) return (y[1]:unsqueeze(2) - y[2]):norm(-1, {p = 2}) end
  local g, gw = ty.grad(function(y) return y[1]:cdist(y[2]):sum() end)(x)[1], ty.grad(function(y) return ref(y):sum() end)(w)[1]
  print(offset, (x[1]:cdist(x[2]) / ref(w) - 1):abs():max():item(), ((g - gw):abs():max() / gw:abs():max()):item())
end
