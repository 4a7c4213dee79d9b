-- What ty.compile promises about arguments, results, state and errors.
local ty = require "tycho"
local counted = require "spec.support.counted"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

-- Sorting cannot be fused, so a function that ends in this is long enough to be a graph.
local function through_many_kernels(x)
  for _ = 1, 2 do x = -(-x):sort(1):flip(1) end
  return x
end

devices.each("a compiled function's signature", function(device, tensor)
  it("is recorded once, and replayed", function()
    local f, recordings = counted(function(x, y) return x * 2 + y end)
    for i = 1, 5 do expect.tensor(f(tensor{i, 1.0}, tensor{1.0, i}), {2 * i + 1, 2 + i}, "float32") end
    assert.equal(1, recordings())
  end)

  it("has shapes, strides, dtypes and plain values", function()
    local f, recordings = counted(function(x, options) return x * options.by end)
    local square = tensor{{1, 2}, {3, 4}}
    for _ = 1, 2 do
      expect.tensor(f(square, {by = 2}), {{2, 4}, {6, 8}}, "int64")
      expect.tensor(f(square:t(), {by = 2}), {{2, 6}, {4, 8}}, "int64")
      expect.tensor(f(square[1], {by = 2}), {2, 4}, "int64")
      expect.tensor(f(square:to("int8"), {by = 2}), {{2, 4}, {6, 8}}, "int8")
      expect.tensor(f(square, {by = 3}), {{3, 6}, {9, 12}}, "int64")
      expect.tensor(f(square, {by = 2.0}), {{2, 4}, {6, 8}}, "float32")
    end
    assert.equal(6, recordings())
  end)

  it("tells nil from nothing, and one function from another", function()
    local f = ty.compile(function(x, ...) return (... or ty.neg)(x), select("#", ...) end)
    local x = tensor{-1, 2}
    assert.equal(0, select(2, f(x)))
    assert.equal(1, select(2, f(x, nil)))
    expect.tensor(f(x, ty.abs), {1, 2})
    expect.tensor(f(x, ty.relu), {0, 2})
  end)

  it("serves slices at any offset, aligned or not", function()
    local data, f, recordings = ty.range(1, 64, {dtype = "float32", device = device}), counted(through_many_kernels)
    for first = 1, 40 do expect.tensor(f(data:narrow(1, first, 2)), {first, first + 1}) end
    assert.equal(3, recordings())
    local buffer = ty.allocator(device):alloc(16)
    local odd = ty.from_buffer(buffer, {2, dtype = "float32", byte_offset = 1}):copy_(tensor{7.0, 5})
    expect.tensor(f(odd), {5, 7})
  end)

  it("does not take a captured tensor for the argument that it once was", function()
    local w = tensor{1, 2}
    local f = ty.compile(function(x) return x * 10 + w end)
    expect.tensor(f(w), {11, 22})
    expect.tensor(f(tensor{3, 4}), {31, 42})
    local g = ty.compile(function(x) return x - w end)
    expect.tensor(g(w), {0, 0})
    expect.tensor(g(tensor{5, 5}), {4, 3})
  end)

  it("has the ways in which written tensors share memory", function()
    local function shift(to, from)
      to:add_(from)
      return from * 2
    end
    local f = ty.compile(shift)
    for _, cut in ipairs{{1, 5}, {1, 1}, {2, 1}, {1, 5}, {1, 2}, {1, 1}} do
      local got, want = ty.range(1, 8, {device = device}), ty.range(1, 8, {device = device})
      local result = f(got:narrow(1, cut[1], 4), got:narrow(1, cut[2], 4))
      assert.same(shift(want:narrow(1, cut[1], 4), want:narrow(1, cut[2], 4)):totable(), result:totable())
      assert.same(want:totable(), got:totable())
    end
  end)

  it("notices when an argument comes to be a tensor that the function writes", function()
    local state = tensor{1, 1}
    local f = ty.compile(function(x)
      local before = x + 1
      state:mul_(3)
      return before * x
    end)
    expect.tensor(f(tensor{2, 2}), {6, 6})
    expect.tensor(f(state), {36, 36})
    expect.tensor(f(tensor{1, 2}), {2, 6})
  end)

  it("has the mode of a module among the arguments", function()
    local layer, x = ty.nn.Dropout(1), tensor{1.0, 2}
    local f = ty.compile(function(model, input) return model(input) end)
    expect.tensor(f(layer, x), {0, 0})
    expect.tensor(f(layer:eval(), x), {1, 2})
  end)

  it("has the modes of the modules that it captures, and of no others", function()
    local model, other, x = ty.nn.Sequential{ty.nn.Dropout(1)}, ty.nn.Dropout(1), tensor{1.0, 2}
    local f, recordings = counted(function() return model(x) end)
    for round = 1, 2 do
      other:train(round == 1)
      model:train()
      expect.tensor(f(), {0, 0})
      model:eval()
      expect.tensor(f(), {1, 2})
    end
    assert.equal(2, recordings())
  end)

  it("leaves a module in the mode that the function sets", function()
    local layer, x = ty.nn.Dropout(1), tensor{1.0, 2}
    local f, recordings = counted(function() return layer:train()(x) end)
    for _ = 1, 2 do
      layer:eval()
      for _ = 1, 3 do expect.tensor(f(), {0, 0}) end
      assert.is_true(layer.training)
    end
    assert.equal(3, recordings())
  end)

  it("can be a module", function()
    local layer, x = ty.nn.Linear(2, 1, {device = device}), tensor{1.0, 2}
    ty.assert_close(ty.compile(layer)(x), layer(x))
  end)
end)

devices.each("a compiled function's state", function(device, tensor)
  it("is read live, and updated once for each call", function()
    local total, step = tensor{0.0, 0}, tensor{1.0, 2}
    local f = ty.compile(function() return through_many_kernels(total:add_(step)) end)
    for call = 1, 4 do expect.tensor(f(), {call, 2 * call}) end
    step:fill_(10)
    expect.tensor(f(), {14, 18})
    expect.tensor(total, {14, 18})
  end)

  it("includes 0-d CPU tensors, given or captured", function()
    local scale, x = ty.tensor(2.0), tensor{1.0, 2}
    local f, recordings = counted(function(shift) return through_many_kernels(x * scale) + shift * 2 end)
    for call = 1, 4 do
      scale:fill_(call)
      expect.tensor(f(ty.tensor(call + 0.5)), {3 * call + 1, 4 * call + 1})
    end
    assert.equal(1, recordings())
  end)

  it("includes a changing number to all its digits, if it is given as the manual says", function()
    local f = ty.compile(function(x, n) return x * n end)
    for _, n in ipairs{0.1, 0.3} do
      expect.tensor(f(tensor({1}, "float64"), ty.tensor(n, {dtype = "float64"})), {n}, "float64")
      assert.equal("float32", f(tensor{1.0}, ty.tensor(n, {dtype = "float64"})):dtype())
    end
  end)

  it("draws new numbers for each call, the same as uncompiled", function()
    local own = ty.generator(5)
    local function draw()
      ty.rand{3, device = device} -- unused, but it takes its turn
      local noise = through_many_kernels(ty.randn{50, device = device})
      return noise + ty.nn.dropout(ty.ones{50, device = device}, 0.5) + ty.rand{50, device = device, generator = own}
    end
    local function calls(f)
      ty.seed(3)
      return {f(), f(), f(), f()}
    end
    local want = calls(draw)
    own = ty.generator(5)
    local got = calls(ty.compile(draw))
    for i = 1, 4 do ty.assert_close(got[i], want[i]) end
    assert.is_false(got[3]:equal(got[4]))
  end)

  it("starts a generator again if the function does", function()
    local f = ty.compile(function() return ty.rand{4, device = device, generator = ty.generator(9)} end)
    local want = ty.rand{4, device = device, generator = ty.generator(9)}
    collectgarbage()
    for _ = 1, 3 do assert.is_true(f():equal(want)) end
  end)

  it("goes on with a generator that the first call made", function()
    local own
    local f = ty.compile(function()
      own = own or ty.generator(9)
      return ty.rand{4, device = device, generator = own}
    end)
    local twin = ty.generator(9)
    for _ = 1, 3 do assert.is_true(f():equal(ty.rand{4, device = device, generator = twin})) end
  end)

  it("makes tensors from tables and bytes anew for each call", function()
    local f = ty.compile(function(x)
      local made = tensor{1, 2, 3}:add_(x)
      made[2] = 0
      made[{{3, 3}}] = {9}
      return made, ty.from_bytes("\1\2", {2}, {dtype = "uint8", device = device})
    end)
    for call = 1, 3 do
      local made, bytes = f(tensor(call))
      expect.tensor(made, {1 + call, 0, 9})
      expect.tensor(bytes, {1, 2})
      bytes:fill_(0)
    end
  end)

  it("can be made at the first call, which is then recorded alone", function()
    local total
    local f, recordings = counted(function(x)
      total = total or x:zeros_like()
      return total:add_(x) * 1
    end)
    for call = 1, 4 do expect.tensor(f(tensor{1}), {call}) end
    assert.equal(2, recordings())
  end)

  it("is right, if slow, when the function replaces it", function()
    local outside, holder = tensor{1}, {value = tensor{1}}
    local doubles = ty.compile(function() outside = outside * 2 end)
    local triples = ty.compile(function(state) state.value = state.value * 3 end)
    for _ = 1, 3 do
      doubles()
      triples(holder)
    end
    expect.tensor(outside, {8})
    expect.tensor(holder.value, {27})
    expect.contains(ty.explain(doubles), "recorded for each call", "leaves a tensor")
    expect.contains(ty.explain(triples), "recorded for each call", "changes a table")
  end)

  it("counts as changed for a gradient that saved it", function()
    local scale = tensor{2.0}
    local bump = ty.compile(function() scale:add_(1) end)
    bump()
    expect.error(function()
      ty.grad(function(x)
        local y = (x * scale):sum()
        bump()
        return y
      end)(tensor{1.0})
    end, "changed in place")
  end)
end)

devices.each("a compiled function's results", function(device, tensor)
  it("belong to the caller, and can be fed back", function()
    local f, kept = ty.compile(function(x) return through_many_kernels(x + 1) end), {[0] = tensor{0.0, 10}}
    for call = 1, 6 do kept[call] = f(kept[call - 1]) end
    for call = 1, 6 do expect.tensor(kept[call], {call, 10 + call}) end
  end)

  it("stay right when a library's kernel has the moving arguments and results", function()
    local w = ty.eye(300, {device = device}) * 2
    local f, kept = ty.compile(function(x) return through_many_kernels(x:matmul(w)):matmul(w) end), {}
    for call = 1, 5 do kept[call] = f(ty.full({300, 300}, call + 0.0, {device = device})) end
    for call = 1, 5 do expect.filled(kept[call], 4 * call) end
  end)

  it("keep their tables, views and identities", function()
    local class = {}
    local f = ty.compile(function(given)
      local y = given.x + 1
      local list = setmetatable({y, y:t(), y, name = "y", off = false}, class)
      return list, nil, given, given.x[2], given.x:ones_like()[{{1, 0}}]
    end)
    for call = 1, 2 do
      local given = {x = tensor{{call, 2}, {3, 4}}}
      local list, nothing, same, row, empty = f(given)
      assert.same({class, "y", false}, {getmetatable(list), list.name, list.off})
      assert.is_true(rawequal(list[1], list[3]) and rawequal(same, given) and nothing == nil)
      list[1][1][2], row[1] = 0, 7
      expect.tensor(list[2], {{call + 1, 4}, {0, 5}})
      expect.tensor(given.x, {{call, 2}, {7, 4}})
      expect.shape(empty, {0, 2})
    end
  end)

  it("that are computed alike are still apart", function()
    local a, b = ty.compile(function(x) return x + 1, x + 1 end)(tensor{1})
    a:fill_(0)
    expect.tensor(b, {2})
  end)

  it("do not round constants", function()
    local x = tensor({1, 3}, "float64")
    local function scale(v) return v * 0.1234567891234 + 1e-300 end
    assert.same(scale(x):totable(), ty.compile(scale)(x):totable())
  end)

  it("are right for 500 operations over 100 inputs", function()
    local inputs = {}
    for i = 1, 100 do inputs[i] = tensor{i % 7, i % 3} end
    local function chain(list)
      local total = list[1]
      for i = 1, 250 do total = total * 3 + list[i % 100 + 1] end
      return total
    end
    local f = ty.compile(chain)
    assert.same(chain(inputs):totable(), f(inputs):totable())
    local kernels = tonumber(ty.explain(f):match("^%d+"))
    assert.is_true(kernels > 1 and kernels < 20)
  end)

  it("are right for a loop over thousands of rows, and for its gradient", function()
    local function loop(p)
      local rows = ty.ones{3000, 2, device = device}
      for i = 2, #rows do rows[i] = (rows[i - 1] * p):tanh() end
      return rows:sum()
    end
    local p = tensor{1.5, 2.5}
    ty.assert_close(ty.compile(loop)(p), loop(p))
    ty.assert_close(ty.compile(ty.grad(loop))(p), ty.grad(loop)(p), {rtol = 1e-3})
  end)

  it("come from the arena that was asked for", function()
    local arena = ty.arena{device = device}
    local f = ty.compile(function() return ty.ones{100, allocator = arena} end)
    local kept = {f(), f()}
    assert.equal(2 * kept[1]:nbytes(), arena:stats().in_use)
  end)

  it("have gradients, inside and outside", function()
    local cube = ty.compile(function(x) return (x * x * x):sum() end)
    local slope = ty.compile(ty.grad(cube))
    for call = 1, 3 do
      expect.tensor(ty.grad(cube)(tensor{call, 1.0}), {3 * call * call, 3})
      expect.tensor(slope(tensor{call, 1.0}), {3 * call * call, 3})
    end
  end)
end)

devices.each("errors of a compiled function", function(device, tensor)
  local x = tensor{1.0, 0, 2}

  for name, read in pairs{
    item = function(v) return v:sum():item() end,
    totable = function(v) return v:totable() end,
    tobytes = function(v) return v:tobytes() end,
    tostring = function(v) return tostring(v) end,
    index = function(v) return v[1] end,
    any = function(v) return v:gt(0):any() end,
    nonzero = function(v) return v:nonzero() end,
    masked_select = function(v) return v:masked_select(v:gt(0)) end,
    unique = function(v) return v:unique() end,
    save = function(v) return ty.save(os.tmpname() .. ".npy", v) end,
    data_ptr = function(v) return v:data_ptr() end,
  } do
    it("name the line of " .. name, function()
      local f = ty.compile(function(v) return (read(v + 1)) end)
      local succeeded, message = pcall(f, x)
      assert.is_false(succeeded)
      expect.contains(message, ("compile_spec.lua:%d: "):format(debug.getinfo(read, "S").linedefined), "compiled")
      expect.tensor(x + 1, {2, 1, 3})
    end)
  end

  it("leave what the function did before them, as they would uncompiled", function()
    local state, left = tensor{1}, nil
    local f = ty.compile(function()
      left = state:add_(1) * 2
      error({loss = left + 1})
    end)
    expect.tensor(select(2, pcall(f)).loss, {5})
    expect.tensor(state, {2})
    expect.tensor(left, {4})

    local mask
    local masked = ty.compile(function(v)
      mask = mask or tensor{1.0, 0}
      return v * mask
    end)
    expect.error(function() return (masked(x)) end, "mul")
    for _ = 1, 3 do expect.tensor(masked(tensor{2.0, 3}), {2, 0}) end
  end)

  it("change nothing if the function cannot be compiled", function()
    local state, left, given = tensor{1}, nil, {w = tensor{1}}
    local f = ty.compile(function(holder)
      left, holder.w, holder.calls = state:add_(1) * 2, holder.w + 1, 1
      return left:item()
    end)
    expect.error(function() return (f(given)) end, "needs values")
    expect.tensor(state + given.w, {2})
    assert.same({}, {left, given.calls})
  end)

  it("keep the tensors that it meant to replace, even if it freed them", function()
    local a, holder, given = tensor{{1.0, 2}, {2, 4}}, {w = tensor{1.0}}, {w = tensor{1.0}}
    local w = tensor{1.0}
    local f = ty.compile(function(argument)
      local step = ty.linalg.inv(a):sum()
      for _, each in ipairs{holder, argument} do
        local old <close> = each.w
        each.w = old + step
      end
      w = w + step
    end)
    expect.error(function() f(given) end, "singular")
    a:copy_(ty.eye(2))
    f(given)
    expect.tensor(ty.cat{w, holder.w, given.w}, {3, 3, 3})
  end)

  it("that it catches itself are those that it would meet uncompiled", function()
    local square = ty.compile(function(v)
      local has_value, value = pcall(v.item, v)
      return v * (has_value and value or 1)
    end)
    local calls = 0
    local root = ty.compile(function(a)
      calls = calls + 1
      local is_definite, factor = pcall(ty.linalg.cholesky, a)
      return is_definite and factor or ty.linalg.cholesky(a + 9)
    end)
    for i = 1, 3 do
      expect.tensor(square(tensor{i}), {i * i})
      expect.tensor(ty.cat{root(tensor{{4.0}}), root(tensor{{0.0}})}, {{2}, {3}})
    end
    assert.equal(6, calls)
    expect.contains(ty.explain(root), "catches errors")
    local impure = ty.compile(function() return math.random(), pcall(x.totable, x) end)
    expect.error(function() return (impure()) end, "needs values")
  end)

  it("that it catches itself leave no trace", function()
    local f = ty.compile(function(v)
      assert.is_false(pcall(ty.matmul, v, tensor{1.0}))
      assert.is_false(pcall(ty.tensor, {{1}, {2, 3}}))
      return v * 2
    end)
    for _ = 1, 2 do expect.tensor(f(x), {2, 0, 4}) end
  end)

  it("come from each run, for bad positions, matrices and weights", function()
    local pick = ty.compile(function(index) return through_many_kernels(x:index_select(1, index)) end)
    local invert, sample = ty.compile(ty.linalg.inv), ty.compile(function(weights) return weights:multinomial(1) end)
    for _ = 1, 3 do
      expect.tensor(pick(tensor{3}), {2})
      expect.error(function() return (pick(tensor{4}):totable()) end, "index_select", "4")
      expect.tensor(sample(tensor{0.0, 1}), {2})
      expect.error(function() return (sample(tensor{0.0, 0})) end, "compiled function: multinomial", "all zero")
      expect.tensor(invert(tensor{{2.0, 0}, {0, 4}}), {{0.5, 0}, {0, 0.25}})
      expect.error(function() return (invert(tensor{{1.0, 1}, {1, 1}})) end, "inv", "singular")
    end
  end)

  it("come from work that nothing needs, and before the writes that follow it", function()
    local model = ty.nn.Linear(3, 2, {device = device})
    local optimizer = ty.optim.adam(model)
    local gradient = ty.grad(function(m, labels) return ty.nn.cross_entropy(m(x:view(1, 3)), labels) end)
    local step = ty.compile(function(labels) optimizer:step(gradient(model, labels)) end)
    local rows = ty.compile(ty.grad(function(weight, ids) return ty.nn.embedding(ids, weight):sum() end))
    local divide = ty.compile(function(by) return (tensor{4} // by):shape() end)
    for _ = 1, 3 do
      step(tensor{1})
      local before = {model:state(), optimizer:state()}
      expect.error(function() step(tensor{0}); x:totable(); model.bias:totable() end, "0 is no label")
      for i, after in ipairs{model:state(), optimizer:state()} do
        for name, value in pairs(after) do assert.is_true(value:equal(before[i][name]), name) end
      end
      expect.error(function() rows(model.weight, tensor{-1}):totable() end, "-1 is no label")
      expect.error(function() divide(tensor{0}); (x + 1):totable() end, "division by zero")
    end
  end)

  it("leave the generators as they were", function()
    local own = ty.generator(1)
    local f = ty.compile(function(index)
      ty.seed(5)
      local noise = ty.rand{3, device = device} + ty.rand{3, device = device, generator = own}
      return noise:cpu():index_select(1, index)
    end)
    for _ = 1, 3 do
      f(ty.tensor{1})
      ty.rand(1)
      local before = {own:state():totable(), ty.default_generator():state():totable()}
      expect.error(function() return (f(ty.tensor{4})) end, "out of range")
      assert.same(before, {own:state():totable(), ty.default_generator():state():totable()})
    end
  end)

  it("include yielding, a freed argument, strings and synced memory", function()
    local yields = coroutine.wrap(ty.compile(function(v) return coroutine.yield(v) end))
    expect.contains(select(2, pcall(yields, x)), "yield")
    local double, freed = ty.compile(function(v) return v * 2 end), x:clone()
    expect.tensor(double(freed), {2, 0, 4})
    freed:free()
    expect.error(function() return (double(freed)) end, "compiled function", "freed")
    expect.error(ty.compile(function() return (ty.tensor{"a"}) end), "strings cannot be compiled")
    local synced = ty.synced{2, device = "cuda"}
    expect.error(ty.compile(function() return (synced:cpu()) end), "cannot be compiled")
  end)

  it("do not come from collections, or from what finalizers do", function()
    local count = tensor{0}
    local f = ty.compile(function(v)
      setmetatable({}, {__gc = function() count:add_(count:item() + 1) end})
      for _ = 1, 3 do
        v = through_many_kernels(v + 1)
        collectgarbage()
      end
      return v
    end)
    for _ = 1, 3 do expect.tensor(f(x), {3, 4, 5}) end
    expect.tensor(count, {1})
  end)

  it("frees what it holds when it is dropped, and holds a bounded number of recordings", function()
    local arena = ty.allocator(device)
    local function in_use()
      for _ = 1, 3 do collectgarbage() end
      return arena:stats().in_use
    end
    local before, stderr = in_use(), io.stderr
    local f = ty.compile(function(v, n) return through_many_kernels(v + tensor{n + 0.0}:expand(1000)) end)
    local function call_with(first, last)
      for n = first, last do
        for _ = 1, 2 do f(ty.zeros{1000, device = device}, n) end
      end
      return in_use()
    end
    finally(function() io.stderr = stderr end) -- luacheck: ignore 122
    io.stderr = {write = function() end} -- luacheck: ignore 122
    assert.equal(call_with(1, 20), call_with(21, 40))
    f = nil
    assert.equal(before, in_use())
  end)
end)

devices.gpu("a compiled function", function()
  it("tells pinned arguments from others", function()
    local pin = ty.compile(ty.pin)
    assert.is_true(pin(ty.ones{2}:pin()):is_pinned() and pin(ty.ones{2}):is_pinned())
  end)

  it("cannot have a precision of its own", function()
    expect.error(ty.compile(function() ty.cuda.allow_tf32(false) end), "allow_tf32", "set this outside it")
  end)
end)

describe("compiling", function()
  it("takes tensors as keys, and gives results that nest to any depth", function()
    local function nested(levels) return levels == 0 and {} or {nested(levels - 1)} end
    local f = ty.compile(function(list, rates) return rates and list[1] * rates[list[1]] or nested(150) end)
    for call = 1, 3 do
      local x = ty.tensor{call}
      expect.tensor(f({x}, {[x] = 2}), {2 * call})
    end
    for _ = 1, 3 do assert.same(nested(150), f{}) end
  end)

  it("does not let a script free a program that is being recorded", function()
    local internal = require("tycho.core").internal
    local program = internal.new_program({})
    internal.call_recorded(function() internal.call_unrecorded(internal.free_program, program) end, program)
    assert.is_true(internal.finish_program(program))
  end)

  it("warns once of recording again and again, with the reason", function()
    local output = process.run[[
      local ty = require "tycho"
      local f = ty.compile(function(x) return x + 1 end)
      for size = 1, 40 do f(ty.ones(size)) end
    ]]
    assert.equal(1, select(2, output:gsub("\n", "")))
    expect.contains(output, "recorded 9 times", "has shape {9}, and had {8}")
  end)

  it("is turned off by TYCHO_COMPILE=0", function()
    local output = process.run([[
      local ty = require "tycho"
      local f = ty.compile(function(x) return x:item() end)
      print(f(ty.tensor(1)), f(ty.tensor(2)), ty.explain(f))
    ]], "TYCHO_COMPILE=0")
    expect.contains(output, "1\t2\tnot compiled")
  end)

  it("refuses what is not a function, and explains only its own", function()
    expect.error(function() ty.compile(3) end, "compile", "expected a function")
    expect.error(function() ty.explain(print) end, "explain", "a function from ty.compile")
    assert.equal("not recorded yet", ty.explain(ty.compile(print)))
  end)
end)
