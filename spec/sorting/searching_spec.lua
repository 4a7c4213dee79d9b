local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local NAN = 0 / 0

local function goes_before(a, b) return a < b or a == a and b ~= b end

local function position_of(value, sorted, right)
  local count = 0
  for _, element in ipairs(sorted) do
    if right and not goes_before(value, element) or goes_before(element, value) then count = count + 1 end
  end
  return count + 1
end

devices.each("searching and medians", function(device, tensor)
  local generator = ty.generator(5)
  local function drawn(shape, high, dtype)
    return ty.randint(-high, high, shape, {generator = generator, device = device}):to(dtype)
  end

  it("find each value in its own row, whatever the length and the layout", function()
    for _, dtype in ipairs{"bfloat16", "int64"} do
      for _, length in ipairs{0, 1, 2, 7, 64, 131} do
        local rows, values = drawn({length, 3}, 20, dtype):sort(1):t(), drawn({3, 150}, 22, dtype)
        for _, right in ipairs{false, true} do
          local want = values:totable()
          for y, row in ipairs(want) do
            local sorted = rows[y]:totable()
            for x, value in ipairs(row) do row[x] = position_of(value, sorted, right) end
          end
          expect.tensor(rows:searchsorted(values, {right = right}), want, "int64")
        end
      end
    end
  end)

  it("put NaN last, and take a number for every row", function()
    local sorted = tensor{{1, 2.5, NAN, NAN}, {-1, 0.0, 0.0, math.huge}}
    expect.tensor(sorted:searchsorted(NAN), {3, 5})
    expect.tensor(sorted:searchsorted(NAN, {right = true}), {5, 5})
    expect.tensor(sorted:searchsorted(-0.0, {right = true}), {1, 4})
    expect.tensor(sorted[1]:searchsorted(2.5), 2)
  end)

  it("compare a number exactly", function()
    expect.tensor(tensor({1, 2, 3}, "int8"):searchsorted(1000), 4)
    expect.tensor(tensor({1, 2, 3}, "int8"):searchsorted(1.5), 2)
    expect.tensor(tensor({2 ^ 24, 2 ^ 25}, "float32"):searchsorted((1 << 24) + 1), 2)
  end)

  it("find members across dtypes, and never NaN", function()
    expect.tensor(tensor{1, 2.5, NAN, 7, -0.0}:isin(tensor{7, 0, 1, 2}), {true, false, false, true, true})
    expect.tensor(tensor{NAN, 1}:isin(tensor{NAN}), {false, false})
    expect.tensor(tensor{1, 2}:isin(ty.zeros(0, {device = device})), {false, false})
  end)

  it("give the element that a stable sort puts in the middle", function()
    for _, case in ipairs{{"float32", 3}, {"float32", 100000}, {"int16", 300}} do
      for _, length in ipairs{1, 2, 24, 25, 1000} do
        local x = drawn({length, 5}, case[2], case[1])
        local sorted, order = x:sort(1)
        local values, positions = x:median(1)
        expect.tensor(values, sorted[(length + 1) // 2]:totable(), case[1])
        expect.tensor(positions, order[(length + 1) // 2]:totable())
      end
    end
  end)

  it("select from a row whose pivots are all poor", function()
    local rising = ty.range(1, 30000, {device = device})
    expect.tensor(ty.cat{rising, rising:flip(), rising, rising:flip()}:median(), 15000)
  end)

  it("give the first NaN of a row for its median", function()
    local values, positions = tensor{{1, NAN, 3, NAN, 2}, {5, 4, 3, 2, 1}}:median(2)
    expect.tensor(values, {NAN, 3})
    expect.tensor(positions, {2, 3})
  end)
end)
