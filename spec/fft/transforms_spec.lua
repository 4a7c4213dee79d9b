-- The transforms against their definition, at lengths and layouts that take each of the CPU's methods.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local fft = ty.fft

local function parts(z) return z:dtype():find("complex") and z:view_as_real() or z end

local function check_close(got, want, tolerance, label)
  expect.shape(got, want:shape(), label)
  got, want = parts(got):cpu():to("float64"), parts(want):cpu():to("float64")
  local distance, size = (got - want):norm():item(), want:norm():item()
  assert(distance <= tolerance * size, ("%s: a relative error of %g"):format(label or "", distance / size))
end

-- Some bins of the transform along the last dimension, by the sums themselves, in float64.
local function by_definition(z, bins)
  local n, re, im = z:size(-1), z:real():cpu():to("float64"), z:imag():cpu():to("float64")
  local angles = (ty.range(0, n - 1):outer(bins - 1) % n):to("float64") * (2 * math.pi / n)
  local function sums(x, waves) return (x:unsqueeze(-1) * waves):sum(-2) end
  local cosines, sines = angles:cos(), angles:sin()
  return ty.complex(sums(re, cosines) + sums(im, sines), sums(im, cosines) - sums(re, sines))
end

local function picked(z, bins) return parts(z):cpu():index_select(-2, bins):view_as_complex() end

for dtype, tolerance in pairs{float32 = 1e-6, float64 = 1e-14} do
  devices.each("a Fourier transform of " .. dtype, function(device)
    local function reals(...) return ty.randn({...}, {dtype = dtype, device = device}) end
    local function complexes(...) return ty.complex(reals(...), reals(...)) end
    local function close(got, want, label) check_close(got, want, tolerance, label) end

    local function check_length(lines, n)
      local label, x, z = lines .. " lines of " .. n, reals(lines, n), complexes(lines, n)
      local bins = n <= 16 and ty.range(1, n) or ty.cat{ty.tensor{1, n // 2 + 1, n}, ty.randint(1, n, {5})}
      local spectrum, whole, half = fft.fft(z), fft.fft(x), fft.rfft(x)
      check_close(picked(spectrum, bins), by_definition(z, bins), 4 * tolerance, label)
      close(fft.ifft(spectrum), z, label)
      close(whole, fft.fft(ty.complex(x, x * 0)), label)
      close(half, whole:narrow(2, 1, n // 2 + 1), label)
      close(fft.irfft(half, {n = n}), x, label)
    end

    it("is right for short lines, alone and in numbers that do not fill a vector", function()
      for n = 1, 18 do check_length(n % 2 == 0 and 3 or 19, n) end
      for _, n in ipairs{49, 60, 64, 97, 121, 251, 502} do check_length(17, n) end
    end)

    it("is right for long lines: powers of two, mixed lengths, primes and their multiples", function()
      for _, n in ipairs{256, 1000, 1009, 2018, 2187, 2310, 16 * 257, 8192, 131 * 131, 20011} do check_length(1, n) end
      check_length(3, 1 << 13)
    end)

    it("is the same along any dimension", function()
      for _, shape in ipairs{{2, 12, 19}, {1, 15, 33}, {3, 10, 2}, {1, 131, 9}, {1, 600, 17}, {1, 16411, 8}} do
        for name, x in pairs{fft = reals(table.unpack(shape)), ifft = complexes(table.unpack(shape)),
          rfft = reals(table.unpack(shape)), irfft = complexes(table.unpack(shape))} do
          local along_rows = fft[name](x:transpose(2, 3), {n = shape[2]})
          close(fft[name](x, {n = shape[2], dim = 2}), along_rows:transpose(2, 3), name)
        end
      end
    end)

    it("takes several dimensions as one after the other", function()
      local x = reals(3, 4, 5, 2, 6)
      for _, dims in ipairs{{4, 5}, {1, 2}, {5, 1, 3}, {2, 3, 4, 5}, {1, 2, 3, 4, 5}} do
        local last = dims[#dims]
        local whole, half, lengths = fft.fft(x, {dim = last}), fft.rfft(x, {dim = last}), {}
        for i = 1, #dims - 1 do whole, half = fft.fft(whole, {dim = dims[i]}), fft.fft(half, {dim = dims[i]}) end
        for i, dim in ipairs(dims) do lengths[i] = x:size(dim) end
        close(fft.fftn(x, {dim = dims}), whole)
        close(fft.rfftn(x, {dim = dims}), half)
        close(fft.ifftn(whole, {dim = dims}):real(), x)
        close(fft.irfftn(half, {dim = dims, s = lengths}), x)
      end
      close(fft.fft2(x), fft.fftn(x, {n = {-1, 6}}))
    end)

    it("ignores the imaginary parts that no real signal has, and leaves its input alone", function()
      for _, n in ipairs{2, 8, 9, 1024, 1125, 2018} do
        local clean = fft.rfft(reals(2, n))
        local spoilt = clean:clone()
        for _, bin in ipairs{1, n % 2 == 0 and -1 or 1} do parts(spoilt)[{{}, bin, 2}] = 0 / 0 end
        local before = spoilt:tobytes()
        close(fft.irfft(spoilt, {n = n}), fft.irfft(clean, {n = n}))
        assert.equal(before, spoilt:tobytes())
      end
      local z = complexes(3, 4, 5)
      close(fft.irfftn(z), fft.irfft(fft.ifft2(z, {dim = {1, 2}})))
    end)

    it("keeps a NaN to its own line", function()
      local x = reals(4, 30)
      x[2][7] = 0 / 0
      expect.tensor(parts(fft.rfft(x)):isnan():flatten(2):any(2), {false, true, false, false})
    end)

    it("takes reals that do not start on a complex number", function()
      local x = reals(65):narrow(1, 2, 64)
      close(fft.rfft(x), fft.rfft(x:clone()))
    end)

    it("gives the same in each run of a compiled function", function()
      local function filter(x, gains) return fft.irfft2(fft.rfft2(x * 2) * gains, {n = {6, 10}}) + fft.fft(x):real() end
      local compiled, gains = ty.compile(filter), complexes(6, 6)
      for _ = 1, 4 do
        local x = reals(3, 6, 10)
        close(compiled(x, gains), filter(x, gains))
      end
    end)
  end)
end

devices.each("the options of a Fourier transform", function(device)
  local function tensor(values, dtype) return ty.tensor(values, {dtype = dtype or "float64", device = device}) end

  it("scale it", function()
    local x = tensor{1, 2, 3, 4}
    expect.near(parts(fft.fft(x)), {{10, 0}, {-2, 2}, {-2, 0}, {-2, -2}})
    expect.near(parts(fft.rfft(x, {norm = "ortho"})), {{5, 0}, {-1, 1}, {-1, 0}})
    expect.near(parts(fft.rfft(x, {norm = "forward"})), {{2.5, 0}, {-0.5, 0.5}, {-0.5, 0}})
    expect.near(parts(fft.ifft(x, {norm = "forward"})), {{10, 0}, {-2, -2}, {-2, 0}, {-2, 2}})
    expect.near(parts(fft.ihfft(x)), {{2.5, 0}, {-0.5, -0.5}, {-0.5, 0}})
    expect.near(fft.hfft(fft.ihfft(x)), {1, 2, 3, 4})
  end)

  it("cut the input or pad it", function()
    expect.near(parts(fft.fft(tensor{1, 2, 3}, {n = 2})), {{3, 0}, {-1, 0}})
    expect.near(parts(fft.rfft(tensor{1, 2}, {n = 4})), {{3, 0}, {1, -2}, {-1, 0}})
    expect.near(fft.irfft(tensor{4}, {n = 4}), {1, 1, 1, 1})
    expect.shape(fft.rfft2(tensor{}:view(0, 3, 4)), {0, 3, 3})
  end)

  it("promote integers, bools and halves", function()
    for _, dtype in ipairs{"bool", "int64", "float16", "bfloat16"} do
      expect.near(parts(fft.rfft(tensor{1, 0, 1}:to(dtype), {n = 2})), {{1, 0}, {1, 0}}, "float32")
    end
  end)

  it("are checked", function()
    local x = tensor{{1, 2}}
    expect.error(function() fft.fft(x, {n = 0}) end, "a length from 1", "dimension 2")
    expect.error(function() fft.irfft(x, {dim = 1}) end, "a length from 1", "got 0")
    expect.error(function() fft.rfft(fft.fft(x)) end, "expected real numbers, got complex128")
    expect.error(function() fft.fft2(x[1]) end, "at least 2 dimensions")
    expect.error(function() fft.fftn(x, {dim = {2, -1}}) end, "listed twice")
    expect.error(function() fft.fftn(x, {dim = {1, 2}, n = {4}}) end, "a length for each of 2")
    expect.error(function() fft.fft(x, {norm = "unit"}) end, "ortho")
  end)
end)

describe("Fourier transforms on the CPU", function()
  it("give the same bits on any number of threads", function()
    local threads = ty.info().threads
    finally(function() ty.set_threads(threads) end)
    for _, shape in ipairs{{1 << 17}, {50021}, {59049}, {5, 1 << 14}, {300, 250}} do
      local x, results = ty.randn(shape), {}
      for count = 1, 3 do
        ty.set_threads(count)
        results[count] = fft.irfftn(fft.rfftn(x), {n = shape}):tobytes()
      end
      assert(results[1] == results[2] and results[1] == results[3])
    end
  end)

  it("stay right when there are more lengths than the cache keeps", function()
    local x = ty.randn(200)
    local first = fft.fft(x):tobytes()
    for n = 1, 80 do fft.fft(x, {n = n}) end
    assert.equal(first, fft.fft(x):tobytes())
  end)
end)

devices.card("Fourier transforms on a card", function(device)
  it("keep the plans of a graph when the cache drops them", function()
    local x = ty.randn(4, 1009, {device = device})
    local function smooth(signal) return fft.irfft(fft.rfft(signal + 1) * 2, {n = 1009}):tanh() end
    local compiled = ty.compile(smooth)
    for _ = 1, 4 do compiled(x) end
    local rows = ty.randn(260, 8, {device = device})
    for count = 1, 260 do fft.rfft(rows:narrow(1, 1, count)) end
    check_close(compiled(x), smooth(x), 1e-6)
  end)

  it("share a plan between streams", function()
    local inputs, results = {ty.randn(8, 50021, {device = device}), ty.randn(8, 50021, {device = device})}, {}
    local streams = {ty.cuda.stream(), ty.cuda.stream()}
    for i = 1, 8 do
      local _ <close> = ty.cuda.use(streams[i % 2 + 1])
      results[i] = fft.rfft(inputs[i % 2 + 1])
    end
    for i = 1, 8 do check_close(results[i], fft.rfft(inputs[i % 2 + 1]:cpu()), 2e-6) end
  end)

  it("take the columns of large matrices where they lie", function()
    local x = ty.randn(3, 512, 520)
    local z = ty.complex(x, x:flip())
    check_close(fft.ifft(z:to(device), {dim = 2}), fft.ifft(z, {dim = 2}), 1e-6)
  end)
end)
