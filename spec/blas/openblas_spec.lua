-- Products and factorizations are right with each build of OpenBLAS that Debian has installed, at any thread count.
local process = require "spec.support.process"

local BATCHES = [[
  local ty = require "tycho"
  local function check(threads, shape, rounds)
    ty.seed(1)
    local a = ty.randn(shape) + ty.eye(shape[2]) * shape[2]
    ty.set_threads(1)
    local square, inverse = a:matmul(a), ty.linalg.inv(a)
    ty.set_threads(threads)
    for _ = 1, rounds do
      ty.assert_close(a:matmul(a), square, {rtol = 1e-4, atol = 1e-2})
      ty.assert_close(ty.linalg.inv(a), inverse, {rtol = 1e-3, atol = 1e-6})
    end
  end
  check(4, {48, 136, 136}, 20)
  check(256, {256, 160, 160}, 1)
  check(3, {1, 500, 500}, 1)
  print("right")
]]

describe("OpenBLAS", function()
  for _, build in ipairs{"pthread", "serial", "openmp"} do
    local listing <close> = assert(io.popen(("ls -d /usr/lib/*/openblas-%s 2>/dev/null"):format(build)))
    local folder = listing:read()
    if folder then
      it(("built as %s gives right results from many threads #large"):format(build), function()
        assert.equal("right\n", process.run(BATCHES, "LD_LIBRARY_PATH=" .. folder .. ":$LD_LIBRARY_PATH"))
      end)
    else
      pending(("built as %s (needs libopenblas0-%s)"):format(build, build))
    end
  end
end)
