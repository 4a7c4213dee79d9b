local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"

local rope, random = ty.nn.rope, layers.random

-- For x of {batch, heads, tokens, head_dim}, in float64 on the CPU.
local function definition(x, positions, options)
  local head_dim = x:size(-1)
  local frequencies = layers.exact(options.frequencies)
    or (options.base or 10000) ^ (ty.range(0, head_dim // 2 - 1):to("float64") * (-2 / head_dim))
  local count = #frequencies
  local angles = (positions:cpu():to("float64") - 1):view(-1, 1, x:size(3), 1) * frequencies
  local firsts = options.interleaved and ty.range(1, count) * 2 - 1 or ty.range(1, count)
  local seconds = firsts + (options.interleaved and 1 or count)
  local a, b = x:index_select(4, firsts), x:index_select(4, seconds)
  return x:index_copy(4, firsts, a * angles:cos() - b * angles:sin())
    :index_copy(4, seconds, b * angles:cos() + a * angles:sin())
end

devices.each("rope", function(device, tensor)
  local function check(x, positions, options)
    layers.expect_same(function(a) return rope(a, positions, options) end,
      function(a) return definition(a, positions, options) end, x)
  end

  it("leaves position 1 as it is, and turns the next by each frequency", function()
    local x, quarter = tensor{{1.0, 2, 3, 4}, {1, 2, 3, 4}}, tensor({math.pi / 2, math.pi}, "float64")
    ty.assert_close(rope(x, tensor{1, 2}, {frequencies = quarter}), tensor{{1.0, 2, 3, 4}, {-3, -2, 1, -4}})
    ty.assert_close(rope(x, tensor{2, 1}, {frequencies = quarter:narrow(1, 1, 1), interleaved = true}),
      tensor{{-2.0, 1, 3, 4}, {1, 2, 3, 4}})
    expect.tensor(rope(x:narrow(1, 1, 1), ty.tensor(1)), {{1, 2, 3, 4}})
    expect.shape(rope(x:narrow(1, 1, 0), tensor{1}:narrow(1, 1, 0)), {0, 4})
  end)

  for _, head_dim in ipairs{6, 64, 80, 300} do
    it("matches its definition with heads of " .. head_dim, function()
      for i, dtype in ipairs(dtypes.floats) do
        local x = random({2, 3, 5, head_dim}, dtype, device):transpose(2, 3)
        local frequencies = random({head_dim // 4}, dtypes.floats[5 - i], device)
        check(x, tensor{1, 2, 900}, {interleaved = i % 2 == 0})
        check(x, tensor({{4, 5, 6}, {70, 0, 9}}, "int32"), {base = 500000, interleaved = i % 2 == 1})
        check(x, tensor{{3, 2, 1}}, {frequencies = frequencies, interleaved = i > 2})
      end
    end)
  end

  it("is accurate at far positions", function()
    for _, dtype in ipairs{"bfloat16", "float16", "float32"} do
      check(random({1, 2, 2, 128}, dtype, device), tensor{131072, 10000000}, {base = 500000})
    end
  end)

  it("reads columns with gaps, an odd rest, and more dimensions", function()
    local x = random({2, 4, 3, 14}, "float32", device)[{{}, {}, {}, {1, -1, 2}}]
    local positions, options = tensor{{1, 2, 3}, {5, 6, 7}}, {frequencies = tensor{0.5, 0.25, 2}}
    check(x, positions, options)
    expect.tensor(rope(x:reshape(2, 2, 2, 3, 7):transpose(2, 3), positions, options):transpose(2, 3):flatten(2, 3),
      rope(x, positions, options):totable())
  end)

  it("names what does not fit", function()
    local x = ty.zeros{2, 3, 4, device = device}
    expect.error(function() rope(x, tensor{1, 2}) end, "rope:", "positions", "{2} for {2,3,4}")
    expect.error(function() rope(x, tensor{1, 2, 3}:expand(3, 3)) end, "{3,3} for {2,3,4}")
    expect.error(function() rope(x, tensor{1.0, 2, 3}) end, "integer", "float32")
    expect.error(function() rope(x:to("int32"), tensor{1, 2, 3}) end, "floats", "int32")
    expect.error(function() rope(x:narrow(3, 1, 3), tensor{1, 2, 3}) end, "even", "3")
    expect.error(function() rope(x, tensor{1, 2, 3}, {base = 0}) end, "base", "positive")
    expect.error(function() rope(x, tensor{1, 2, 3}, {frequencies = tensor{1.0, 2, 3}}) end, "at most 2", "{3}")
  end)
end)
