-- Seeded random programs give the same compiled as not, in their results and in all that they write.
local ty = require "tycho"
local devices = require "spec.support.devices"
local programs = require "spec.support.programs"

local SEED = tonumber(os.getenv("TYCHO_SPEC_SEED")) or 1
local GROUPS, PROGRAMS_PER_GROUP, ROUNDS = 12, 6, 4

-- Two inputs are arguments and two are captured. The later rounds run as a graph, and with moved arguments.
local function outcomes(program, device, wrap)
  local captured, seen = programs.inputs(program, 1, device), {}
  local run = wrap(function(a, b) return programs.run(program, device, {a, captured[2], b, captured[4]}) end)
  for round = 1, ROUNDS do
    local fresh = programs.inputs(program, round, device)
    for _, position in ipairs{2, 4} do captured[position]:copy_(fresh[position]) end
    ty.seed(round)
    local kept = run(fresh[1], fresh[3])
    for _, tensor in ipairs{fresh[1], fresh[3], captured[2]:clone(), captured[4]:clone(), table.unpack(kept)} do
      seen[#seen + 1] = tensor
    end
  end
  return seen
end

devices.each("random programs", function(device)
  for group = 1, GROUPS do
    it("agree with the uncompiled ones, group " .. group, function()
      for i = 1, PROGRAMS_PER_GROUP do
        local program = programs.draw((SEED * GROUPS + group) * PROGRAMS_PER_GROUP + i, 4 * i)
        local want = outcomes(program, "cpu", function(f) return f end)
        for position, got in ipairs(outcomes(program, device, ty.compile)) do
          local agrees, difference = pcall(ty.assert_close, got:cpu(), want[position], {rtol = 0, atol = 0})
          assert(agrees and got:dtype() == want[position]:dtype(),
            ("tensor %d: %s\n%s"):format(position, difference, program.text))
        end
      end
    end)
  end
end)
