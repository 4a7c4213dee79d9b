-- The CPU's products of halves, bytes and quantised matrices, with each instruction set that this processor has.
local process = require "spec.support.process"

local CHECK = [[
  local ty = require "tycho"
  if ty.info().isa ~= os.getenv("TYCHO_ISA") then return end
  for _, check in pairs(require "spec.support.narrow_products") do
    ty.seed(1)
    ty.set_threads(3)
    check()
  end
  io.write("passed")
]]

describe("the micro-kernels", function()
  for _, isa in ipairs{"baseline", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16"} do
    it("are right with " .. isa, function()
      local output = process.run(CHECK, "TYCHO_ISA=" .. isa)
      if output == "" and isa ~= "baseline" then return pending("needs " .. isa) end
      assert.equal("passed", output)
    end)
  end
end)
