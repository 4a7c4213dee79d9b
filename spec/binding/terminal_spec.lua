local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local piped = require "spec.support.piped"
local process = require "spec.support.process"

local NAN, INF = 0 / 0, math.huge

local function widest(lines)
  local width = 0
  for _, line in ipairs(lines) do width = math.max(width, #line) end
  return width
end

devices.each("show", function(device, tensor)
  it("stretches a matrix from its least to its greatest value", function()
    assert.are.same({"  ..::", "##%%@@", "{2,3} int64, from 10 (blank) to 19 (@)"},
      piped(ty.show, tensor{{10, 11, 12}, {17, 18, 19}}))
    assert.are.equal("  ++@@", piped(ty.show, tensor({-1.7e308, 0, 1.7e308}, "float64"))[1])
    assert.are.equal("  ::@@", piped(ty.show, tensor{-5, 2, 50}, {low = 0, high = 9})[1])
    assert.are.same({"    ", "{2} int64, from 3 (blank) to 3 (@)"}, piped(ty.show, tensor{1, 2}, {low = 3}))
  end)

  it("marks what is not finite, and leaves it out of the range", function()
    assert.are.same({"  ??^^vv@@", "{5} float32, from 1 (blank) to 2 (@), ? is nan, ^ is inf, v is -inf"},
      piped(ty.show, tensor{1, NAN, INF, -INF, 2}))
    assert.are.same({"??", "{} float32, ? is nan"}, piped(ty.show, tensor(NAN)))
    assert.matches("all 1e%+308$", piped(ty.show, tensor(1e308, "float64"):tile{400})[2])
  end)

  it("takes constant, empty and bool tensors", function()
    assert.are.same({"++++", "{1,2} float32, all 2.5"}, piped(ty.show, tensor{{2.5, 2.5}}))
    assert.are.same({"{0,3} float32, empty"}, piped(ty.show, ty.zeros{0, 3, device = device}))
    assert.are.equal("@@@@", piped(ty.show, tensor{true, true})[1])
  end)

  it("finds the channels first or last", function()
    local image = tensor({{{255, 0, 0}, {0, 255, 0}}, {{0, 0, 255}, {255, 255, 255}}}, "uint8")
    assert.are.same({"--++", "..@@"}, {table.unpack(piped(ty.show, image), 1, 2)})
    assert.are.same({"--++", "..@@"}, {table.unpack(piped(ty.show, image:permute(3, 1, 2)), 1, 2)})
  end)

  it("shrinks to means, and loses neither the last column nor a NaN", function()
    local matrix = ty.zeros{2, 10, device = device}
    matrix[{{}, 10}], matrix[1][1] = 6, NAN
    assert.are.same({"?  @", "{2,10} float32, means of 2x3, from 0 (blank) to 6 (@), ? is nan"},
      piped(ty.show, matrix, {width = 4, height = 1}))
  end)

  it("fits any size on the screen", function()
    for _, shape in ipairs{{1 << 24, 1 << 24}, {3, 1 << 40}, {1 << 40, 2}, {39, 41}} do
      local lines = piped(ty.show, tensor(1):expand(shape))
      assert.is_true(#lines <= 40 and widest(lines) <= 80)
    end
  end)
end)

describe("drawing", function()
  it("refuses what it cannot draw", function()
    expect.error(function() ty.zeros(2, 4, 4):show() end, "show", "{2,4,4}")
    expect.error(function() ty.tensor{"a"}:show() end, "show", "strings")
    expect.error(function() ty.eye(2):show{low = 1, high = 1} end, "show", "'low'")
    expect.error(function() ty.progress(-1) end, "progress", "'total'")
    expect.error(function() ty.progress(1):step(5) end, "step", "'status'")
  end)
end)

describe("in a terminal", function()
  local function run(variables, source)
    return process.run_in_terminal(40, "TERM=xterm LC_ALL=C.UTF-8 NO_COLOR= COLORTERM= " .. variables,
      'local ty = require "tycho"; ' .. source)
  end

  it("show paints, unless NO_COLOR is set", function()
    local red = "ty.tensor{{{1, 0, 0}}, {{0, 0, 1}}}:show()"
    expect.contains(run("", red), "\27[48;5;196m  \27[0m", "\27[48;5;21m  \27[0m")
    expect.contains(run("COLORTERM=truecolor", red), "\27[48;2;255;0;0m")
    assert.is_nil(run("NO_COLOR=1", red):find("\27"))
  end)

  it("show fills the width with half blocks", function()
    local first_line = run("", "ty.eye(80):show()"):match("[^\r]*")
    assert.are.equal(40, select(2, first_line:gsub("\u{2580}", "")))
  end)

  local COUNT = [[
    local bar <close> = ty.progress(3000, {label = "work"})
    for _ = 1, 3000 do bar:step(function() return "a\nb" .. ("c"):rep(99) end) end]]

  it("a progress bar redraws one line that fits, and seldom", function()
    local output = run("", COUNT)
    assert.matches("^\rwork %[%.+%] 0/3000 0:00\27%[K", output)
    assert.are.equal(39, #output:match("\r(work %[#+%] 3000/3000 %d:%d%d  a bc+)\27%[K\r\n$"))
    assert.is_true(select(2, output:gsub("work", "")) < 1000)
  end)

  it("a progress bar ends its line when an error closes it", function()
    assert.matches("1/9 [^\r]*\r\nafter", run("", [[
      pcall(function() local bar <close> = ty.progress(9); bar:step(); error() end); print("after")]]))
  end)

  it("a progress bar is quiet anywhere else", function()
    assert.are.equal("", process.run('local ty = require "tycho"; ' .. COUNT))
    assert.are.equal("", run("TERM=dumb", COUNT))
  end)
end)
