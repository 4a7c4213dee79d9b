-- Products of a few rows with large weights, which a GPU joins to each other and to their neighbours.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

local FORMATS = {"dense", "q4_0", "q5_0", "q8_0", "q4_k", "q5_k", "q6_k"}

devices.gpu("projections", function(device)
  local generator = ty.generator(1)

  local function random(dtype, ...)
    return ty.randn({...}, {generator = generator}):to{device = device, dtype = dtype}
  end

  -- Rows and groups of columns differ in size and centre, so a scale or a minimum from the wrong place shows.
  local function weight(format, dtype, n, k)
    local sizes = ty.rand({n, k // 8, 1}, {generator = generator}) + 0.2
    local values = ((ty.randn({n, k // 8, 8}, {generator = generator}) + 0.3) * sizes):view(n, k) / k ^ 0.5
    return format == "dense" and values:to{device = device, dtype = dtype} or ty.quantize(values, format):to(device)
  end

  local function exactly(value)
    if ty.is_tensor(value) then return value:cpu():to("float64") end
    return value:to("cpu"):dequantize("float64")
  end

  local function assert_near(got, want, label)
    local tolerance = ({bfloat16 = 2e-2, float16 = 3e-3, float32 = 1e-5, float64 = 1e-12})[got:dtype()]
    local worst = ((exactly(got) - want):abs() / (want:abs() + 1)):max():item()
    expect.shape(got, want:shape(), label)
    assert(worst <= tolerance, ("%s is off by %g"):format(label, worst))
  end

  -- Holds three calls against float64, and gives the list of kernels.
  local function check(label, f, ...)
    local compiled, exact = ty.compile(f), {}
    for i, argument in ipairs{...} do exact[i] = exactly(argument) end
    local want = {f(table.unpack(exact))}
    for _ = 1, 3 do
      for i, got in ipairs{compiled(...)} do assert_near(got, want[i], ("%s, result %d"):format(label, i)) end
    end
    return ty.explain(compiled)
  end

  local function three_layers(x, q, k, v, bias) return nn.linear(x, q), nn.linear(x, k, bias), nn.linear(x, v) end
  local function gated(x, scale, gate, up)
    local normed = nn.rms_norm(x, scale, {eps = 1e-5})
    return nn.linear(normed, gate):silu() * nn.linear(normed, up)
  end

  for i, format in ipairs(FORMATS) do
    local dtype, width = i % 3 == 0 and "float16" or "bfloat16", format:find("k") and 768 or 800

    it("takes three weights in one kernel, from " .. format, function()
      local q, k = weight(format, dtype, 70, width), weight(format, dtype, 33, width)
      local v = weight(FORMATS[format:find("k") and i - 1 or i % 4 + 1], dtype, 16, width)
      for _, rows in ipairs{1, 5, 16} do
        local text = check(rows .. " rows", three_layers, random(dtype, rows, width), q, k, v, random(dtype, 33))
        expect.contains(text, "1 kernel from 3", (" and {%d,33} and "):format(width))
      end
    end)

    it("takes a norm, a pair of weights and their chain in one kernel, from " .. format, function()
      local gate, up = weight(format, dtype, 45, width), weight(format, dtype, 45, width)
      local scale = random(dtype, width) * 0.1 + 0.5
      expect.contains(check("a row", gated, random(dtype, 1, width), scale, gate, up),
        "1 kernel from", "rms_norm, then linear", "then silu mul")
      expect.contains(check("rows", gated, random(dtype, 11, width), scale, gate, up), "2 kernels from")
    end)

    if format ~= "dense" then
      it("multiplies any number of rows of any dtype by " .. format, function()
        local w = weight(format, nil, 37, 512)
        local dtypes = {"float32", "float64", "float16", [8] = "bfloat16", [19] = "float16", [70] = "bfloat16"}
        for rows, own in pairs(dtypes) do
          local x, bias = random(own, rows, 515):narrow(2, 2, 512), random(own, 37)
          assert_near(nn.linear(x, w, bias), nn.linear(exactly(x), exactly(w), exactly(bias)), rows .. " of " .. own)
        end
      end)
    end
  end

  it("covers weights of many rounds, and rows of many stages", function()
    for _, case in ipairs{{"q4_0", 36001, 64}, {"dense", 36001, 104}, {"q8_0", 20, 14368}, {"q6_k", 2200, 2304}} do
      local format, n, k = table.unpack(case)
      local w = weight(format, "bfloat16", n, k)
      for _, rows in ipairs{1, 9} do
        local text = check(format, function(x, matrix, residual) return residual + nn.linear(x, matrix) end,
          random("bfloat16", rows, k), w, random("bfloat16", rows, n))
        expect.contains(text, "1 kernel from 2")
      end
    end
  end)

  it("takes in a layer norm, and a row whose squares overflow", function()
    local function f(x, scale, bias, a, b)
      local normed = nn.layer_norm(x, scale, bias)
      return nn.linear(normed, a), nn.linear(normed, b)
    end
    local a, b = weight("q8_0", nil, 20, 96), weight("dense", "bfloat16", 7, 96)
    for _, size in ipairs{1, 1e30} do
      local x, scale, bias = random("bfloat16", 96) * size, random("bfloat16", 96) / 2, random("bfloat16", 96) / 2
      expect.contains(check("size " .. size, f, x, scale, bias, a, b), "1 kernel from 3")
    end
  end)

  it("keeps a result of a pair that is wanted too, or read in another order", function()
    local x, a, b = random("bfloat16", 4, 64), weight("dense", "bfloat16", 4, 64), weight("q4_0", nil, 4, 64)
    for i, combine in ipairs{
      function(p, q) return p * q, p end, function(p, q) return p * q, q end, function(p, q) return p - q:t() end,
      function(p, q) return q:sub_(p) end, function(p, q) return p + q[1] end, function(p, q) return p:exp(), q end,
    } do
      check("case " .. i, function(y, c, d) return combine(nn.linear(y, c), nn.linear(y, d)) end, x, a, b)
    end
  end)

  it("does not join products across a write to their rows or weights", function()
    local function f(x, a, b)
      x, b = x:clone(), b:clone()
      local first = nn.linear(x, a)
      x[1]:neg_()
      local second = nn.linear(x, a)
      b[2]:fill_(0)
      return first, second, nn.linear(x, b)
    end
    local w = weight("dense", "bfloat16", 8, 64)
    check("writes", f, random("bfloat16", 2, 64), w, w:flip(1))
  end)

  it("takes rows and weights that start anywhere", function()
    local function shifted(tensor)
      return ty.cat{random("float16", 1), tensor:flatten()}:narrow(1, 2, tensor:numel()):view(tensor:shape())
    end
    local x, w, bias = random("float16", 3, 64), weight("dense", "float16", 24, 64), random("float16", 24)
    check("rows", three_layers, shifted(x), w, w:clone(), w:clone(), bias)
    check("weights", three_layers, x, w, shifted(w), w:clone(), bias)
  end)

  it("takes huge and infinite rows as the weights' values would", function()
    for _, format in ipairs{"q4_0", "q8_0", "q4_k", "q6_k"} do
      local w = weight(format, nil, 20, 256)
      for _, rows in ipairs{1, 3} do
        local x = random("bfloat16", rows, 256)
        local want = nn.linear(exactly(x), exactly(w))
        assert_near(nn.linear(x * 2 ^ 122, w) / 2 ^ 122, want, format)
        x[{rows, 7}] = math.huge
        local got, column = exactly(nn.linear(x, w)[rows]), exactly(w):select(2, 7)
        assert.is_true(got:eq(column * math.huge):logical_or(column:eq(0)):all())
      end
    end
  end)

  it("keeps a row that is not finite from the others", function()
    for _, format in ipairs{"q4_0", "q8_0", "q4_k"} do
      local x = random("bfloat16", 3, 256)
      x[{2, 100}] = 0 / 0
      expect.tensor(nn.linear(x, weight(format, nil, 16, 256)):isnan():sum(2), {0, 16, 0})
    end
  end)
end)
