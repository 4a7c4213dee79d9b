local ty = require "tycho"
for _, d in ipairs{"complex64", "complex128"} do for _, n in ipairs{256, 1024, 2048} do
  local a = ty.randn{n, n, dtype = d, device = "cuda"}; local best = 1e9
  for _ = 1, 8 do local t = ty.clock(); a:matmul(a); ty.cuda.synchronize(); best = math.min(best, ty.clock() - t) end
  io.write(("%.0f "):format(best * 1e6))
end end print()
