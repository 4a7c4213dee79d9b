-- Seeded random programs give the same compiled as not, in their results and in all that they write.
local ty = require "tycho"
local devices = require "spec.support.devices"
local programs = require "spec.support.programs"

local SEED = require "spec.support.seed"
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

local function compare(program, device, outcomes_on, ...)
  local want = outcomes_on("cpu", function(f) return f end, ...)
  for position, got in ipairs(outcomes_on(device, ty.compile, ...)) do
    local agrees, difference = pcall(ty.assert_close, got:cpu(), want[position], {rtol = 0, atol = 0})
    assert(agrees and got:dtype() == want[position]:dtype(),
      ("tensor %d: %s\n%s"):format(position, difference, program.text))
  end
end

devices.each("random programs", function(device)
  for group = 1, GROUPS do
    it("agree with the uncompiled ones, group " .. group, function()
      for i = 1, PROGRAMS_PER_GROUP do
        local program = programs.draw((SEED * GROUPS + group) * PROGRAMS_PER_GROUP + i, 4 * i)
        compare(program, device, function(...) return outcomes(program, ...) end)
      end
    end)
  end

  for _, dtype in ipairs{"complex64", "complex128"} do
    it("agree with the uncompiled ones in " .. dtype, function()
      for i = 1, PROGRAMS_PER_GROUP do
        local program = programs.draw(SEED * PROGRAMS_PER_GROUP + i, 4 * i, dtype)
        compare(program, device, function(...) return outcomes(program, ...) end)
      end
    end)
  end
end)

-- The programs read numbers and tensors from upvalues, fields and globals. Those change between calls, and in every
-- other program during them too.
local function outcomes_with_state(program, device, wrap, changes_state)
  local inputs, globals, scale, seen = programs.inputs(program, 1, device), {shift = 0}, 1, {}
  local state = {captured = {inputs[2], inputs[4]}, turns = 0}
  local shifted = load("return function(x) return x + shift end", "=globals", "t", globals)()
  local run = wrap(function(a, b)
    local captured = state.captured
    if changes_state then state.turns, captured[1], captured[2] = state.turns + 1, captured[2], captured[1] end
    local given = {a * (scale + state.turns % 2), captured[1], shifted(b), captured[2]}
    return programs.run(program, device, given)
  end)
  local changes = {
    function() end,
    function() scale = 1 - scale end,
    function() globals.shift = 1 - globals.shift end,
    function() state.turns = state.turns + 1 end,
    function(fresh) state.captured[2] = fresh[4] end,
    function(fresh) state.captured = {fresh[2], fresh[4]} end,
  }
  for round = 1, 2 * ROUNDS do
    local fresh = programs.inputs(program, round, device)
    for i = 1, 2 do state.captured[i]:copy_(fresh[2 * i]) end
    changes[ty.randint(1, #changes, {}, {generator = ty.generator(round * #program.text)}):item()](fresh)
    ty.seed(round)
    local kept = run(fresh[1], fresh[3])
    for _, tensor in ipairs{state.captured[1], state.captured[2], table.unpack(kept)} do
      seen[#seen + 1] = tensor:clone()
    end
  end
  seen[#seen + 1] = ty.tensor(state.turns)
  return seen
end

devices.each("random programs with Lua state", function(device)
  for group = 1, GROUPS // 2 do
    it("agree with the uncompiled ones, group " .. group, function()
      for i = 1, PROGRAMS_PER_GROUP do
        local program = programs.draw((SEED * GROUPS + group) * PROGRAMS_PER_GROUP + i, 4 * i)
        compare(program, device, function(...) return outcomes_with_state(program, ...) end, i % 2 == 0)
      end
    end)
  end
end)
