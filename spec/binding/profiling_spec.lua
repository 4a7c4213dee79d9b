local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

local function names_of(profile)
  local names = {}
  for i, event in ipairs(profile.events) do names[i] = event.name end
  return names
end

devices.each("ty.profile", function(device)
  local x
  before_each(function() x = ty.ones{100, 10, device = device} end)

  it("lists each operation once, with its bytes, and passes arguments and results on", function()
    local profile, total, extra = ty.profile(function(addend) return (x + addend + 1):t():var(), "extra" end, x)
    assert.are.same({0, "extra"}, {total:item(), extra})
    assert.are.same({"add", "add", "transpose", "var"}, names_of(profile))
    for i, bytes in ipairs{12000, 8000, 0, 4004} do
      assert.are.same({bytes, device}, {profile.events[i].bytes, profile.events[i].device})
      assert.is_true(profile.events[i].seconds >= 0)
    end
  end)

  it("adds up by operation, and prints that", function()
    local profile = ty.profile(function() return x + 1, x + 2 end)
    assert.are.same({1, "add", 2, 16000}, {#profile, profile[1].name, profile[1].calls, profile[1].bytes})
    assert.matches("operation.*\nadd +" .. device .. " +2 .*100%.0%% +0%.016", tostring(profile))
  end)

  it("nests, and stops at an error", function()
    local outer, inner = ty.profile(function()
      assert.has_error(function() ty.profile(function() x:neg() error("stop", 0) end) end, "stop")
      local profile = ty.profile(function() return x:abs() end)
      x:exp()
      return profile
    end)
    assert.are.same({{"neg", "abs", "exp"}, {"abs"}}, {names_of(outer), names_of(inner)})
  end)

  it("writes a span on the host for each operation, and one more on its GPU", function()
    local path = process.write_file("")
    finally(function() os.remove(path) end)
    ty.profile(function() return (x * 2):sum() end):save_trace(path)
    local file <close> = assert(io.open(path))
    local trace = file:read("a")
    assert.matches('^{"traceEvents":%[.*%]}\n$', trace)
    assert.are.equal(device == "cpu" and 2 or 4, select(2, trace:gsub('"ph":"X"', "")))
  end)
end)

describe("ty.profile", function()
  it("refuses a yield, and a trace that cannot be written", function()
    assert.is_false((coroutine.resume(coroutine.create(ty.profile), coroutine.yield)))
    expect.error(function() ty.profile(5) end, "profile", "function")
    expect.error(function() ty.profile(os.time):save_trace("/no/such/folder") end, "save_trace", "/no/such/folder")
  end)
end)

describe("ty.bench", function()
  it("gives the median of the calls that it timed", function()
    local calls = 0
    local seconds, details = ty.bench(function() calls = calls + 1 end, {seconds = 0.01})
    assert.is_true(details.fastest <= seconds and seconds <= details.slowest)
    assert.is_true(details.calls >= 3 and details.calls < calls)
  end)

  it("refuses what it cannot time", function()
    expect.error(function() ty.bench() end, "bench", "function")
    expect.error(function() ty.bench(os.time, {seconds = 0}) end, "bench", "seconds")
    expect.error(function() ty.bench(os.time, {repeats = 5}) end, "bench", "repeats")
    expect.error(function() ty.bench(os.time, {}, 1) end, "bench", "too many")
  end)
end)

devices.gpu("ty.bench", function(_, tensor)
  it("waits for the GPU", function()
    local x, zero = tensor{1}, tensor{0}
    assert.error_matches(function() ty.bench(function() return x // zero end) end, "zero")
  end)
end)
