local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

describe("require", function()
  it("sets no globals, starts no threads and loads no GPU or BLAS library", function()
    assert.are.equal("0 globals, 1 thread, no libraries\n", process.run[[
      local function read(path) local file <close> = assert(io.open(path)) return file:read("a") end
      local globals = 0
      setmetatable(_G, {__newindex = function() globals = globals + 1 end})
      require "tycho"
      local maps = read("/proc/self/maps")
      print(("%d globals, %s thread, %s"):format(globals, read("/proc/self/status"):match("Threads:%s*(%d+)"),
        maps:match("libcu[db]%a+") or maps:match("libnvrtc") or maps:match("libopenblas") or "no libraries"))
    ]])
  end)

  it("can be repeated, and earlier tensors still work", function()
    assert.are.equal("3\n", process.run[[
      local earlier = require "tycho".tensor{1, 2}
      for name in pairs(package.loaded) do
        if name:find("^tycho") then package.loaded[name] = nil end
      end
      print(require "tycho".sum(earlier):item())
    ]])
  end)

  it("leaves printing unloaded until it is needed", function()
    assert.are.equal("false true\n", process.run[[
      local x = require "tycho".ones(1)
      local before = package.loaded["tycho.printing"] ~= nil
      tostring(x)
      io.write(tostring(before), " ", tostring(package.loaded["tycho.printing"] ~= nil), "\n")
    ]])
  end)

  it("gives a version", function()
    assert.are.equal("string", type(ty.version))
    expect.contains(tostring(ty.info()), ty.version, "BLAS", "GPU")
    assert.are.equal(ty.cuda.device_count(), #ty.info().gpus)
  end)
end)

devices.each("a process", function(device)
  it("exits cleanly with objects alive and work under way", function()
    assert.are.equal("done\n", process.run(([[
      local ty, device = require "tycho", %q
      local arena = ty.arena{device = device}
      Alive = {arena, arena:alloc(4096), ty.ones{1 << 20, device = device, allocator = arena} + 1, ty.synced{4}:cpu()}
      Late = setmetatable({}, {__gc = function() pcall(ty.ones, {4096, device = device}) end})
      print("done")
    ]]):format(device)))
  end)
end)

describe("results on the CPU", function()
  it("have the same bits at any thread count", function()
    assert.are.equal("compared 27\n", process.run[[
      local ty = require "tycho"
      local function results()
        ty.seed(5)
        local x = ty.randn{701, 703}
        return {x, ty.rand{300001}, x:exp(), x:t():tanh(), x:sum(), x:sum(1), x:mean(2), x:t():sum(), x:argmax()}
      end
      ty.set_threads(1)
      local alone, compared = results(), 0
      for _, threads in ipairs{2, 3, 8} do
        ty.set_threads(threads)
        for i, result in ipairs(results()) do
          assert(result:tobytes() == alone[i]:tobytes(), ("result %d differs on %d threads"):format(i, threads))
          compared = compared + 1
        end
      end
      print("compared " .. compared)
    ]])
  end)

  it("have the same bits wherever the element sits", function()
    for name in ("exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh erf sigmoid silu gelu")
      :gmatch("%S+") do
      for _, dtype in ipairs{"float32", "float64"} do
        local x = ty.linspace(0.01, 0.99, 67, {dtype = dtype})
        local together, stepped = ty[name](x):totable(), ty[name](x[{{1, -1, 2}}]):totable()
        for i = 1, #x do
          assert.are.equal(together[i], ty[name](x:select(1, i)):item(), name)
          if i % 2 == 1 then assert.are.equal(together[i], stepped[(i + 1) // 2], name) end
        end
      end
    end
  end)

  it("need a whole, positive thread count", function()
    expect.error(function() ty.set_threads(-1) end, "set_threads", "-1")
    expect.error(function() ty.set_threads(1.5) end, "set_threads", "1.5")
  end)
end)

devices.without_gpu("without a GPU", function(reason)
  it("is_available gives false and a reason", function()
    assert.is_false((ty.cuda.is_available()))
    assert.matches("%a", reason)
    assert.are.equal(0, ty.cuda.device_count())
  end)

  it("whatever needs one raises that reason", function()
    local x = ty.tensor{1, 2}
    for _, action in ipairs{
      function() x:cuda() end,
      function() x:to("cuda") end,
      function() x:pin() end,
      function() ty.zeros{1, device = "cuda"} end,
      function() ty.zeros{1, pinned = true} end,
      function() ty.allocator("cuda") end,
      function() ty.arena{pinned = true} end,
      function() ty.cuda.stream() end,
      function() ty.cuda.event() end,
      function() ty.cuda.context() end,
      function() ty.synced{1}:cuda() end,
    } do
      expect.error(action, reason)
    end
    expect.tensor(x + 1, {2, 3})
  end)
end)
