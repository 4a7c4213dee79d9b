local ty = require "tycho"
local core = require "tycho.core"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local quantized = require "spec.support.quantized"

local EXACTLY = {rtol = 0, atol = 0}

devices.each("a quantised matrix", function(device)
  for _, format in ipairs(quantized.formats) do
    it("of " .. format .. " has the values of its blocks, in every float dtype", function()
      local matrix, values = quantized.random(format, 19, 512 + quantized.blocks[format].columns, device)
      ty.assert_close(matrix:dequantize(), values, EXACTLY)
      for _, dtype in ipairs(dtypes.floats) do ty.assert_close(matrix:dequantize(dtype), values:to(dtype), EXACTLY) end
    end)

    it("of " .. format .. " gives rows by label, and as a matrix", function()
      local matrix, values = quantized.random(format, 35, 512, device)
      local labels = ty.tensor({{35, 1, 16}, {17, 17, 33}}, {device = device})
      for _, index in ipairs{labels, labels:t(), labels:to("int16"), labels[1]:expand(2, 3), labels:narrow(1, 1, 0)} do
        ty.assert_close(ty.nn.embedding(index, matrix), ty.nn.embedding(index, values), EXACTLY)
      end
      ty.assert_close(matrix:index_select(1, labels[1]):dequantize(), values:index_select(1, labels[1]), EXACTLY)
    end)
  end

  it("says what it is", function()
    local matrix = ty.quantize(ty.ones{20, 64, device = device}, "Q4_0")
    local place = ty.ones{0, device = device}:device()
    assert.same({"q4_0", place, 32 * 2 * 18, 1280}, {matrix:format(), matrix:device(), matrix:nbytes(), matrix:numel()})
    assert.equal(ty.shape{20, 64}, matrix:shape())
    assert.same({20, 64, 64}, {matrix:size(1), matrix:size(2), matrix:size(-1)})
    assert.equal("q4_0 {20,64} on " .. place, tostring(matrix))
    assert.equal(matrix, matrix:to(device))
    assert.equal("cpu", matrix:to{device = "cpu"}:device())
    assert.same({2, "cpu"}, {matrix:dim(), matrix:cpu():device()})
    if device ~= "cpu" then assert.same({place, place}, {matrix:cpu():cuda():device(), matrix:cuda(0):device()}) end
  end)

  it("may have no rows or no columns", function()
    for _, shape in ipairs{{0, 32}, {3, 0}} do
      local matrix = ty.quantize(ty.zeros(shape, {device = device}), "q5_0")
      expect.shape(matrix:dequantize(), shape)
      local function total(x) return ty.nn.linear(x, matrix, ty.ones{shape[1], device = device}):sum() end
      local value, gradient = ty.value_and_grad(total)(ty.ones{2, shape[2], device = device})
      assert.same({2 * shape[1], 0}, {value:item(), gradient:abs():sum():item()})
    end
  end)

  it("reports a bad label", function()
    local matrix = quantized.random("q8_0", 5, 32, device)
    for _, dtype in ipairs{"int64", "int32"} do
      for _, label in ipairs{0, 6, -1} do
        local labels = ty.tensor({1, label}, {device = device, dtype = dtype})
        expect.error(function() ty.nn.embedding(labels, matrix):cpu() end, "embedding", "label", tostring(label))
      end
    end
    expect.error(function() ty.nn.embedding(ty.ones{1, device = device}, matrix) end, "integer dtype")
    expect.error(function() ty.nn.embedding(ty.tensor{1}:to(device), matrix, {padding_idx = 6}) end, "padding_idx")
  end)
end)

describe("a quantised matrix", function()
  local x = ty.ones(2, 32)
  local function made() return ty.quantize(x, "q8_0") end

  it("is refused by other operations", function()
    expect.error(function() return x + made() end, "got a quantised matrix")
    expect.error(function() return x:matmul(made()) end, "expected a tensor for 'other', got a quantised matrix")
    expect.error(function() return ty.cat{x, made()} end, "got a quantised matrix")
    expect.error(function() return ty.nn.layer_norm(x, made()) end, "got a quantised matrix")
    expect.error(function() return ty.nn.linear(x, x, made()) end, "'bias', got a quantised matrix")
    expect.error(function() return x:sum(made()) end, "got a quantised matrix")
    expect.error(function() return ty.tensor(made()) end, "quantised matrix")
    expect.error(function() return ty.zeros(made()) end, "quantised matrix")
    expect.error(function() return x[made()] end, "quantised matrix")
    expect.error(function() x[{}] = made() end, "quantised matrix")
    expect.error(function() return made():t() end, "has no 't'", "dequantize()")
    expect.error(function() return made()[1] end, "has no elements")
    expect.error(function() made():to("float16") end, "use dequantize(dtype)")
    expect.error(function() made():dequantize("int8") end, "expected a float dtype")
    expect.error(function() made():index_select(2, ty.tensor{1}) end, "only rows")
  end)

  it("is freed by a scope, unless it is returned or kept", function()
    local lost, kept
    local returned = ty.scope(function()
      lost, kept = made(), made():keep()
      return made()
    end)
    ty.assert_close(returned:dequantize(), kept:dequantize())
    assert.equal("quantised matrix (freed)", tostring(lost))
    expect.error(function() ty.nn.linear(x, lost) end, "a quantised matrix that has been freed")
    kept:free()
    expect.error(function() kept:shape() end, "freed")
  end)

  it("is refused if its fields do not agree", function()
    local unaligned = ty.zeros{545, dtype = "uint8"}:narrow(1, 2, 544):view(1, 1, 544)
    for _, change in ipairs{{rows = 17}, {rows = -1}, {format_name = "q4_0"}, {strips = x}, {strips = unaligned}} do
      local matrix = made()
      for field, value in pairs(change) do matrix[field] = value end
      expect.error(function() ty.nn.linear(x, matrix) end, "have been changed")
    end
  end)
end)

describe("ty.quantize", function()
  local function relative_error(matrix, weight)
    return ((matrix:dequantize() - weight):norm() / weight:norm()):item()
  end

  -- What llama.cpp's reference quantisers leave of normal values, rounded down.
  local ERRORS = {q4_0 = 0.0859, q5_0 = 0.0426, q8_0 = 0.00535, q4_k = 0.0713, q5_k = 0.0361, q6_k = 0.0177}

  for _, format in ipairs(quantized.formats) do
    it("rounds to " .. format .. " at least as well as llama.cpp", function()
      local weight = ty.randn{250, 1024, generator = ty.generator(1)}
      for _, scale in ipairs{0.02, 1, 1000} do
        assert.is_true(relative_error(ty.quantize(weight * scale, format), weight * scale) < ERRORS[format])
      end
    end)

    it("keeps zeros, constants, lone values and tiny ones in " .. format, function()
      local weight = ty.zeros(7, 256)
      weight[2], weight[3], weight[{4, 77}], weight[5] = 3, -3, -5, ty.rand(256) - 100
      weight[6], weight[7] = ty.randn(256) * 1e-5, ty.randn(256) * 1e-30
      local values = ty.quantize(weight, format):dequantize()
      assert.equal(0, values[1]:abs():max():item())
      ty.assert_close(values[{{2, 5}}], weight[{{2, 5}}], {rtol = 0.01, atol = 0.002})
      assert.is_true((values[6] - weight[6]):norm():item() < 0.2 * weight[6]:norm():item())
      assert.is_true(values[7]:abs():max():item() < 1e-7)
    end)

    it("refuses what " .. format .. " cannot hold", function()
      local causes = {nan = "not finite", inf = "not finite", ["-1e+10"] = "too large",
        ["1e+300"] = "too large"}
      for text, cause in pairs(causes) do
        local weight = ty.ones{40, 256, dtype = "float64"}
        weight[{33, 200}] = tonumber(text) or text == "inf" and math.huge or 0 / 0
        expect.error(function() ty.quantize(weight, format) end, "quantize: ", text .. " at {33,200}", cause)
      end
    end)
  end

  it("gives the same bits for any dtype, layout and number of threads", function()
    local weight = ty.randn{70, 512, dtype = "bfloat16"}:to("float16"):to("bfloat16")
    local function bytes_of(values) return core.internal.blocks_of(ty.quantize(values, "q4_k")):tobytes() end
    local threads, want = select(2, core.internal.cpu_info()), bytes_of(weight)
    finally(function() ty.set_threads(threads) end)
    ty.set_threads(3)
    for _, dtype in ipairs(dtypes.floats) do assert.equal(want, bytes_of(weight:to(dtype):t():contiguous():t())) end
  end)

  it("refuses other arguments", function()
    expect.error(function() ty.quantize(ty.ones(2, 48), "q4_0") end, "q4_0 needs a multiple of 32 columns, got 48")
    expect.error(function() ty.quantize(ty.ones(2, 576), "q6_k") end, "multiple of 256 columns, got 576")
    expect.error(function() ty.quantize(ty.ones(32), "q4_0") end, "expected a matrix")
    expect.error(function() ty.quantize(ty.ones{1, 32, dtype = "int8"}, "q4_0") end, "floats, got int8")
    expect.error(function() ty.quantize(ty.ones(1, 32), "q4_k_m") end, "unknown format 'q4_k_m'", "q4_0 q5_0")
    expect.error(function() ty.quantize(ty.ones(1, 32), 4) end, "'format'")
    expect.error(function() ty.quantize(ty.quantize(ty.ones(1, 32), "q4_0"), "q8_0") end, "got a quantised matrix")
    expect.error(function()
      ty.grad(function(weight) return ty.quantize(weight, "q8_0"):dequantize():sum() end)(ty.ones(1, 32))
    end, "no derivative")
  end)
end)
