local ty = require "tycho"
local expect = require "spec.support.expect"

local nn, tree = ty.nn, ty.tree

local one, two = ty.tensor(1.0), ty.tensor(2.0)

describe("ty.tree.map", function()
  it("replaces the tensors, keeps the rest, and changes nothing", function()
    local metatable = {}
    local given = setmetatable({a = one, list = {two, "text", {}}, shape = ty.shape{2}}, metatable)
    local mapped = tree.map(ty.item, given)
    assert.same({a = 1, list = {2, "text", {}}, shape = {2}}, mapped)
    assert.equal(metatable, getmetatable(mapped))
    assert.is_true(rawequal(given.a, one) and not rawequal(given.list[3], mapped.list[3]))
    assert.equal(2, tree.map(ty.item, two))
    assert.same({b = false}, tree.map(function(x) if x == two then return false end end, {a = one, b = two}))
  end)

  it("visits in the order of the names, and a tied tensor once", function()
    local seen = {}
    local mapped = tree.map(function(x) seen[#seen + 1] = x:item(); return x * 2 end, {c = one, a = two, b = {one}})
    assert.same({2, 1}, seen)
    assert.is_true(rawequal(mapped.c, mapped.b[1]))
  end)

  it("refuses different values for the names of a tied tensor", function()
    local w = ty.tensor(1.0)
    assert.equal(3, ty.tree.map(ty.add, {a = w, b = w}, {a = w * 2, b = w * 2}).b:item())
    expect.error(function() ty.tree.map(ty.add, {a = w, b = w}, {a = w, b = w * 2}) end, "tree.b is tied to tree.a")
  end)

  it("pairs several trees by name, flat or nested", function()
    local sums = tree.map(function(a, b, c) return (a + b + c):item() end, {{w = one}}, {{w = two}}, {["0.w"] = two})
    assert.same({{w = 5}}, sums)
    expect.error(function() tree.map(ty.add, {w = one, b = two}, {w = one}) end, "map", "tree 2.b has no tensor")
    expect.error(function() tree.map(ty.add, {w = one}, {w = one, b = two}) end, "map", "tree 2.b has no counterpart")
  end)

  it("gives a module for a module, with its buffers and a mode of its own", function()
    local model, x = nn.Sequential{nn.Linear(2, 2), nn.BatchNorm(2), nn.Dropout(0.5)}, ty.randn(4, 2)
    local gradients = ty.grad(function(m) return m(x):sum() end)(model)
    local stepped = tree.map(function(p, g) return p - g end, model, gradients)
    ty.assert_close(stepped[2].bias, model[2].bias - gradients[2].bias)
    assert.is_true(rawequal(stepped[2].running_mean, model[2].running_mean))
    expect.shape(stepped:eval()(x), {4, 2})
    assert.is_true(model.training and model[3].training and not stepped[3].training)
  end)

  it("refuses what is no tree, and lets the function's errors pass", function()
    local cycle, thrown = {one}, {}
    cycle.inner = cycle
    expect.error(function() tree.map(ty.neg, cycle) end, "map", "contains itself")
    expect.error(function() tree.map(ty.neg, 3) end, "map", "a tensor or a table")
    expect.error(function() tree.map({one}, ty.neg) end, "map", "'f'")
    assert.equal(thrown, select(2, pcall(tree.map, function() error(thrown) end, one)))
  end)
end)

describe("ty.tree.flatten and unflatten", function()
  it("use the names of files", function()
    local flat = tree.flatten{layers = {{w = one}, {}, {w = two}}, tied = one, rate = 0.5}
    assert.same({["layers.0.w"] = one, ["layers.2.w"] = two, tied = one}, flat)
    local nested = tree.unflatten(flat)
    assert.same({layers = {{w = one}, {}, {w = two}}, tied = one}, nested)
    assert.is_true(rawequal(nested.tied, nested.layers[1].w))
  end)

  it("take a lone tensor there and back", function()
    assert.is_true(rawequal(one, tree.unflatten(tree.flatten(one))))
  end)

  it("refuse names that clash", function()
    expect.error(function() tree.flatten{a = {b = one}, ["a.b"] = two} end, "flatten", "'a.b'")
    expect.error(function() tree.unflatten{a = {}, ["a.b"] = two} end, "unflatten", "'a' is both")
    expect.error(function() tree.unflatten{one} end, "unflatten", "names as keys")
  end)
end)

describe("the parameters of a gradient", function()
  it("may be linked both ways, at any depth", function()
    local first = {}
    local last = first
    for _ = 1, 20000 do
      last.next = {previous = last}
      last = last.next
    end
    first.w, last.w = one, two
    local gradients = ty.grad(function(p) return p.next.previous.w * 3 end)(first)
    assert.equal(3, gradients.next.previous.w:item())
  end)
end)
