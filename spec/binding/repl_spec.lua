local ty = require "tycho"
local core = require "tycho.core"
local declarations = require "tycho.help.declarations"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local foreign = require "tycho.help.foreign"
local piped = require "spec.support.piped"

local function finalized(object)
  getmetatable(object).__gc(object)
  return object
end

describe("an object prints", function()
  it("what it is", function()
    assert.are.equal("generator from seed 42", tostring(ty.generator(42)))
    assert.are.equal("arena cpu: 0 bytes in use, 0 reserved", tostring(ty.arena()))
    assert.are.equal("buffer of 8 bytes on cpu", tostring(ty.arena():alloc(8)))
    assert.are.equal("progress load 0/0", tostring(ty.progress(0, {label = "load"})))
    expect.contains(tostring(ty.linalg), "ty.help(ty.linalg)")
  end)

  it("that it has been freed", function()
    local objects = {tensor = ty.eye(2), buffer = ty.arena():alloc(8), arena = ty.arena(), generator = ty.generator(1),
                     synced = ty.synced{2}}
    for noun, object in pairs(objects) do assert.are.equal(noun .. " (freed)", tostring(finalized(object))) end
  end)

  it("its fields, if it is a table of figures", function()
    assert.are.equal("id        0\nmem_type  default\nname      cpu\ntype      arena", tostring(ty.eye(1):location()))
    assert.matches("\nlimit +4096\n", tostring(ty.arena{limit = 4096}:stats()))
    assert.matches("\nprecision +4\n", tostring(ty.print_options()))
    assert.matches("^calls +%d+\nfastest ", tostring(select(2, ty.bench(ty.clock, {seconds = 0.001}))))
  end)
end)

devices.gpu("an object prints", function(device)
  it("what it is", function()
    assert.matches("^stream on cuda:0", tostring(ty.cuda.stream()))
    assert.are.equal("event: done", tostring(ty.cuda.event()))
    assert.are.equal("event (freed)", tostring(finalized(ty.cuda.event())))
    assert.matches("\ntotal_memory +%d+", tostring(ty.cuda.properties()))
    local guard <close> = ty.cuda.use(0)
    assert.are.equal("guard of cuda:0", tostring(guard))
  end)

  it("without reading all of a huge tensor", function()
    local text = tostring(ty.full({1}, 7, {device = device}):expand(1 << 18, 1 << 18, 1 << 18))
    expect.contains(text, "tensor {262144,262144,262144} int64 cuda:0\n{{{7, 7, 7, ..., 7, 7, 7},")
  end)
end)

devices.card("a kernel", function()
  it("prints its name", function()
    assert.are.equal("kernel idle", tostring(ty.cuda.kernel("__global__ void idle() {}", "idle")))
  end)
end)

describe("a name that does not exist", function()
  local x = ty.eye(2)

  it("suggests the nearest", function()
    expect.error(function() x:transpos(1, 2) end, "'transpos'; did you mean t:transpose?")
    expect.error(function() x:isContiguous() end, "did you mean t:is_contiguous?")
    expect.error(function() x:fill(0) end, "did you mean t:fill_?")
    expect.error(function() x:addd(1) end, "did you mean t:add?")
    expect.error(function() ty.zeors(2) end, "ty has no 'zeors'; did you mean ty.zeros?")
    expect.error(function() ty.linalg.sovle(x, x) end, "did you mean ty.linalg.solve?")
    expect.error(function() ty.arena():stat() end, "did you mean arena:stats?")
  end)

  it("is still placed at the caller's line after Tycho is loaded again", function()
    dofile "lua/tycho/init.lua"
    expect.error(function() ty.linalg.sovle(x, x) end, "did you mean ty.linalg.solve?")
    expect.error(function() ty.arena():stat() end, "did you mean arena:stats?")
  end)

  it("is found elsewhere in Tycho", function()
    expect.error(function() ty.inv(x) end, "did you mean ty.linalg.inv?")
    expect.error(function() x:cat(x) end, "did you mean ty.cat?")
  end)

  it("is translated from PyTorch, NumPy and Torch7", function()
    expect.error(function() x:mm(x) end, "use t:matmul(other)")
    expect.error(function() ty.arange(3) end,
      "use ty.range(first, last, step), which includes last if a step lands on it")
    expect.error(function() x:nElement() end, "use t:numel()")
  end)

  it("is translated for modules and optimisers too", function()
    local layer = ty.nn.Linear(2, 2, {bias = false})
    expect.error(function() layer:state_dict() end, "module: no method 'state_dict'; use module:state()")
    expect.error(function() layer:parameters() end, "the table of its parameters")
    expect.error(function() ty.optim.sgd(layer):load_state_dict{} end, "use optimizer:load_state_(state)")
    expect.error(function() ty.nn.CrossEntropyLoss() end, "use ty.nn.cross_entropy(")
    assert.is_nil(layer.bias or layer.stat or layer[1])
    layer.forward = ty.nn.Module({parameters = ty.ones(1)}, print)
    expect.tensor(layer.forward.parameters, {1})
  end)

  it("gets no wild guess", function()
    expect.error(function() return ty.qwertyuiop end, "ty.help() lists")
    expect.error(function() return x[("long"):rep(1 << 20)] end, "ty.help() lists")
  end)

  it("is nil to tools that probe", function()
    assert.is_nil(ty.__pairs or ty[1] or rawget(ty, "zeors") or x:shape().dtype)
  end)

  it("is translated only to names that exist", function()
    for name, way in pairs(foreign.functions) do
      assert.is_nil(rawget(ty, name), name)
      for path in way:gmatch("ty%.[%w_.]+") do assert.is_function(load("return " .. path, path, "t", {ty = ty})()) end
      for method in way:gmatch("%f[%w]t:([%w_]+)") do assert.is_function(x[method]) end
    end
  end)
end)

describe("ty.help", function()
  local function help(subject) return table.concat(piped(ty.help, subject), "\n") end

  it("explains a function by its name or itself, with its options", function()
    expect.contains(help("sum"), "ty.sum(tensor, dims?, options?)", "Adds up", "keepdim?: boolean", "returns: Tensor")
    for _, subject in ipairs{ty.sum, "ty.sum", "t:sum"} do assert.are.equal(help("sum"), help(subject)) end
    expect.contains(help(ty.add), "ty.add(a, b, options?)", "out?: Tensor")
    expect.contains(help("svd"), "ty.linalg.svd(a, options?)", "returns vh: Tensor")
    expect.contains(help(ty.arena().stats), "arena:stats()", "peak_in_use")
  end)

  it("lists a module, an object's methods, a subject, or everything", function()
    expect.contains(help(ty.blas), "ty.blas.gemm_(c, a, b, options?)")
    expect.contains(help(ty.arena()), "arena:trim()")
    expect.contains(help(ty.eye(1)), "matmul")
    expect.contains(help("views"), "ty.narrow(")
    expect.contains(help(), "relu[_]", "linalg.eigh")
  end)

  it("knows the objects that are written in Lua, and their methods", function()
    local layer = ty.nn.Linear(2, 2)
    local objects = {["module:to"] = layer, ["optimizer:step"] = ty.optim.adam(layer),
                     ["progress:step"] = ty.progress(0), ["profile:save_trace"] = (ty.profile(ty.clock))}
    for name, object in pairs(objects) do
      expect.contains(help(object), name)
      assert.are.equal(help(name), help(object[name:match(":(.*)")]))
    end
  end)

  it("knows every name, and fits the screen", function()
    for _, entry in ipairs(declarations.read(core.internal.sources()).entries) do
      local lines = piped(ty.help, entry.name)
      expect.contains(table.concat(lines, "\n"), entry.name)
      for _, line in ipairs(lines) do assert.is_true(#line <= 80, line) end
    end
  end)

  it("refuses what it does not know", function()
    expect.error(function() ty.help("matmull") end, "help", "did you mean ty.matmul?")
    expect.error(function() ty.help(print) end, "help", "a function")
  end)
end)
