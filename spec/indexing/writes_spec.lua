local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

devices.each("out and in-place targets", function(_, tensor)
  it("must have exactly the result's shape", function()
    local x = tensor{1, 2}
    expect.error(function() ty.add(x, x, {out = tensor{0, 0, 0}}) end, "add", "{2}", "{3}")
    expect.error(function() ty.add(x, x, {out = tensor{{0, 0}}}) end, "add", "{2}", "{1,2}")
    expect.error(function() ty.add(x, x, {out = {0, 0}}) end, "add", "out")
  end)

  it("may have a dtype that the result can be cast to", function()
    expect.tensor(ty.add(tensor{1, 2}, 1, {out = tensor{0.0, 0.0}}), {2, 3}, "float32")
    expect.tensor(ty.lt(tensor{1, 2}, 2, {out = tensor{7, 7}}), {1, 0}, "int64")
    expect.tensor(tensor({1}, "float16"):add_(tensor({0.5}, "float64")), {1.5}, "float16")
    expect.tensor(tensor({1}, "int8"):add_(tensor{256}), {1}, "int8")
  end)

  it("do not change the dtype that the result is computed in", function()
    local x = tensor({100}, "int8")
    expect.tensor(ty.add(x, x, {out = tensor({0}, "int32")}), {-56}, "int32")
  end)

  it("refuse floats into integers and numbers into bools, and stay as they were", function()
    local counts, flags = tensor{4, 6}, tensor{true, false}
    expect.error(function() counts:add_(0.5) end, "add", "float32", "int64")
    expect.error(function() counts:div_(2) end, "div", "float32", "int64")
    expect.error(function() ty.add(counts, 1, {out = flags}) end, "add", "bool")
    expect.tensor(counts, {4, 6})
    expect.tensor(flags, {true, false})
  end)

  it("refuse views whose elements share memory", function()
    local five, row = tensor{5}, tensor{1, 2, 3}
    local stretched = five:expand(2)
    expect.error(function() stretched:mul_(tensor{3, 4}) end, "mul")
    expect.error(function() stretched:fill_(1) end, "fill")
    expect.error(function() stretched:copy_(tensor{3, 4}) end, "copy")
    expect.error(function() ty.neg(tensor{3, 4}, {out = stretched}) end, "neg")
    expect.error(function() stretched[{{}}] = tensor{3, 4} end)
    expect.error(function() row:unfold(1, 2, 1):add_(1) end, "add")
    expect.tensor(five, {5})
    expect.tensor(row, {1, 2, 3})
  end)

  it("accept windows that do not overlap", function()
    local row = tensor{1, 2, 3, 4, 5}
    row:unfold(1, 2, 3):add_(10)
    expect.tensor(row, {11, 12, 3, 14, 15})
  end)
end)

devices.each("a target that overlaps an input", function(_, tensor)
  it("is copied as if read first, in both directions", function()
    local forward, backward = tensor{10, 20, 30, 40}, tensor{10, 20, 30, 40}
    forward[{{2, 4}}]:copy_(forward[{{1, 3}}])
    backward[{{1, 3}}] = backward[{{2, 4}}]
    expect.tensor(forward, {10, 10, 20, 30})
    expect.tensor(backward, {20, 30, 40, 40})
  end)

  it("is updated as if read first across threads and blocks", function()
    local count = 200003
    local values = reference.integers(count, -99, 99)
    local x = tensor(values, "int32")
    x[{{2, count}}]:add_(x[{{1, count - 1}}])
    expect.values(x, reference.map(values, function(value, i) return value + (values[i - 1] or 0) end))
  end)

  it("may be the input's transpose", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(x:copy_(x:t()), {{1, 3}, {2, 4}})
    expect.tensor(x:sub_(x:t()), {{0, 1}, {-1, 0}})
  end)

  it("may hold the row or the element that is broadcast over it", function()
    local matrix, vector = tensor{{1, 2}, {3, 4}, {5, 6}}, tensor{2, 3, 4}
    expect.tensor(matrix:sub_(matrix[1]), {{0, 0}, {2, 2}, {4, 4}})
    expect.tensor(vector:mul_(vector:select(1, 1)), {4, 6, 8})
  end)

  it("may be the input itself", function()
    local x = tensor{1, 2, 3}
    expect.tensor(x:mul_(x), {1, 4, 9})
    expect.tensor(x:copy_(x), {1, 4, 9})
  end)

  it("may be the out of a product, a reduction, index_select or cat", function()
    local x = tensor{{1.0, 2.0}, {3.0, 4.0}}
    expect.tensor(ty.matmul(x, x, {out = x}), {{7, 10}, {15, 22}})
    expect.tensor(ty.index_select(x, 1, tensor{2, 1}, {out = x}), {{15, 22}, {7, 10}})
    expect.tensor(ty.cat({x[{{2, 2}}], x[{{1, 1}}]}, 1, {out = x}), {{7, 10}, {15, 22}})
    x:sum(2, {out = x[2]})
    expect.tensor(x, {{7, 10}, {17, 37}})
  end)
end)

describe("a division by zero on the CPU", function()
  it("leaves the target as it was", function()
    local x, divisors = ty.full({200003}, 8), ty.full({200003}, 2)
    divisors[200003] = 0
    expect.error(function() x:floor_divide_(divisors) end, "floor_divide", "zero")
    expect.filled(x, 8)
  end)
end)
