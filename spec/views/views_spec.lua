local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

-- Views of {{1,2,3},{4,5,6}}, whose values are also their positions in the storage.
local VIEWS = {
  {"reshape", {3, -1}, {{1, 2}, {3, 4}, {5, 6}}},
  {"reshape", {{6}}, {1, 2, 3, 4, 5, 6}},
  {"view", {-1, 1, 2}, {{{1, 2}}, {{3, 4}}, {{5, 6}}}},
  {"flatten", {}, {1, 2, 3, 4, 5, 6}},
  {"t", {}, {{1, 4}, {2, 5}, {3, 6}}},
  {"transpose", {-1, 1}, {{1, 4}, {2, 5}, {3, 6}}},
  {"transpose", {2, 2}, {{1, 2, 3}, {4, 5, 6}}},
  {"permute", {2, 1}, {{1, 4}, {2, 5}, {3, 6}}},
  {"unsqueeze", {1}, {{{1, 2, 3}, {4, 5, 6}}}},
  {"unsqueeze", {-1}, {{{1}, {2}, {3}}, {{4}, {5}, {6}}}},
  {"squeeze", {}, {{1, 2, 3}, {4, 5, 6}}},
  {"expand", {2, -1, 3}, {{{1, 2, 3}, {4, 5, 6}}, {{1, 2, 3}, {4, 5, 6}}}},
  {"narrow", {2, 2, 2}, {{2, 3}, {5, 6}}},
  {"narrow", {-1, -1, 1}, {{3}, {6}}},
  {"select", {1, 2}, {4, 5, 6}},
  {"select", {2, -1}, {3, 6}},
  {"unfold", {2, 2, 1}, {{{1, 2}, {2, 3}}, {{4, 5}, {5, 6}}}},
  {"unfold", {1, 2, 1}, {{{1, 4}, {2, 5}, {3, 6}}}},
  {"diagonal", {}, {1, 5}},
  {"diagonal", {1}, {2, 6}},
  {"diagonal", {-1}, {4}},
  {"diagonal", {3}, {}},
}

local REFUSED = {
  {"reshape", {4, 2}, "{2,3}", "{4,2}"}, {"reshape", {-1, -1}}, {"reshape", {4, -1}}, {"reshape", {-2, -3}},
  {"view", {7}}, {"transpose", {1, 3}, "3"}, {"transpose", {0, 1}, "0"}, {"permute", {1, 1}}, {"permute", {1}},
  {"squeeze", {3}, "3"}, {"unsqueeze", {4}, "4"}, {"expand", {4, 3}}, {"expand", {3}}, {"expand", {-1, 2, 3}},
  {"expand", {1 << 62, 2, 3}}, {"narrow", {2, 3, 2}}, {"narrow", {2, 0, 1}, "0"}, {"narrow", {2, 1, -1}},
  {"narrow", {2, 2, math.maxinteger}}, {"select", {1, 3}, "3"}, {"unfold", {2, 4, 1}}, {"unfold", {2, 2, 0}},
  {"diagonal", {0, 1, 1}}, {"split", {0}}, {"split", {{1, 1}, 2}}, {"chunk", {0}},
}

local function call_text(name, arguments)
  return ("%s(%s)"):format(name, table.concat(reference.map(arguments, function(argument)
    return type(argument) == "table" and reference.describe(argument) or argument
  end), ", "))
end

local function totables(parts)
  return reference.map(parts, function(part) return part:totable() end)
end

devices.each("views", function(device, tensor)
  local x
  before_each(function() x = tensor{{1, 2, 3}, {4, 5, 6}} end)

  for _, case in ipairs(VIEWS) do
    local name, arguments, want = table.unpack(case)
    it(call_text(name, arguments) .. " shows the same memory", function()
      local view = ty[name](x, table.unpack(arguments))
      expect.tensor(view, want)
      x:neg_()
      expect.values(view, reference.map(reference.flatten(want), function(value) return -value end))
    end)
  end

  for _, case in ipairs(REFUSED) do
    local name, arguments = table.unpack(case)
    it(call_text(name, arguments) .. " is refused", function()
      expect.error(function() x[name](x, table.unpack(arguments)) end, name, table.unpack(case, 3))
    end)
  end

  it("reshape copies where view must refuse", function()
    expect.tensor(x:t():reshape(6), {1, 4, 2, 5, 3, 6})
    expect.tensor(x:t():flatten(), {1, 4, 2, 5, 3, 6})
    expect.error(function() x:t():view(6) end, "view")
  end)

  it("view splits and merges the dimensions that strides allow", function()
    local padded = ty.range(1, 12, 1, {device = device}):view(2, 6):narrow(2, 1, 4)
    local split = padded:view(2, 2, 2)
    expect.tensor(split, {{{1, 2}, {3, 4}}, {{7, 8}, {9, 10}}})
    assert.are.equal(padded:data_ptr(), split:view(2, 4):data_ptr())
  end)

  it("work on higher dimensions", function()
    local cube = ty.range(1, 12, 1, {device = device}):view(2, 3, 2)
    expect.tensor(cube:permute{3, 1, 2}, {{{1, 3, 5}, {7, 9, 11}}, {{2, 4, 6}, {8, 10, 12}}})
    expect.tensor(cube:diagonal(0, 1, 3), {{1, 8}, {3, 10}, {5, 12}})
    expect.shape(cube:flatten(2), {2, 6})
    expect.shape(cube:flatten(1, 2), {6, 2})
    expect.error(function() cube:t() end, "t")
  end)

  it("squeeze drops only sizes of 1", function()
    local padded = x:view(1, 2, 1, 3)
    expect.shape(padded:squeeze(), {2, 3})
    expect.shape(padded:squeeze(-2), {1, 2, 3})
    expect.shape(padded:squeeze(2), {1, 2, 1, 3})
  end)

  it("work on 0-d and empty tensors", function()
    local scalar, nothing = x[2]:select(1, 3), ty.zeros{0, 3, device = device}
    expect.tensor(scalar, 6)
    expect.tensor(scalar:flatten(), {6})
    expect.tensor(scalar:unsqueeze(1):reshape{}, 6)
    expect.tensor(scalar:expand(2), {6, 6})
    expect.shape(nothing:t(), {3, 0})
    expect.shape(nothing:reshape(-1, 1), {0, 1})
    expect.shape(x:narrow(2, 2, 0), {2, 0})
    expect.error(function() nothing:reshape(0, -1) end, "reshape")
  end)

  it("stop at 16 dimensions", function()
    local deepest = x:view(2, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
    expect.error(function() deepest:unsqueeze(1) end, "unsqueeze", "16")
    expect.error(function() deepest:unfold(1, 1, 1) end, "unfold", "16")
  end)

  it("split and chunk give one list of views", function()
    assert.are.same({{{1, 2, 3}}, {{4, 5, 6}}}, totables(x:split(1)))
    assert.are.same({{{1, 2}, {4, 5}}, {{3}, {6}}}, totables(x:split(2, 2)))
    assert.are.same({{{1}, {4}}, {{2, 3}, {5, 6}}}, totables(x:split({1, 2}, -1)))
    assert.are.same({{{1, 2}, {4, 5}}, {{3}, {6}}}, totables(x:chunk(2, 2)))
    assert.are.equal(2, #x:chunk(5))
    x:chunk(2)[2]:fill_(0)
    expect.tensor(x, {{1, 2, 3}, {0, 0, 0}})
  end)
end)
