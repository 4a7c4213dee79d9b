-- A compiled function gives what the function would give, whatever Lua state it reads or changes.
local ty = require "tycho"
local counted = require "spec.support.counted"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

local nn = ty.nn

-- Keeps the warning about many recordings out of the output.
local function quietly(f)
  local stderr = io.stderr
  io.stderr = {write = function() end} -- luacheck: ignore 122
  local _ <close> = setmetatable({}, {__close = function() io.stderr = stderr end}) -- luacheck: ignore 122
  f()
end

-- Each chunk has globals of its own, and gives a function of `x` and one that changes what that reads.
local CHANGES = {
  ["an upvalue"] = "local k = 2; return function(x) return x * k end, function() k = 3 end",
  ["a global"] = "k = 2; return function(x) return x * k end, function() k = 3 end",
  ["a global that was nil"] = "return function(x) return x * (k or 2) end, function() k = 3 end",
  ["a field"] = "local t = {k = 2}; return function(x) return x * t.k end, function() t.k = 3 end",
  ["a field that was nil"] = "t = {u = {}}; return function(x) return x * (t.u.k or 2) end, function() t.u.k = 3 end",
  ["a field that has gone"] = "t = {k = 2}; return function(x) return x * (t.k or 3) end, function() t.k = nil end",
  ["a deep field"] = "t = {{{k = 2}}}; return function(x) return x * t[1][1].k end, function() t[1][1].k = 3 end",
  ["an entry at a variable"] = "t, i = {1, 2}, 2; return function(x) return x * t[i] end, function() t[2] = 3 end",
  ["a length"] = "t = {1, 1}; return function(x) return x * #t end, function() t[3] = 1 end",
  ["a field by a joined name"] = "t = {k7 = 2}; return function(x) return x * t['k' .. 7] end, function() t.k7 = 3 end",
  ["a global by a joined name"] = "k7 = 2; return function(x) return x * _ENV['k' .. 7] end, function() k7 = 3 end",
  ["a field by a formatted name"] = [[t = {k7 = 2}
    return function(x) return x * t[("k%d"):format(7)] end, function() t.k7 = 3 end]],
  ["a field by the name in another"] = [[t, choice = {k = 2}, {name = "k"}
    return function(x) return x * t[choice.name] end, function() t.k = 3 end]],
  ["a field by a dtype"] = [[t = {float32 = 2}
    return function(x) return x * t[x:dtype()] end, function() t.float32 = 3 end]],
  ["a field by a key of another table"] = [[t, set = {k = 2}, {k = true}
    return function(x) return x * t[next(set)] end, function() t.k = 3 end]],
  ["an entry that pairs finds"] = [[t = {a = 2}
    return function(x) local k = 0; for _, v in pairs(t) do k = k + v end; return x * k end, function() t.b = 1 end]],
  ["an entry that ipairs finds"] = [[t = {2}
    return function(x) local k = 0; for _, v in ipairs(t) do k = k + v end; return x * k end, function() t[2] = 1 end]],
  ["an unpacked entry"] = "t = {2}; return function(x) return x * table.unpack(t) end, function() t[1] = 3 end",
  ["a table that Tycho reads"] = [[t = {2.0}
    return function(x) return x * ty.tensor({t}, {device = x:device()})[1] end, function() t[1] = 3.0 end]],
  ["an option"] = [[options = {alpha = 1}
    return function(x) return ty.add(x, x, options) end, function() options.alpha = 2 end]],
  ["an inherited field"] = [[local class = {k = 2}; local t = setmetatable({}, {__index = class})
    return function(x) return x * t.k end, function() class.k = 3 end]],
  ["an inherited option"] = [[local defaults = {alpha = 1}; local options = setmetatable({}, {__index = defaults})
    return function(x) return ty.add(x, x, options) end, function() defaults.alpha = 2 end]],
  ["an option that its own table inherits"] = [[local defaults = {alpha = 1}
    return function(x) return ty.add(x, x, setmetatable({}, {__index = defaults})) end,
      function() defaults.alpha = 2 end]],
  ["an option behind __index"] = [[local defaults = {alpha = 1}
    local options = setmetatable({}, {__index = function(_, key) return defaults[key] end})
    return function(x) return ty.add(x, x, options) end, function() defaults.alpha = 2 end]],
  ["an inherited entry that ipairs finds"] = [[local base = {2}; local t = setmetatable({}, {__index = base})
    return function(x) local k = 0; for _, v in ipairs(t) do k = k + v end; return x * k end,
      function() base[2] = 1 end]],
  ["a field by a name that gsub found"] = [[t = {u = {k = 2}}
    local function get(path) local v = t; path:gsub("%a+", function(...) v = v[...] end); return v end
    return function(x) return x * get "u.k" end, function() t.u.k = 3 end]],
  ["a metamethod of its own table"] = [[local class = {__len = function() return 2 end}
    return function(x) return x * #setmetatable({}, class) end, function() class.__len = function() return 3 end end]],
  ["a field with a method's name"] = [[t = {mul = 2}; local function get(u) return u.mul end
    return function(x) return x:mul(get(t)) end, function() t.mul = 3 end]],
  ["a field behind __index"] = [[local t = setmetatable({_k = 2}, {__index = function(t) return t._k end})
    return function(x) return x * t.k end, function() t._k = 3 end]],
  ["a metatable"] = [[local t = {}
    return function(x) return x * (t.k or 2) end, function() setmetatable(t, {__index = {k = 3}}) end]],
  ["a field that a method reads"] = [[local t = {k = 2}; function t:scale(x) return x * self.k end
    return function(x) return t:scale(x) end, function() t.k = 3 end]],
  ["a function"] = [[function k() return 2 end
    return function(x) return x * k() end, function() function k() return 3 end end]],
  ["a helper's upvalue"] = [[local k = 2; local function get() return k end
    return function(x) return x * select(2, pcall(get)) end, function() k = 3 end]],
  ["an upvalue of an inner function"] = [[local t = {k = 2}
    return function(x) return ty.scope(function() return x * t.k end) end, function() t.k = 3 end]],
  ["an upvalue of a coroutine"] = [[local k = 2; local function give() coroutine.yield(k) end
    return function(x) return x * coroutine.wrap(give)() end, function() k = 3 end]],
  ["an upvalue under grad"] = [[local k = 2; local slope = ty.grad(function(x) return (x * k):sum() end)
    return function(x) return slope(x) end, function() k = 3 end]],
  ["an upvalue of a compiled function"] = [[local k = 2; local inner = ty.compile(function(x) return x * k end)
    return function(x) return inner(x) end, function() k = 3 end]],
  ["an upvalue of a layer"] = [[local k = 2
    return ty.nn.Sequential{function(x) return x * k end}, function() k = 3 end]],
  ["a setting of a module"] = [[local m = ty.nn.Module({k = 2}, function(self, x) return x * self.k end)
    return m, function() m.k = 3 end]],
  ["a tensor"] = "local k = ty.tensor(2.0); return function(x) return x * k end, function() k = ty.tensor(3.0) end",
  ["an entry of a long list"] = [[local t, i = {}, 5000; for j = 1, 20000 do t[j] = 2 end
    return function(x) return x * t[i] end, function() t[i] = 3 end]],
}

local function loaded(text)
  return assert(load(text, "=chunk", "t", setmetatable({ty = ty}, {__index = _G})))()
end

devices.each("a compiled function is recorded again", function(device, tensor)
  for what, text in pairs(CHANGES) do
    it("after a change to " .. what, function()
      local plain, change = loaded(text)
      local f, recordings = counted(plain)
      for _ = 1, 3 do expect.tensor(f(tensor{1.0}), {2}) end
      change()
      for _ = 1, 3 do expect.tensor(f(tensor{1.0}), {3}) end
      assert.equal(2, recordings())
    end)
  end

  it("when a layer or a weight is replaced, or the model is moved", function()
    local model, x = nn.Sequential{nn.Linear(2, 3, {device = device}), ty.relu}, tensor{{1.0, 2}}
    local f = ty.compile(model)
    local g = ty.compile(function(v) return model(v:to(model[1].weight:dtype())) end)
    for _, change in ipairs{
      function() end,
      function() model[1] = nn.Linear(2, 3, {device = device}) end,
      function() model[1].bias = tensor{5.0, 6, 7} end,
      function() model[1].bias = nil end,
      function() model[3] = nn.Linear(3, 1, {device = device}) end,
    } do
      change()
      ty.assert_close(f(x), model(x))
      ty.assert_close(g(x), model(x))
    end
    model:to("float64")
    assert.equal("float64", g(x):dtype())
  end)

  it("when what a function or a class among the arguments reads has changed", function()
    local k, class = 2, {by = 10}
    local function scale(x) return x * k end
    local f = ty.compile(function(x, g, object) return g(x) + object.by end)
    local object = setmetatable({}, {__index = class})
    expect.tensor(f(tensor{1}, scale, object), {12})
    k = 3
    expect.tensor(f(tensor{1}, scale, object), {13})
    class.by = 20
    expect.tensor(f(tensor{1}, scale, object), {23})
  end)

  it("for an argument that it knows by identity", function()
    local a, b, layer = tensor{1}, tensor{1}, {w = tensor{1}}
    local rates = {[a] = 2, [layer] = 5}
    local f = ty.compile(function(x, part) return x * (rates[x] or 1) * (x == b and 3 or 1) * (rates[part] or 1) end)
    for _ = 1, 2 do
      for want, given in pairs{{tensor{1}}, {a}, {b}, [5] = {tensor{1}, layer}} do
        expect.tensor(f(given[1], given[2] or {w = tensor{1}}), {want})
      end
    end
  end)

  it("when a number turns into a float, or a zero changes its sign", function()
    local k = 0
    local f = ty.compile(function(x) return x * k end)
    expect.tensor(f(tensor{1}), {0}, "int64")
    k = 0.0
    expect.tensor(1 / f(tensor{1}), {math.huge}, "float32")
    k = -0.0
    expect.tensor(1 / f(tensor{1}), {-math.huge})
  end)

  it("to meet the error of a freed tensor, or of a replaced parameter", function()
    local w = tensor{1.0}
    local f = ty.compile(function(x) return x * w end)
    f(tensor{1.0})
    w:free()
    expect.error(function() return (f(tensor{1.0})) end, "freed")
    local params = {w = tensor{1.0}}
    local optimizer = ty.optim.sgd(params)
    local step = ty.compile(function(g) optimizer:step{w = g} end)
    step(tensor{1.0})
    params.w = tensor{2.0}
    assert.matches("has been replaced", select(2, pcall(step, tensor{1.0})))
  end)

  it("and lets go of the tensors that were replaced", function()
    local arena, k, w = ty.arena{device = device}, nil, nil
    local f = ty.compile(function(offset) return k * w:sum() + offset end)
    for i = 1, 6 do
      k, w = i, ty.ones({1000}, {allocator = arena})
      expect.tensor(f(i), 1001 * i)
    end
    for _ = 1, 3 do collectgarbage() end
    assert.is_true(arena:stats().in_use < 2 * w:nbytes())
  end)
end)

devices.each("a compiled function is not recorded again", function(_, tensor)
  it("for fields and globals that it does not name", function()
    local plain, change = loaded[[
      trainer = {layers = {2, 3}, steps = 0, history = {}}
      function trainer:apply(x)
        for i = 1, #self.layers do x = x * self.layers[i] end
        assert(x:dim() == 1, "got " .. x:dim())
        return x * math.abs(-1)
      end
      return function(x) return trainer:apply(x) end, function(i)
        trainer.steps, trainer.history[i], trainer["note" .. i], latest = i, i, i, i
      end
    ]]
    local f, recordings = counted(plain)
    for i = 1, 20 do
      expect.tensor(f(tensor{1}), {6})
      change(i)
    end
    assert.equal(1, recordings())
  end)

  it("for a counter that has a method's name, or is in a class", function()
    local plain, change = loaded[[
      local Trainer = {count = 0}
      Trainer.__index = Trainer
      local trainer = setmetatable({step = 0, rule = {step = function(_, x) return x * 2 end}}, Trainer)
      function Trainer:apply(x) return self.rule:step(require "tycho".abs(x)) end
      return function(x) return trainer:apply(x) end, function(i) trainer.step, Trainer.count = i, i end
    ]]
    local f, recordings = counted(plain)
    for i = 1, 20 do
      expect.tensor(f(tensor{1}), {2})
      change(i)
    end
    assert.equal(1, recordings())
  end)

  it("for a large table of which it takes the length, or one entry", function()
    local data, factors = {rows = {}}, {2, 3}
    for i = 1, 200000 do data.rows[i] = i end
    local f, recordings = counted(function(x)
      for i = 1, #factors do x = x * factors[i] end
      return x * data.rows[2] + #data.rows
    end)
    for _ = 1, 3 do expect.tensor(f(tensor{1}), {200012}) end
    data.rows[200001] = 0
    for _ = 1, 3 do expect.tensor(f(tensor{1}), {200013}) end
    assert.equal(2, recordings())
  end)

  it("for a value that it has had before, for NaN, or for what it changes among its own", function()
    local k, nan = 1, 0 / 0
    local f, recordings = counted(function(x)
      local total, parts = 0, {}
      local function add(word) total, parts[#parts + 1] = total + #word, word end
      for word in ("a bc"):gmatch("%a+") do add(word) end
      return x * (total * k + (nan ~= nan and 0 or 1))
    end)
    for i = 1, 8 do
      k = i % 2
      expect.tensor(f(tensor{1}), {3 * k})
    end
    assert.equal(2, recordings())
  end)

  it("for a large table that is merely within reach", function()
    local holder = {k = 2, data = {}}
    for i = 1, 200000 do holder.data[i] = i end
    local function scale(self, x) return x * self.k end
    local f, recordings = counted(function(x) return scale(holder, x) end)
    for _ = 1, 3 do expect.tensor(f(tensor{1}), {2}) end
    assert.equal(1, recordings())
  end)
end)

devices.each("a compiled function that changes Lua state", function(device, tensor)
  it("swaps upvalues", function()
    local a, b = tensor{1}, tensor{0}
    local f = ty.compile(function()
      ty.mul(a, 2, {out = b})
      a, b = b, a
    end)
    for _ = 1, 4 do f() end
    expect.tensor(a, {16})
  end)

  it("counts in a module, captured or given", function()
    local m = nn.Module({pos = 0, w = tensor{1.0}}, function(self, x)
      self.pos = self.pos + 1
      return x * self.pos
    end)
    local captured, given = ty.compile(m), ty.compile(function(module, x) return module(x) end)
    for call = 1, 3 do expect.tensor(captured(tensor{1}), {call}) end
    for call = 4, 6 do expect.tensor(given(m, tensor{1}), {call}) end
    assert.equal(6, m.pos)
    expect.contains(ty.explain(captured), "recorded for each call", "it changes f.pos")
  end)

  it("stays right for many calls, of which few are recorded, and is replayed once it stops", function()
    local log, is_logging = {}, true
    local f, recordings = counted(function(x)
      if is_logging then table.insert(log, #log + 1) end
      return x * #log
    end)
    quietly(function()
      for call = 1, 100 do expect.tensor(f(tensor{1}), {call}) end
    end)
    assert.is_true(recordings() < 20)
    is_logging = false
    for _ = 1, 100 do expect.tensor(f(tensor{1}), {100}) end
    assert.is_nil(ty.explain(f):find("recorded for each call"))
  end)

  it("sets again what was set back", function()
    local flags = {}
    local f = ty.compile(function() flags.was_called = true end)
    for _ = 1, 3 do
      for _ = 1, 3 do f() end
      assert.is_true(flags.was_called)
      flags.was_called = nil
    end
  end)

  it("draws from math.random, and reads clocks, iterators and coroutines", function()
    local x = tensor({1}, "float64")
    local f = ty.compile(function() return x * math.random() end)
    math.randomseed(1)
    local want = {math.random(), math.random(), math.random()}
    math.randomseed(1)
    for call = 1, 3 do expect.tensor(f(), {want[call]}) end
    expect.contains(ty.explain(f), "it calls", "math.random")

    local digits = ("123"):gmatch("%d")
    local counter = coroutine.create(function() for i = 1, 3 do coroutine.yield(i) end end)
    for _, source in ipairs{
      function() return tonumber(digits()) end,
      function() return select(2, coroutine.resume(counter)) end,
    } do
      local g = ty.compile(function() return x * source() end)
      for call = 1, 3 do expect.tensor(g(), {call}) end
    end
    local clock = ty.compile(function() return ty.clock() end)
    assert.is_true(clock() < clock())
  end)

  it("returns closures of its own, and tables from outside as themselves", function()
    local settings = {}
    local f = ty.compile(function()
      local count = 0
      return function()
        count = count + 1
        return count
      end
    end)
    for _ = 1, 3 do assert.equal(1, f()()) end
    local g = ty.compile(function() return settings end)
    for _ = 1, 2 do assert.equal(settings, g()) end
  end)

  it("returns modules of its own, and tensors that it has freed", function()
    local f = ty.compile(function() return nn.Dropout(0.5) end)
    for _ = 1, 3 do assert.is_false(f().training == f():eval().training) end
    local g = ty.compile(function(x)
      local doubled <close> = x * 2
      return doubled + 1, doubled
    end)
    for _ = 1, 2 do expect.tensor(g(tensor{1}), {3}) end
  end)

  it("moves a progress bar", function()
    local output = process.run[[
      local ty = require "tycho"
      local bar = ty.progress(3)
      local f = ty.compile(function() bar:step() end)
      for _ = 1, 3 do f() end
      print("done", bar.done)
    ]]
    expect.contains(output, "done\t3")
  end)

  it("may have the table that it changes both as an argument and from outside", function()
    local state = {n = 0, w = tensor{1}}
    local f = ty.compile(function(given)
      given.n = given.n + 1
      return given.w * state.n
    end)
    for call = 1, 3 do expect.tensor(f(state), {call}) end
  end)

  it("frees the argument that it frees", function()
    local f, recordings = counted(function(x)
      local _ <close> = x
      return x * 2
    end)
    for call = 1, 3 do
      local x = tensor{call}
      expect.tensor(f(x), {2 * call})
      expect.error(function() return x + 1 end, "freed")
    end
    assert.equal(1, recordings())
  end)

  it("keeps what it keeps, inside a scope", function()
    local f = ty.compile(function(x, y) return (x * 2):keep(), y:keep() and nil end)
    local results, given = {}, {}
    for call = 1, 3 do
      ty.scope(function()
        given[call] = ty.ones{1, device = device}
        results[call] = f(tensor{call}, given[call])
      end)
    end
    for call = 1, 3 do expect.tensor(results[call] + given[call], {2 * call + 1}) end
  end)

  it("stores an argument that outlives the scope of the call", function()
    local x, latest = tensor{1}, nil
    local f = ty.compile(function(v) latest = v end)
    ty.scope(function() f(x) end)
    expect.tensor(latest, {1})
  end)
end)

describe("recording", function()
  it("names the variable in its warning", function()
    local output = process.run[[
      local ty = require "tycho"
      config = {rate = 0}
      local f = ty.compile(function(x) return x * config.rate end)
      for i = 1, 40 do config.rate = i; assert(f(ty.tensor(1)):item() == i) end
    ]]
    assert.equal(1, select(2, output:gsub("\n", "")))
    expect.contains(output, "recorded 9 times", "config.rate has changed")
  end)

  it("is right for a function that reads a table too large to check", function()
    local rates, position = {}, 7
    for i = 1, 200000 do rates[i] = i end
    local f = ty.compile(function(x) return x * rates[position] end)
    expect.tensor(f(ty.tensor{1}), {7})
    rates[7] = 0
    expect.tensor(f(ty.tensor{1}), {0})
    expect.contains(ty.explain(f), "more than 100000 entries", "rates")
  end)

  it("works on stripped code", function()
    local maker = load(string.dump(load("local t = ...; return function(x) return x * t.k end"), true))
    local t = {k = 2}
    local f = ty.compile(maker(t))
    expect.tensor(f(ty.tensor{1}), {2})
    t.k = 3
    expect.tensor(f(ty.tensor{1}), {3})
  end)

  it("leaves a script's hook running, and as it was", function()
    local function limit() error("too long") end
    local f = ty.compile(function() while true do end end) -- luacheck: ignore 542
    local runner = coroutine.wrap(function()
      debug.sethook(limit, "", 100000)
      local _, message = pcall(f)
      local hook, mask, count = debug.gethook()
      debug.sethook()
      return message, hook, mask, count
    end)
    local message, hook, mask, count = runner()
    assert.matches("too long", message)
    assert.same({limit, "", 100000}, {hook, mask, count})
  end)
end)
