local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"
local process = require "spec.support.process"

local AXPY = [[
__global__ void axpy(float *y, const float *x, float alpha, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += alpha * x[i];
}]]

local ONE_THREAD = {grid = 1, block = 1}

devices.card("a user's kernel", function(gpu, tensor)
  local axpy
  setup(function() axpy = ty.cuda.kernel(AXPY, "axpy") end)

  it("runs with or without extern \"C\"", function()
    for _, kernel in ipairs{axpy, ty.cuda.kernel('extern "C" ' .. AXPY, "axpy")} do
      local y = ty.ones{1025, device = gpu}
      kernel({grid = 5, block = 256}, y, y + 1, 3, 1025)
      expect.filled(y, 7)
    end
  end)

  it("gets a view's own first element", function()
    local y = tensor{1.0, 1.0, 1.0}
    axpy(ONE_THREAD, y[{{2, 3}}], tensor{5.0}, 0.5, 1)
    expect.tensor(y, {1, 3.5, 1})
  end)

  it("gets each Lua number as its parameter's C type", function()
    local store = ty.cuda.kernel([[
      __global__ void store(double *out, signed char a, unsigned short b, int c, long long d, float e, double f) {
        out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f;
      }]], "store")
    local out = ty.zeros{6, dtype = "float64", device = gpu}
    store(ONE_THREAD, out, -3, 65535, 7.0, 1 << 40, 2, 0.1)
    expect.tensor(out, {-3, 65535, 7, 1 << 40, 2, 0.1})
  end)

  it("takes grids and blocks of three dimensions", function()
    local sizes = ty.cuda.kernel([[
      __global__ void sizes(int *out) {
        out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
        out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
      }]], "sizes")
    local out = ty.zeros{6, dtype = "int32", device = gpu}
    sizes({grid = {2, 3, 4}, block = {5, 6}}, out)
    expect.tensor(out, {2, 3, 4, 5, 6, 1})
  end)

  it("gets shared memory", function()
    local reverse = ty.cuda.kernel([[
      __global__ void reverse(long long *x) {
        extern __shared__ long long staged[];
        staged[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
      }]], "reverse")
    local x = tensor{1, 2, 3, 4}
    reverse({grid = 1, block = 4, shared = 32}, x)
    expect.tensor(x, {4, 3, 2, 1})
  end)

  it("is ordered with other streams", function()
    local y, x = tensor{1.0}, tensor{2.0}
    do
      local _ <close> = ty.cuda.use(ty.cuda.stream())
      memory.occupy_stream()
      axpy(ONE_THREAD, y, x, 3, 1)
    end
    x:fill_(50)
    expect.tensor(y + 1, {8})
  end)

  it("reports what does not compile", function()
    expect.error(function() ty.cuda.kernel("__global__ void f() { undeclared_name = 1; }", "f") end, "undeclared_name")
    expect.error(function() ty.cuda.kernel(AXPY, "saxpy") end, "saxpy")
  end)

  it("refuses arguments that do not match its parameters", function()
    local y, x = tensor{1.0, 1.0}, tensor{1.0, 1.0}
    expect.error(function() axpy(ONE_THREAD, y, x, 1) end, "4", "3")
    expect.error(function() axpy(ONE_THREAD, y, x, 1, 1, 1) end, "4", "5")
    expect.error(function() axpy(ONE_THREAD, y, tensor{1, 1}, 1, 1) end, "int64")
    expect.error(function() axpy(ONE_THREAD, y, x:cpu(), 1, 1) end, "cpu")
    expect.error(function() axpy(ONE_THREAD, y, x:expand(2, 2), 1, 1) end, "contiguous")
    expect.error(function() axpy(ONE_THREAD, y, 4096, 1, 1) end)
    expect.error(function() axpy(ONE_THREAD, y, x, "1", 1) end, "string")
    expect.tensor(y, {1, 1})
  end)

  it("takes a read-only tensor only for a const pointer", function()
    local y, read_only = tensor{1.0}, ty.synced{1, device = gpu}:cuda()
    axpy(ONE_THREAD, y, read_only, 1, 1)
    expect.tensor(y, {1})
    expect.error(function() axpy(ONE_THREAD, read_only, y, 1, 1) end, "read-only")
  end)

  it("refuses an impossible launch, and the GPU stays usable", function()
    local y = tensor{1.0}
    for _, launch in ipairs{{grid = 1, block = 4096}, {grid = -1, block = 1}, {grid = {1, 1, 1, 1}, block = 1},
                            {grid = 1, block = 1, shared = 1 << 30}, {grid = 1, block = 1, threads = 1}} do
      expect.error(function() axpy(launch, y, y, 1, 1) end)
    end
    expect.tensor(y + 1, {2})
  end)

  it("that faults gives errors that say the GPU is lost, and the CPU still works", function()
    local output = process.run[[
      local ty = require "tycho"
      local fault = ty.cuda.kernel("__global__ void fault() { __trap(); }", "fault")
      print(pcall(function() fault{grid = 1, block = 1} ty.cuda.synchronize() end))
      print(pcall(function() return ty.ones{4, device = "cuda"}:totable() end))
      print(ty.ones(4):sum():item())
    ]]
    assert.matches("^false.*lost.*restart.*\nfalse.*lost.*\n4%.0\n$", output)
  end)
end)
