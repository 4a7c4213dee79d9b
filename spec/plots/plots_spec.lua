local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local piped = require "spec.support.piped"
local process = require "spec.support.process"

local NAN, INF = 0 / 0, math.huge

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

local function svg_of(x, y, options)
  local base = os.tmpname()
  options.file = base .. ".svg"
  assert.are.same({}, piped(ty.plot, x, y, options))
  local text = read(options.file)
  os.remove(base)
  os.remove(options.file)
  return text
end

local function all(text, pattern)
  local found = {}
  for match in text:gmatch(pattern) do found[#found + 1] = match end
  return found
end

devices.each("plot", function(device, tensor)
  local SMALL = {width = 16, height = 3}

  it("joins the values, from a tensor or a list", function()
    local want = {"4 |     ***", "  |  ***   ***", "0 |**         **", "  +-------------", "   1           3"}
    assert.are.same(want, piped(ty.plot, tensor{0, 4, 0}, SMALL))
    assert.are.same(want, piped(ty.plot, {0, 4, 0}, SMALL))
    assert.are.same(want, piped(ty.plot, {tensor(0), tensor(4), tensor(0)}, SMALL))
  end)

  it("keeps a lone spike, also beside a NaN", function()
    local values = ty.zeros{100003, device = device}
    values[100003], values[100002] = 7, NAN
    assert.are.same({"7 |            *", "  |            *", "0 |*************", "  +------------?", "   1      100003",
      "? is nan"}, piped(ty.plot, values, SMALL))
  end)

  it("takes constant, empty, infinite and huge tensors", function()
    assert.are.equal("3 |*************", piped(ty.plot, tensor(3):expand(1 << 50), SMALL)[2])
    assert.are.same({"no values"}, piped(ty.plot, ty.zeros{0, device = device}))
    assert.are.equal(" +^------------v", piped(ty.plot, tensor{INF, -INF}, SMALL)[4])
  end)

  it("tells close values apart, and gives each row a pen", function()
    local lines = piped(ty.plot, tensor({{1, 1}, {1.000001, 1.000001}}, "float64"))
    assert.matches("^1%.000001 |o+$", lines[1])
    assert.are.equal("* is row 1, o is row 2", lines[#lines])
    assert.are.equal(80, #lines[1])
  end)

  it("follows x, also where it stands still or turns back", function()
    assert.are.same({"4 |     **", "  |  *** *  ****", "0 |**    ***", "  +-------------", "   -1          1"},
      piped(ty.plot, tensor{-1, 0, 0, 1}, tensor{0, 4, 0, 2}, SMALL))
    assert.are.same({"1 |*************", "  |*           *", "0 |*************", "  +-------------",
      "   0           1"}, piped(ty.plot, tensor{0, 1, 1, 0, 0}, {0, 0, 1, 1, 0}, SMALL))
  end)

  it("breaks a line at a gap, and counts the points that have no place", function()
    assert.are.same({"1 |****     ****", "  |", "0 |      o", "  +------?------", "   0           4", "* is a, o is b",
      "? is nan", "1 left out whose x is not finite"},
      piped(ty.plot, {tensor{0, 1, 2, 3, 4}, tensor{2, NAN}}, {tensor{1, 1, NAN, 1, 1}, tensor{0, 9}},
        {width = 16, height = 3, labels = {"a", "b"}}))
  end)

  it("joins a line across the pieces of a long series", function()
    local text = svg_of(ty.range(1, (1 << 20) + 5, {device = device}), nil, {})
    assert.are.equal(1, #all(text, "<polyline"))
    assert.is_true(#text < 30000)
  end)

  it("scatters points, alone or under a line", function()
    assert.are.same({"4 |ooooooooooooo", "  |   *", "0 |*           *", "  +-------------", "   0           4",
      "* is row 1", "o is row 2"}, piped(ty.plot, tensor{0, 4, 1}, tensor{{0, 0, 2}, {4, 4, 4}},
      {kind = {"scatter", "line"}, width = 16, height = 3}))
  end)

  it("counts in the bins that it is given, and says what it left out", function()
    assert.are.same({"2 |    *****", "  |*********", "0 |*********", "  +-------------", "   0.5       3.5",
      "1 left out that are not finite"}, piped(ty.plot, tensor{1, 2, 2, NAN},
      {kind = "histogram", width = 16, height = 3, bins = {0.5, 1.5, 2.5, 3.5}}))
  end)

  it("has logarithmic axes", function()
    assert.are.same({"100 |        ***", "    |   *****", "  1 |***", "    +-----------", "     1      1000"},
      piped(ty.plot, tensor{1, 1000}, tensor{1, 100}, {xscale = "log", yscale = "log", width = 16, height = 3}))
    expect.contains(table.concat(piped(ty.plot, tensor{1, -1, 5}, {yscale = "log"})), "v is 0 or less")
  end)
end)

describe("a plot in a file", function()
  it("has round ticks, at the places of their values", function()
    local text = svg_of({0, 10, 3}, {-0.25, 0.1, 0}, {kind = "scatter"})
    assert.are.same({"0", "2", "4", "6", "8", "10"}, all(text, 'middle">([^<]*)'))
    assert.are.same({"-0.25", "-0.2", "-0.15", "-0.1", "-0.05", "0", "0.05", "0.1"}, all(text, 'end">([^<]*)'))
    local x, y = text:match('x="([%d.]+)"[^>]*>10<'), text:match('y="([%d.]+)"[^>]*>0.1<') - 4
    expect.contains(text, ('<circle cx="%s" cy="%g"'):format(x, y))
  end)

  it("keeps its ticks apart at any range", function()
    for _, ends in ipairs{{-1.7e308, 1.7e308}, {1e15, 1e15 + 3}, {1, 1 + 2 ^ -52}, {0, 5e-324}, {1e-300, 3e-300}} do
      local text, seen = svg_of(ends, ends, {}), {}
      for _, tick in ipairs(all(text, 'end">([^<]*)')) do
        assert.is_nil(seen[tick])
        seen[tick] = assert(tonumber(tick))
      end
      assert.is_not_nil(next(seen))
      assert.is_nil(text:find("nan") or text:find("inf"))
    end
  end)

  it("places strings in the order in which they come", function()
    local text = svg_of(ty.tensor{"May", "June", "May", "July"}, {1, 2, 3, 4}, {kind = "scatter"})
    assert.are.same({"May", "June", "July"}, all(text, 'middle">([^<]*)'))
    assert.are.equal(4, #all(text, "<circle"))
  end)

  it("keeps text as text", function()
    local text = svg_of({1, 2}, nil, {title = "<script>&%s\0\255é", labels = "a\27[2J\u{FFFE}"})
    expect.contains(text, ">&lt;script&gt;&amp;%s ?é<", ">a [2J?<")
  end)

  it("counts histograms in the same bins", function()
    local text = svg_of({{1, 1, 2}, {2, 4}}, nil, {kind = "histogram"})
    assert.are.same({"1", "2", "3", "4"}, all(text, 'middle">([^<]*)'))
    local lefts = all(text, 'd="M([%d.]+) [%d.]+V[%d.]+H[%d.]+V')
    assert.are.equal(4, #lefts)
    assert.are.equal(lefts[2], lefts[3])
  end)

  it("has ticks only at whole positions", function()
    assert.are.same({"1", "2", "3"}, all(svg_of({5, 7, 6}, nil, {}), 'middle">([^<]*)'))
  end)

  it("joins a long line from short pieces", function()
    local pieces = all(svg_of(ty.range(1, 6000) % 2, ty.range(1, 6000), {}), 'points="([^"]*)')
    assert.are.same({2, pieces[1]:match("%S+$")}, {#pieces, pieces[2]:match("%S+")})
  end)

  it("has axes even with no values", function()
    expect.contains(svg_of({}, nil, {title = "nothing"}), ">nothing<", "</svg>")
  end)
end)

describe("plot", function()
  it("refuses what it cannot draw", function()
    local function refuses(x, y, options, ...) expect.error(function() ty.plot(x, y, options) end, "plot", ...) end
    refuses(ty.eye(11), nil, {}, "at most 10", "{11,11}")
    refuses(ty.ones(11, 2), nil, {}, ":t()")
    local endless = {}
    endless[1] = endless
    refuses(endless, nil, {}, "entry 1", "not a vector")
    refuses({1, 2}, {1, 2, 3}, {}, "'x' has 2 values, but 'y' has 3")
    refuses({1, 2}, {"a", "b"}, {}, "strings")
    refuses(ty.zeros{2, dtype = "complex64"}, nil, {}, "complex")
    refuses({1, 2}, nil, {width = 1 << 40}, "'width'")
    refuses({1, 2}, nil, {kind = "pie"}, "'scatter'")
    refuses({1, 2}, nil, {labels = {"a", "b"}}, "'labels' has 2")
    refuses({1, 2}, {1, 2}, {kind = "histogram"}, "only the values")
    refuses({1, 2}, nil, {kind = "histogram", bins = {2, 1}}, "edges that rise")
    refuses({1, 2}, nil, {file = "a.png"}, ".svg")
    refuses({1, 2}, nil, {file = "/no/such/folder/a.svg"}, "/no/such/folder/a.svg")
  end)

  it("uses Braille dots and colours in a terminal that has them", function()
    local source = 'require "tycho".plot({1, 1}, {height = 2})'
    expect.contains(process.run_in_terminal(40, "TERM=xterm LC_ALL=C.UTF-8 NO_COLOR=", source), "\27[38;5;33m\u{28C0}")
    expect.contains(process.run_in_terminal(40, "TERM=xterm LC_ALL=C NO_COLOR=", source), "****")
  end)
end)
