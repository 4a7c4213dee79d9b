local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local function ones(count)
  return reference.integers(count, 1, 1)
end

devices.each("stack", function(device, tensor)
  it("adds a dimension anywhere, and promotes", function()
    local a, b = tensor{1, 2}, tensor{3.5, 4}
    expect.tensor(ty.stack{a, b}, {{1, 2}, {3.5, 4}}, "float32")
    expect.tensor(ty.stack({a, b}, -1), {{1, 3.5}, {2, 4}})
    expect.tensor(ty.stack{tensor(1), tensor(2)}, {1, 2})
  end)

  it("reads its parts before it writes over them", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(ty.stack({x[2], x[1]}, 1, {out = x}), {{3, 4}, {1, 2}})
  end)

  it("refuses parts that do not fit, and then leaves out alone", function()
    local out = tensor{{7}, {7}}
    expect.error(function() ty.stack({tensor{1}, tensor{1, 2}}, {out = out}) end, "stack", "{1}", "{2}")
    expect.error(function() ty.stack({tensor{1}, tensor{2}}, 3, {out = out}) end, "stack", "dimension 3")
    expect.error(function() ty.stack{} end, "stack", "at least one")
    expect.error(function() ty.stack{ty.zeros(ones(16)):to(device)} end, "stack", "16")
    expect.tensor(out, {{7}, {7}})
  end)
end)

devices.each("tile", function(_, tensor)
  it("matches its counts to the last dimensions", function()
    expect.tensor(tensor{{1, 2}, {3, 4}}:tile(2), {{1, 2, 1, 2}, {3, 4, 3, 4}})
    expect.tensor(tensor{1, 2}:tile(2, 1), {{1, 2}, {1, 2}})
    expect.tensor(tensor(5):tile{3}, {5, 5, 5})
    expect.shape(tensor{1, 2}:tile(3, 0), {3, 0})
  end)

  it("works with no dimension to spare", function()
    local shape, repeats = ones(16), ones(16)
    shape[15], shape[16], repeats[15], repeats[16] = 2, 2, 2, 2
    expect.tensor(tensor{1, 2, 3, 4}:view(shape):tile(repeats):view(4, 4),
      {{1, 2, 1, 2}, {3, 4, 3, 4}, {1, 2, 1, 2}, {3, 4, 3, 4}})
  end)

  it("refuses at once a count that is negative or too large", function()
    expect.error(function() tensor{}:tile(-1) end, "tile", "{-1}", "negative")
    expect.error(function() tensor{1, 2, 3, 4}:tile(1 << 62) end, "tile", "{4611686018427387904}", "too large")
    expect.error(function() tensor{1, 2}:tile(1 << 40, 1 << 40) end, "tile", "too large")
    expect.error(function() tensor{1, 2}:tile(1 << 50) end, "tile", "out of memory")
  end)
end)

devices.each("flip and roll", function(_, tensor)
  it("take every element when no dimension is given", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.tensor(x:flip(), {{6, 5, 4}, {3, 2, 1}})
    expect.tensor(x:roll(1), {{6, 1, 2}, {3, 4, 5}})
    expect.tensor(tensor(5):roll(3), 5)
  end)

  it("take several dimensions, and any shift", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.tensor(x:flip(-1, 1), {{6, 5, 4}, {3, 2, 1}})
    expect.tensor(x:roll({1, -1}, {1, 2}), {{5, 6, 4}, {2, 3, 1}})
    for _, shift in ipairs{math.maxinteger, math.mininteger} do expect.tensor(x[1]:roll(shift), {3, 1, 2}) end
  end)

  it("copy even where nothing moves", function()
    local x = tensor{{1, 2}}
    x:flip(1):fill_(0)
    x:roll(0):fill_(0)
    expect.tensor(x, {{1, 2}})
  end)

  it("refuse bad dimensions", function()
    local x = tensor{{1, 2}}
    expect.error(function() x:flip(2, -1) end, "flip", "twice")
    expect.error(function() x:flip(0) end, "flip", "count from 1")
    expect.error(function() x:roll(1, 3) end, "roll", "dimension 3")
    expect.error(function() x:roll({1, 1}) end, "roll", "a shift for each")
    expect.error(function() x:roll(1, {1, 2}) end, "roll", "a shift for each")
  end)
end)

devices.each("pad", function(device, tensor)
  it("fills the margins in each mode", function()
    local x = tensor{1, 2, 3}
    expect.tensor(x:pad{2, 1, value = 9}, {9, 9, 1, 2, 3, 9})
    expect.tensor(x:pad{2, 1, mode = "reflect"}, {3, 2, 1, 2, 3, 2})
    expect.tensor(x:pad{4, 1, mode = "replicate"}, {1, 1, 1, 1, 1, 2, 3, 3})
    expect.tensor(x:pad{3, 1, mode = "circular"}, {1, 2, 3, 1, 2, 3, 1})
  end)

  it("crops by negative amounts, and pads nothing", function()
    expect.tensor(tensor{{1, 2, 3}, {4, 5, 6}}:pad{-1, 1, 0, -1}, {{2, 3, 0}})
    expect.tensor(tensor{1, 2}:pad{-2, 1}, {0})
    expect.tensor(tensor{}:pad{1, 1, value = 7}, {7, 7})
  end)

  it("reaches the first of 16 dimensions", function()
    local amounts = reference.integers(32, 0, 0)
    amounts[31] = 1
    expect.tensor(ty.ones(ones(16)):to(device):pad(amounts):flatten(), {0, 1})
  end)

  it("refuses amounts, modes and values that do not fit", function()
    local x = tensor({1, 2, 3}, "int8")
    expect.error(function() x:pad{1} end, "pad", "two amounts")
    expect.error(function() x:pad{1, 1, 1, 1} end, "pad", "got 4")
    expect.error(function() x:pad(ones(34)) end, "pad", "amounts", "34")
    expect.error(function() x:pad{-2, -2} end, "pad", "-2")
    expect.error(function() x:pad{math.maxinteger, math.maxinteger} end, "pad", "9223372036854775807")
    expect.error(function() x:pad{math.mininteger, math.mininteger} end, "pad", "-9223372036854775808")
    expect.error(function() x:pad{3, 0, mode = "reflect"} end, "pad", "size of 4")
    expect.error(function() x:pad{0, 4, mode = "circular"} end, "pad", "size of 4")
    expect.error(function() tensor{}:pad{0, 1, mode = "replicate"} end, "pad", "size of 1")
    expect.error(function() x:pad{1, 1, mode = "edge"} end, "pad", "edge", "replicate")
    expect.error(function() x:pad{1, 1, mode = "reflect", value = 1} end, "pad", "value")
    expect.error(function() x:pad{1, 1, value = 300} end, "pad", "300", "int8")
  end)
end)

devices.each("tril and triu", function(device, tensor)
  it("take oblong views at every diagonal", function()
    local x = ty.range(1, 54, {device = device}):view(2, 3, 9)
    for _, view in ipairs{x:transpose(2, 3), x:narrow(3, 2, 8)} do
      for diagonal = -10, 10 do
        assert.is_true(view:tril(diagonal):equal(view:clone():tril(diagonal)))
        assert.is_true(view:triu(diagonal):equal(view:clone():triu(diagonal)))
      end
    end
  end)

  it("clear NaN and infinities too", function()
    local x = tensor{{1, 0 / 0}, {math.huge, 4}}
    expect.tensor(x:tril(), {{1, 0}, {math.huge, 4}})
    expect.tensor(x:triu(), {{1, 0 / 0}, {0, 4}})
  end)

  it("take any diagonal", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.tensor(x:triu(1), {{0, 2, 3}, {0, 0, 6}})
    expect.tensor(x:tril(math.maxinteger), x:totable())
    expect.tensor(x:triu(math.mininteger), x:totable())
    expect.filled(x:tril(math.mininteger), 0)
    expect.filled(x:triu(math.maxinteger), 0)
  end)

  it("read their operand before they write over it", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(x:t():triu{out = x}, {{1, 3}, {0, 4}})
  end)

  it("refuse a vector, and a write through a broadcast", function()
    local row = tensor{1, 2}
    expect.error(function() row:tril() end, "tril", "{2}")
    expect.error(function() row:expand(2, 2):triu_() end, "triu_", "overlap")
    expect.tensor(row, {1, 2})
  end)
end)

describe("strings", function()
  it("are stacked, tiled, flipped and rolled", function()
    local x = ty.tensor{"a", "b\0c"}
    expect.tensor(ty.stack{x:flip(), x:roll(2)}:tile(1, 2), {{"b\0c", "a", "b\0c", "a"}, {"a", "b\0c", "a", "b\0c"}})
  end)
end)

devices.each("more than 2^31 elements #large", function(device)
  it("are padded", function()
    local x = ty.range(1, 32771, {device = device}):remainder(251):to("uint8"):expand(65539, 32771)
    local padded <close> = x:pad({1, 0, 0, 1}, {mode = "replicate"})
    assert.are.same({1, 1, 32771 % 251}, {padded:get(65540, 1), padded:get(65540, 2), padded:get(65540, 32772)})
  end)
end)

devices.each("arranging by other operations", function(_, tensor)
  it("makes and takes diagonals", function()
    expect.tensor(tensor{1, 2}:diag(), {{1, 0}, {0, 2}})
    expect.tensor(tensor{{true}, {false}}:diag_embed(-1):select(2, 2), {{true, false}, {false, false}})
    local x = tensor({{100, 2, 3}, {4, 100, 6}}, "int8")
    expect.tensor(x:diag(1):fill_(0), {0, 0})
    expect.tensor(x:diag(1), {2, 6})
    expect.tensor(x:trace(), 200, "int64")
    expect.error(function() x:unsqueeze(1):diag() end, "diag", "a vector or a matrix", "{1,2,3}")
    expect.error(function() x[1]:trace() end, "trace", "{3}")
  end)

  it("unbinds into views", function()
    local x = tensor{{1, 2}, {3, 4}}
    local columns = x:unbind(-1)
    columns[2]:fill_(0)
    expect.tensor(columns[1], {1, 3})
    expect.tensor(x:unbind()[2], {3, 0})
    assert.same({2, 0}, {#columns, #x:narrow(1, 1, 0):unbind()})
  end)

  it("spans a grid either way", function()
    local rows, columns = ty.meshgrid(tensor{1, 2}, tensor{3, 4, 5})
    expect.tensor(rows * 10 + columns, {{13, 14, 15}, {23, 24, 25}})
    local x, y = ty.meshgrid(tensor{1, 2}, tensor{3, 4, 5}, {indexing = "xy"})
    expect.tensor(x * 10 + y, {{13, 23}, {14, 24}, {15, 25}})
    expect.error(function() ty.meshgrid(x) end, "meshgrid", "vectors", "{3,2}")
  end)

  it("repeats by a count or by several", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(x:repeat_interleave(2), {1, 1, 2, 2, 3, 3, 4, 4})
    expect.tensor(x:repeat_interleave(tensor{2}, -1), {{1, 1, 2, 2}, {3, 3, 4, 4}})
    expect.tensor(x:repeat_interleave(tensor({0, 3, 0, 1}, "uint8")), {2, 2, 2, 4})
    expect.shape(x:repeat_interleave(0, 1), {0, 2})
    expect.error(function() x:repeat_interleave(tensor{1, -1}, 1) end, "repeat_interleave", "negative")
    expect.error(function() x:repeat_interleave(tensor{1, 1}) end, "repeat_interleave", "4 repeats", "{2}")
    expect.error(function() x:repeat_interleave(tensor{1 << 62}) end, "repeat_interleave", "limit")
  end)

  it("takes differences", function()
    local x = tensor{{1, 4, 9, 16}, {0, 0, 0, 1}}
    expect.tensor(x:diff(), {{3, 5, 7}, {0, 0, 1}})
    expect.tensor(x:diff(2), {{2, 2}, {0, 1}})
    expect.tensor(x:diff(1, 1), {{-1, -4, -9, -15}})
    expect.shape(x:diff(math.maxinteger), {2, 0})
    expect.tensor(tensor{true, true, false}:diff(), {false, true})
  end)
end)

describe("diag", function()
  it("puts empty strings around strings", function()
    assert.are.same({{"a", ""}, {"", "b"}}, ty.tensor{"a", "b"}:diag():totable())
  end)
end)
