local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

devices.each("labels", function(device, tensor)
  local uses = {
    one_hot = function(labels) return (labels:one_hot(3)) end,
    bincount = function(labels) return (labels:bincount()) end,
    embedding = function(labels) return (ty.nn.embedding(labels, ty.eye(3, {device = device}))) end,
  }

  it("become rows of one_hot, as many as asked for or as needed", function()
    expect.tensor(tensor{3, 1}:one_hot(), {{0, 0, 1}, {1, 0, 0}}, "int64")
    expect.tensor(tensor(2):one_hot(3), {0, 1, 0})
    expect.shape(tensor({}, "int64"):one_hot(), {0, 0})
    assert.are.equal(255, tensor({255}, "uint8"):one_hot(600):argmax():item())
  end)

  it("are counted, or weighed, by bincount", function()
    local labels = tensor{3, 1, 3}
    expect.tensor(labels:bincount(), {1, 0, 2}, "int64")
    expect.tensor(labels:bincount{minlength = 4}, {1, 0, 2, 0})
    expect.tensor(labels:bincount{weights = tensor{0.5, 1, 2}, minlength = 2}, {1, 0, 2.5}, "float32")
    expect.tensor(labels:bincount(tensor{1, 2, 3}), {2, 0, 4}, "float64")
    expect.tensor(tensor({}, "int64"):bincount(), {})
  end)

  it("are counted by the thousand, into few bins or many", function()
    for _, bins in ipairs{3, 5000} do
      local labels, counts = reference.integers(40001, 1, bins), reference.integers(bins, 0, 0)
      for _, label in ipairs(labels) do counts[label] = counts[label] + 1 end
      expect.values(tensor(labels):bincount{minlength = bins}, counts)
    end
  end)

  it("are weighed without drift, and with the same bits on every run", function()
    local count = 1 << 18
    expect.near(tensor{1}:expand(count):bincount(tensor{0.1}:expand(count)), {0.1 * count})
    local labels, weights = ty.randint(1, 9, {count}):to(device), ty.randn{count, dtype = "float64", device = device}
    expect.repeatable(function() return labels:bincount(weights) end)
  end)

  it("pick rows of an embedding, which are copies", function()
    local weight = tensor{{1, 2}, {3, 4}}
    expect.tensor(ty.nn.embedding(tensor{{2, 1, 2}}, weight), {{{3, 4}, {1, 2}, {3, 4}}})
    ty.nn.embedding(tensor(1), weight):fill_(0)
    expect.tensor(weight, {{1, 2}, {3, 4}})
  end)

  for _, name in ipairs{"one_hot", "bincount", "embedding"} do
    it("below 1, huge or not integers are refused by " .. name, function()
      local use = uses[name]
      for _, bad in ipairs{0, -1, math.mininteger} do
        expect.error(function() use(tensor{1, bad}):totable() end, name, bad .. " is no label", "count from 1")
      end
      expect.error(function() use(tensor{math.maxinteger}):totable() end, name, "9223372036854775807")
      expect.error(function() use(tensor{-1}:to("uint64")):totable() end, name, "label")
      expect.error(function() use(tensor{1.0}) end, name, "float32")
      expect.error(function() use(tensor{true}) end, name, "bool")
    end)
  end

  it("past the last class are refused", function()
    for _, name in ipairs{"one_hot", "embedding"} do
      expect.error(function() uses[name](tensor{4}):totable() end, name, "label 4", "3 classes")
    end
  end)

  it("are refused with operands that do not fit", function()
    local labels = tensor{1, 2}
    expect.error(function() labels:one_hot(-2) end, "one_hot", "-2")
    expect.error(function() labels:one_hot(-1) end, "one_hot", "-1")
    expect.error(function() labels:one_hot(1 << 62) end, "one_hot", "too large")
    expect.error(function() labels:view(1, 2):bincount() end, "bincount", "vector")
    expect.error(function() labels:bincount(tensor{1.0}) end, "bincount", "{2}", "{1}")
    expect.error(function() labels:bincount{minlength = -1} end, "bincount", "-1")
    expect.error(function() ty.nn.embedding(labels, tensor{1.0, 2.0}) end, "embedding", "matrix")
  end)
end)
