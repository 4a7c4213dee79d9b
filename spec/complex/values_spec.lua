-- Making, reading, casting, printing and saving complex tensors.
local ty = require "tycho"
local complex = require "spec.support.complex"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local I = ty.complex(0, 1)

for _, dtype in ipairs(complex.dtypes) do
  devices.each(dtype .. " tensors", function(device, tensor)
    local options, real = {dtype = dtype, device = device}, dtype == "complex64" and "float32" or "float64"
    local function of(pairs) return complex.tensor(pairs, dtype, device) end
    local function same(got, pairs)
      assert.same({dtype, device}, {got:dtype(), got:device()})
      complex.expect(got, pairs, true)
    end

    it("are created", function()
      same(ty.zeros(1, options), {{0, 0}})
      same(ty.eye(2, options), {{{1, 0}, {0, 0}}, {{0, 0}, {1, 0}}})
      same(ty.full({2}, ty.complex(1, -2), options), {{1, -2}, {1, -2}})
      same(ty.range(1, 2, options), {{1, 0}, {2, 0}})
      same(ty.linspace(0, 1, 3, options), {{0, 0}, {0.5, 0}, {1, 0}})
      same(tensor({1, I, {re = 2, im = 3}, true}, dtype), {{1, 0}, {0, 1}, {2, 3}, {1, 0}})
      same(ty.from_bytes(string.pack(real == "float32" and "ff" or "dd", 1, 2), {1}, options), {{1, 2}})
      same(ty.complex(tensor({{1}, {2}}, real), tensor({3, 4}, "int8")), {{{1, 3}, {1, 4}}, {{2, 3}, {2, 4}}})
      complex.expect(ty.polar(2, tensor({0, math.pi / 2}, real)), {{2, 0}, {0, 2}})
    end)

    it("are drawn with both parts", function()
      local normal, uniform = ty.randn(4000, options), ty.rand(4000, options)
      assert.near(0.5, normal:real():var():item(), 0.06)
      assert.near(0.5, normal:imag():var():item(), 0.06)
      assert.near(0, (normal:real() * normal:imag()):mean():item(), 0.05)
      assert.near(0.5, uniform:imag():mean():item(), 0.03)
      expect.error(function() ty.randint(1, 2, {1}, options) end, "complex")
    end)

    it("give and take single elements", function()
      local z = of{{1, 2}, {3, 4}}
      assert.same({{3, 4}, {4, 6}}, {{z:get(2)}, {z:sum():item()}})
      assert.same({{re = 1, im = 2}, {re = 3, im = 4}}, z:totable())
      same(tensor(z:totable(), dtype), {{1, 2}, {3, 4}})
      z[1], z[2] = z[2], z[1]
      same(z, {{3, 4}, {1, 2}})
      z[{{1, 1}}] = {{re = 5, im = 6}}
      same(z:set_(2, 7, 8), {{5, 6}, {7, 8}})
      same(z:set_(1, 9):set_(2, I), {{9, 0}, {0, 1}})
      same(z:fill_(1, -1), {{1, -1}, {1, -1}})
    end)

    it("have parts that write through", function()
      local z = of{{{1, 2}, {3, 4}}}
      z:t():real():mul_(2)
      z:imag()[{1, 2}] = 0
      z:view_as_real():view(-1):view(2, 2):view_as_complex():select(1, 1):conj_()
      same(z, {{{2, -2}, {6, 0}}})
      expect.error(function() z:real():imag():fill_(1) end, "read-only")
      expect.error(function() z:view_as_real()[1]:t():view_as_complex() end, "contiguous")
    end)

    it("may start between two pairs", function()
      local z = tensor({0, 1, 2, 3, 4}, real):narrow(1, 2, 4):view(2, 2):view_as_complex()
      same(z:mul_(I):flip(1), {{-4, 3}, {-2, 1}})
    end)

    it("never lose an imaginary part", function()
      local z, x = of{{1, 2}}, tensor({1}, real)
      for _, action in ipairs{
        function() z:to(real) end, function() x:copy_(z) end, function() x[1] = I end, function() x:fill_(1, 2) end,
        function() z:sum{dtype = real} end, function() z:cumsum(1, {dtype = "int64"}) end,
        function() x:masked_fill(x:gt(0), I) end, function() tensor({I}, real) end,
      } do
        expect.error(action, "imaginary part")
      end
      expect.error(function() x:mul_(z) end, "cannot go into")
      expect.tensor(x, {1})
      expect.tensor(of{{0, 0}, {0, 1}}:to("bool"), {false, true})
    end)

    it("are moved whole", function()
      local z, index = of{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}, tensor{2, 2}
      same(z:t():cpu():to(device)[1], {{1, 2}, {5, 6}})
      same(z:flip(2):tril()[1], {{3, 4}, {0, 0}})
      same(z:index_select(1, index):roll(1, 2)[1], {{7, 8}, {5, 6}})
      same(z[1]:pad({1, 0}, {value = I}), {{0, 1}, {1, 2}, {3, 4}})
      same(z[1]:scatter(1, index, z[2]), {{1, 2}, {7, 8}})
      same(z[1]:scatter(1, index, 9), {{1, 2}, {9, 0}})
      same(z[1]:scatter_add(1, index, z[2]), {{1, 2}, {15, 18}})
      same(z:index_add(1, index, z, {alpha = 2})[2], {{17, 22}, {27, 32}})
      same(ty.cat{z[z:real():gt(5)], tensor{1}}, {{7, 8}, {1, 0}})
    end)

    it("are reduced", function()
      local z = of{{{1, 2}, {3, 4}, {0, 1}}, {{5, 6}, {7, 8}, {2, 0}}}
      same(z:sum(2), {{4, 7}, {14, 14}})
      same(z:mean(1), {{3, 4}, {5, 6}, {1, 0.5}})
      same(z:prod(2), {{-10, -5}, {-26, 164}})
      same(z:cumprod(2)[1], {{1, 2}, {-5, 10}, {-10, -5}})
      same(z:cumsum(1)[2], {{6, 8}, {10, 12}, {2, 1}})
      same(z:narrow(2, 1, 0):prod(2), {{1, 0}, {1, 0}})
      same(z:narrow(2, 1, 0):mean(), {0 / 0, 0 / 0})
      same(of{{1, 2}, {1, 0 / 0}, {3, 4}}:nanmean(), {2, 3})
      expect.near(z:var(1), {16, 16, 2.5}, real)
      expect.near(z:std(1), {4, 4, math.sqrt(2.5)}, real)
      expect.near(z:norm(), math.sqrt(209), real)
      complex.expect(z:narrow(2, 2, 2):cov(), {{{9, 0}, {19.5, -4.5}}, {{19.5, 4.5}, {44.5, 0}}})
    end)

    -- The factors are powers of i, of which every product is exact.
    it("are multiplied along lines of any length", function()
      local powers = of{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}
      local function turned(turns) return powers:index_select(1, turns:flatten() % 4 + 1):view(turns:shape()) end
      for _, shape in ipairs{{2, 3, 2}, {3, 64, 1}, {2, 101, 1}, {2, 5, 300}, {1, 300, 2}, {2, 32771, 1}} do
        local quarters = ty.randint(0, 3, shape):to(device)
        local z = turned(quarters)
        assert.is_true(z:cumprod(2):equal(turned(quarters:cumsum(2))))
        for _, dims in ipairs{{2}, {1, 3}, {1, 2, 3}} do
          assert.is_true(z:prod(dims):equal(turned(quarters:sum(dims))))
        end
      end
      same(of{{math.huge, 0}}:prod(), {math.huge, 0})
      same(of{{0, 2 ^ 100}, {0, 2 ^ 100}, {2 ^ -120, 0}}:prod(), {-2 ^ 80, 0})
    end)

    it("fill a tensor in a compiled function, with the value of each call", function()
      local f = ty.compile(function(z, w)
        return ty.cat{z:clone():fill_(w), z:full_like(w * I), ty.full({1}, w, options), z:pad({0, 1}, {value = w})}
      end)
      for k = 1, 3 do same(f(of{{7, 8}}, ty.complex(k, 4)), {{k, 4}, {-4, k}, {k, 4}, {7, 8}, {k, 4}}) end
      expect.error(function() ty.compile(function(x) return x:full_like(I) end)(tensor{1.0}) end, "imaginary part")
    end)

    it("are compared by their distance", function()
      local z = of{{3, 4}, {math.huge, 0}, {0, 0 / 0}}
      expect.tensor(z:isclose(z + I * 0.4, {rtol = 0.1}), {true, false, false})
      expect.tensor(z:isclose(z, {equal_nan = true}), {true, true, true})
      expect.error(function() ty.assert_close(of{{1, -2}}, {I}) end, "got 1-2i, expected 0+1i")
    end)
  end)
end

describe("complex numbers", function()
  local folder = files.folder()

  it("take the precision of the tensors that they meet", function()
    for dtype, promoted in pairs{float16 = "complex64", float32 = "complex64", float64 = "complex128"} do
      assert.equal(promoted, (ty.ones{1, dtype = dtype} * I):dtype())
    end
    assert.equal("complex128", (ty.ones{1, dtype = "complex64"} + ty.ones{1, dtype = "float64"}):dtype())
    assert.same({0.1, 0.3}, {(ty.complex(0.1, 0.3) * ty.ones{1, dtype = "float64"}):item()})
    assert.equal("complex64", ty.tensor{1, I}:dtype())
  end)

  it("are printed", function()
    local z = ty.tensor{{re = 1.5, im = -0.0}, {re = -math.huge, im = 0 / 0}, {re = 0, im = 1e-9}}
    assert.equal("tensor {3} complex64 cpu\n{  1.5-0.0i,  -inf+nani, 0.0+1e-09i}", tostring(z))
  end)

  it("are saved and loaded", function()
    for name, dtype in pairs{["a.npy"] = "complex128", ["b.npy"] = "complex64"} do
      local z = ty.randn{3, 2, dtype = dtype}:t()
      ty.save(folder:path(name), z)
      assert.equal(z:tobytes(), ty.load(folder:path(name)):tobytes())
    end
    ty.save(folder:path("a.safetensors"), {z = I:to("complex64")})
    complex.expect(ty.load(folder:path("a.safetensors")).z, {0, 1})
    expect.error(function() ty.save(folder:path("a.safetensors"), {z = I}) end, "has no complex128")
  end)

  it("are loaded from the other byte order", function()
    for descr, format in pairs{[">c8"] = ">ffff", [">c16"] = ">dddd"} do
      local header = ("{'descr': '%s', 'fortran_order': False, 'shape': (2,)}"):format(descr)
      complex.expect(folder:load("a.npy", files.npy_with_header(header, format:pack(1, 2, 3, 4))), {{1, 2}, {3, 4}})
    end
  end)
end)

devices.gpu("complex numbers", function(device)
  it("are pinned and synced", function()
    complex.expect(ty.tensor{I}:pin():to(device, {non_blocking = true}), {{0, 1}})
    local synced = ty.synced({1}, {dtype = "complex128", device = device})
    synced:mutable_cpu():fill_(1, 2)
    complex.expect(synced:cuda(), {{1, 2}})
  end)
end)
