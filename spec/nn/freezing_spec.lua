-- Frozen parameters, buffers, padding, and loading part of a state.
local ty = require "tycho"
local compiling = require "tycho.compile"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

local function names_in(tree)
  local names = {}
  for name in pairs(ty.tree.flatten(tree)) do names[#names + 1] = name end
  table.sort(names)
  return table.concat(names, " ")
end

local function expect_same(got, want)
  for name, tensor in pairs(want:state()) do
    expect.values(got:state()[name], tensor:flatten():totable(), {ulps = 8, atol = 1e-6, label = name})
  end
end

devices.each("freezing", function(device, tensor)
  local model, x
  local gradient = ty.grad(function(m, input) return m(input):sin():sum() end)
  before_each(function()
    ty.seed(3)
    model, x = nn.Sequential{nn.Linear(2, 2), nn.Linear(2, 2)}:to(device), ty.randn{3, 2, device = device}
  end)

  it("leaves tensors out of the gradient, and the others' as they were", function()
    local want = gradient(model, x)
    model[2]:freeze()
    assert.equal("0.bias 0.weight", names_in(gradient(model, x)))
    expect.tensor(gradient(model, x)[1].weight, want[1].weight:totable())
    model:freeze():unfreeze(function(name) return name:find("bias") end)
    assert.equal("0.bias 1.bias", names_in(gradient(model, x)))
    expect.contains(tostring(model), "12 parameters, of which 8 are frozen", device .. ", frozen")
    expect.error(function() gradient(model:freeze(), x) end, "frozen")
  end)

  it("does no work for them, and keeps no state", function()
    local compiled = ty.compile(gradient)
    local function count_kernels()
      compiled(model, x)
      return tonumber(ty.explain(compiled):match("from (%d+) recorded"))
    end
    local before = count_kernels()
    model[1]:freeze()
    assert.is_true(count_kernels() <= before - 3)
    assert.equal("exp_avg.1.bias exp_avg.1.weight exp_avg_sq.1.bias exp_avg_sq.1.weight lr step",
      names_in(ty.optim.adam(model):state()))
  end)

  it("holds for each name of a tied tensor, and through moves, copies and checkpoints", function()
    model[2].weight = model[1].weight
    model[1]:freeze()
    local clone = ty.compile(function(m) return ty.tree.map(ty.clone, m) end)
    for _, each in ipairs{model, clone(model), clone(model), nn.Sequential{ty.checkpoint(model)}} do
      assert.matches("^[%w.]*1.bias$", names_in(gradient(each, x)))
    end
    assert.equal("1.bias", names_in(gradient(model:to("float64"), x:to("float64"))))
    assert.equal(model[1].weight, ty.tree.map(ty.sub, model, gradient(model, x:to("float64")))[2].weight)
  end)

  it("keeps what the function assigns in place of one to that call", function()
    model[1]:freeze()
    local weight = model[1].weight
    ty.grad(function(m)
      m[1].weight, m[1].bias = m[1].weight + m[2].weight, m[1].bias * 0
      return m(x):sum()
    end)(model)
    assert.equal(weight, model[1].weight)
    assert.is_true(model[1].bias:any())
    expect.error(function() ty.grad(function(m) return m:freeze()(x):sum() end)(model) end, "freeze: ", "detach")
  end)

  -- With an optimiser for each layer, each counts only the steps that its layer took.
  for _, way in ipairs{"as written", "compiled", "compiled, by arguments", "saved and loaded"} do
    it("is followed by an optimiser that was made before, " .. way, function()
      local want = ty.tree.map(ty.clone, model)
      local apart = {ty.optim.adamw(want[1], {lr = 0.1}), ty.optim.adamw(want[2], {lr = 0.1})}
      model[1]:freeze()
      local optimizer = ty.optim.adamw(model, {lr = 0.1})
      local function train(m, o) o:step(gradient(m, x)) end
      local step = way == "compiled" and ty.compile(function() train(model, optimizer) end)
        or way:find("arguments") and ty.compile(train) or train
      for trained in ("2 2 12 12 1 1 2 1 2 1 2 1"):gmatch("%d+") do
        local grads = gradient(want, x)
        model:freeze()
        for layer in trained:gmatch(".") do
          model[tonumber(layer)]:unfreeze()
          apart[tonumber(layer)]:step(grads[tonumber(layer)])
        end
        if way == "saved and loaded" then optimizer = ty.optim.adamw(model):load_state_(optimizer:state()) end
        step(model, optimizer)
        expect_same(model, want)
      end
      expect.tensor(optimizer:state().step, 12)
      if way == "compiled" then assert.equal(6, compiling.count_recordings(step)) end
    end)
  end

  it("is repeated by each call of a compiled function that does it", function()
    local freeze = ty.compile(function() model[1]:freeze() end)
    for _ = 1, 3 do
      model:unfreeze()
      freeze()
      assert.equal("1.bias 1.weight", names_in(gradient(model, x)))
    end
  end)

  it("does not touch a buffer, which is moved and saved, and stays one when it is assigned", function()
    local counter = nn.Module({w = ty.ones(1), seen = nn.Buffer(ty.zeros(1)), more = {nn.Buffer(ty.ones(1))}},
      function(self, input)
        self.seen = self.seen + 1
        return input * self.w * self.more[1] * self.late
      end)
    counter.late = nn.Buffer(ty.ones(1))
    counter:to(device):freeze():unfreeze()
    local optimizer = ty.optim.sgd(counter, {weight_decay = 1})
    for _ = 1, 2 do optimizer:step(gradient(counter, x)) end
    assert.same({"w", "late more.0 seen w"}, {names_in(gradient(counter, x)), names_in(counter:state())})
    expect.values(ty.cat{counter.seen, counter.more[1], counter.late}, {3, 1, 1}, {device = device})

    local w = tensor{2.0}
    assert.equal("a", names_in(ty.grad(function(p) return (p.a * p.b):sum() end){a = w, b = nn.Buffer(w)}))
    expect.error(function() nn.Buffer{1} end, "Buffer: ", "a tensor")
  end)
end)

devices.each("padding_idx", function(device, tensor)
  it("names a row that is read, but gets no gradient, even if that is NaN", function()
    local weight, index, g = tensor{{1.0}, {2.0}, {3.0}}, tensor{{3, 1}, {3, 1}}, tensor{{{0 / 0}, {1}}, {{5}, {2}}}
    for _, padding in ipairs{3, -1} do
      local rows, pullback = ty.vjp(function(w) return nn.embedding(index, w, {padding_idx = padding}) end, weight)
      expect.values(rows, {3, 1, 3, 1})
      expect.values(pullback(g), {3, 0, 0})
    end
    for _, padding in ipairs{0, 4, -4, 1.5} do
      expect.error(function() nn.embedding(index, weight, {padding_idx = padding}) end, "embedding: ", "padding_idx")
      expect.error(function() nn.Embedding(3, 1, {padding_idx = padding}) end, "Embedding: ", "padding_idx")
    end
  end)

  it("starts as zeros in a layer", function()
    local layer = nn.Embedding(3, 2, {padding_idx = 2, device = device})
    expect.values(layer.weight:eq(0), {false, false, true, true, false, false})
    expect.values(ty.grad(function(m) return m(tensor{1, 2}):sum() end)(layer).weight, {1, 1, 0, 0, 0, 0})
  end)
end)

devices.each("loading part of a state", function(device)
  it("copies what matches and reports the rest, but refuses another shape", function()
    local model = nn.Sequential{nn.Linear(1, 1), nn.Linear(1, 1)}:to(device)
    local kept, state = model[2].bias:totable(), {["0.weight"] = ty.full({1, 1}, 7.0), extra = ty.ones(1)}
    model[2].weight = model[1].weight
    expect.error(function() model:load_state_(state) end, "no '0.bias'", "strict = false")
    expect.error(function() model:load_state_(state, {strict = "false"}) end, "no '0.bias'")
    local same, report = model:load_state_(state, {strict = false})
    assert.equal(model, same)
    assert.same({missing = {"0.bias", "1.bias"}, unexpected = {"extra"}}, report)
    expect.tensor(model[2].bias, kept)
    local wrong = {["0.weight"] = ty.zeros(1, 1), ["1.bias"] = ty.ones(2)}
    expect.error(function() model:load_state_(wrong, {strict = false}) end, "'1.bias'")
    expect.tensor(model[2].weight, {{7}})
  end)
end)
