local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"
local reference = require "spec.support.reference"

-- Every draw is seeded, and every bound is at least five standard errors wide.
local DRAWS = 40001

local function moment(values, power)
  local sum = 0
  for _, value in ipairs(values) do sum = sum + value ^ power end
  return sum / #values
end

local function shares(values)
  local share = {}
  for _, value in ipairs(values) do share[value] = (share[value] or 0) + 1 / #values end
  return share
end

local function sorted(values)
  table.sort(values)
  return values
end

devices.each("random numbers", function(device, tensor)
  before_each(function() ty.seed(1) end)

  it("repeat after the same seed, and only then", function()
    local function draw() return ty.rand{16, device = device}:totable() end
    local first = draw()
    assert.are_not.same(first, draw())
    ty.seed(2)
    assert.are_not.same(first, draw())
    ty.seed(1)
    assert.are.same(first, draw())
  end)

  it("go on from a saved state, in any generator", function()
    local path, own = os.tmpname(), ty.generator(0)
    finally(function() os.remove(path); os.remove(path .. ".npy") end)
    ty.seed(-7)
    ty.rand{3, device = device}
    ty.save(path .. ".npy", ty.default_generator():state())
    local want = ty.randn{5, device = device}
    assert.equal(own, own:load_state_(ty.load(path .. ".npy", {device = device})))
    assert.is_true(ty.randn{5, device = device, generator = own}:equal(want))
    ty.default_generator():load_state_(ty.load(path .. ".npy"))
    collectgarbage()
    assert.is_true(ty.randn{5, device = device}:equal(want))
    expect.error(function() own:load_state_(want) end, "load_state_", "generator's state")
    expect.error(ty.compile(function() return (own:state()) end), "cannot be compiled")
  end)

  it("are not drawn by a call that runs out of memory", function()
    local x = ty.ones{1 << 18, device = device}
    local arena, baseline = memory.settle(device)
    local _ <close> = memory.limit(arena, baseline + x:nbytes() * 3 // 2)
    local before = ty.default_generator():state()
    expect.error(function() ty.nn.dropout(x) end, "out of memory")
    expect.error(function() ty.nn.Linear(1, 1 << 18, {device = device}) end, "out of memory")
    assert.is_true(ty.default_generator():state():equal(before))
  end)

  it("come from a generator without disturbing the default one", function()
    local function draw(generator) return ty.randn{16, device = device, generator = generator}:totable() end
    local from_default = draw()
    ty.seed(1)
    local generator = ty.generator(7)
    local first = draw(generator)
    assert.are_not.same(first, draw(generator))
    assert.are.same(first, draw(ty.generator(7)))
    assert.are.same(from_default, draw())
  end)

  it("are those of Philox's published answer for the seed 0", function()
    local x, y, z, w = 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8
    local function draw(from, count, dtype)
      return from{count, dtype = dtype, device = device, generator = ty.generator(0)}
    end
    local function narrow(word) return (word >> 8) / 2 ^ 24 end
    local function wide(high, low) return ((high << 32 | low) >> 11) / 2 ^ 53 end
    local function normals(positive, turns)
      local radius, angle = math.sqrt(-2 * math.log(positive)), 2 * math.pi * turns
      return {radius * math.cos(angle), radius * math.sin(angle)}
    end
    assert.are.same({narrow(x), narrow(y), narrow(z), narrow(w)}, draw(ty.rand, 4):totable())
    assert.are.same({wide(x, y), wide(z, w)}, draw(ty.rand, 2, "float64"):totable())
    local pairs_of_normals = {normals(x / 2 ^ 32, narrow(y)), normals(z / 2 ^ 32, narrow(w))}
    expect.values(draw(ty.randn, 4), reference.flatten(pairs_of_normals), {atol = 1e-5})
    expect.values(draw(ty.randn, 2, "float64"), normals(1 - wide(x, y), wide(z, w)), {atol = 1e-12})
  end)

  it("keep their values far into a draw, for a seed with all its bits", function()
    local options = {device = device, generator = ty.generator(0x123456789abcdef)}
    local function weighed(x) return (x:to("int64") * ty.range(1, #x, {device = device})):sum():item() end
    assert.are.same({4128034766443, 255196952, 251622243}, {
      weighed(ty.rand({1003}, options) * 2 ^ 24), weighed(ty.randint(1, 1000, {1003}, options)),
      weighed(ty.randperm(1003, options)),
    })
  end)

  it("start alike however many are drawn", function()
    for _, dtype in ipairs(dtypes.floats) do
      local function draw(count) return ty.randn{count, dtype = dtype, device = device, generator = ty.generator(3)} end
      local most = draw(50001)
      for _, count in ipairs{1, 2, 3, 67, 20002} do assert.is_true(draw(count):equal(most:narrow(1, 1, count))) end
    end
  end)

  for _, dtype in ipairs(dtypes.floats) do
    it("rand is uniform and below 1 in " .. dtype, function()
      local values = ty.rand{DRAWS, dtype = dtype, device = device}:totable()
      assert.is_near(1 / 2, moment(values, 1), 0.01)
      assert.is_near(1 / 3, moment(values, 2), 0.01)
      assert.is_true(math.min(table.unpack(values)) >= 0 and math.max(table.unpack(values)) < 1)
    end)

    it("randn has a normal's moments in " .. dtype, function()
      local values = ty.randn{DRAWS, dtype = dtype, device = device}:totable()
      assert.is_near(0, moment(values, 1), 0.03)
      assert.is_near(1, moment(values, 2), 0.04)
      assert.is_near(3, moment(values, 4), 0.3)
      assert.is_near(0, moment(reference.map(values, function(x, i) return x * (values[i + 1] or 0) end), 1), 0.03)
    end)
  end

  it("randint includes both ends evenly", function()
    local x = ty.randint(-1, 2, {DRAWS, device = device})
    assert.are.equal("int64", x:dtype())
    local share = shares(x:totable())
    for value = -1, 2 do assert.is_near(0.25, share[value], 0.015) end
    assert.is_near(1, share[-1] + share[0] + share[1] + share[2], 1e-9)
    expect.tensor(ty.randint(5, 5, {2, dtype = "uint8", device = device}), {5, 5}, "uint8")
  end)

  it("randint covers wide spans without bias", function()
    local function negative_share(low, high)
      return shares(reference.map(ty.randint(low, high, {DRAWS, device = device}):totable(),
        function(value) return value < 0 end))[true]
    end
    assert.is_near(1 / 2, negative_share(math.mininteger, math.maxinteger), 0.015)
    assert.is_near(1 / 3, negative_share(-(1 << 62), math.maxinteger), 0.015)
  end)

  it("randperm shuffles 1 to n", function()
    local x = ty.randperm(1025, {device = device})
    local in_order = reference.map(x:totable(), function(_, i) return i end)
    assert.are.same({"int64", device}, {x:dtype(), x:device()})
    assert.are_not.same(in_order, x:totable())
    assert.are.same(in_order, sorted(x:totable()))
    expect.tensor(ty.randperm(0, {device = device}), {})
  end)

  it("multinomial with replacement follows the weights", function()
    local x = ty.multinomial(tensor{1.0, 0.0, 3.0}, DRAWS, {replacement = true})
    assert.are.same({"int64", device}, {x:dtype(), x:device()})
    local share = shares(x:totable())
    assert.is_near(0.25, share[1], 0.015)
    assert.is_nil(share[2])
    assert.is_near(0.75, share[3], 0.015)
  end)

  it("multinomial without replacement draws each position once", function()
    assert.are.same({1, 3, 4}, sorted(ty.multinomial(tensor{5.0, 0.0, 0.01, 2.0}, 3):totable()))
  end)

  it("multinomial draws each row apart", function()
    expect.tensor(ty.multinomial(tensor{{0.0, 1.0}, {1.0, 0.0}}, 2, {replacement = true}), {{2, 2}, {1, 1}})
    local firsts = ty.multinomial(tensor{{1.0, 3.0}}:expand(4000, 2), 1):totable()
    assert.is_near(0.75, shares(reference.flatten(firsts))[2], 0.04)
  end)

  it("refuse what cannot be drawn", function()
    expect.error(function() ty.rand{2, dtype = "int32", device = device} end, "rand", "int32")
    expect.error(function() ty.randint(3, 2, {1, device = device}) end, "randint")
    expect.error(function() ty.randint(0, 256, {1, dtype = "uint8", device = device}) end, "randint", "uint8")
    expect.error(function() ty.randperm(-1, {device = device}) end, "randperm", "-1")
    expect.error(function() ty.rand{1, generator = 5, device = device} end, "rand", "generator")
    expect.error(function() ty.multinomial(tensor{1.0, 1.0}, 3):totable() end, "multinomial")
    for _, weights in ipairs{{0.0, 0.0}, {2.0, -1.0}, {1.0, 0 / 0}, {1.0, math.huge}} do
      expect.error(function() ty.multinomial(tensor(weights), 1):totable() end, "multinomial")
    end
  end)
end)

devices.gpu("one seed gives the CPU's numbers", function(gpu)
  local draws = {
    {"rand", function(device) return ty.rand{200003, device = device} end},
    {"rand in float64", function(device) return ty.rand{1025, dtype = "float64", device = device} end},
    {"rand in bfloat16", function(device) return ty.rand{17, dtype = "bfloat16", device = device} end},
    {"randn", function(device) return ty.randn{1025, device = device} end, atol = 1e-4},
    {"randint", function(device) return ty.randint(-5, 1 << 40, {1025, device = device}) end},
    {"randperm", function(device) return ty.randperm(1025, {device = device}) end},
    {"multinomial", function(device) return ty.multinomial(ty.range(1.0, 9, 1, {device = device}), 5) end},
  }
  for _, case in ipairs(draws) do
    local name, draw = table.unpack(case)
    it("for " .. name .. ", draw after draw", function()
      ty.seed(3)
      local first, second = draw("cpu"), draw("cpu")
      ty.seed(3)
      expect.values(draw(gpu), first:totable(), {device = gpu, atol = case.atol})
      expect.values(draw(gpu), second:totable(), {device = gpu, atol = case.atol})
    end)
  end
end)
