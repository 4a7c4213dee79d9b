local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

-- The sum over every setting of the letters, for an equation with an arrow and no dots.
local function by_definition(equation, arrays, sizes)
  local left, right = equation:match("(.*)%->(.*)")
  local letters, slot = {}, {}
  for letter in left:gmatch("%a") do
    if not slot[letter] then letters[#letters + 1], slot[letter] = sizes[letter], #letters + 1 end
  end
  local function look_up(text, value_of)
    return reference.map({text:byte(1, -1)}, function(byte) return value_of(string.char(byte)) end)
  end
  local result = model.tabulate(look_up(right, function(letter) return sizes[letter] end), function() return 0 end)
  model.each(letters, function(at)
    local function position_of(letter) return at[slot[letter]] end
    local product, operand = 1, 0
    for text in (left .. ","):gmatch("(%a*),") do
      operand = operand + 1
      product = product * model.get(arrays[operand], look_up(text, position_of))
    end
    local place = model.place(result, look_up(right, position_of))
    result.values[place] = result.values[place] + product
  end)
  return result
end

local EQUATIONS = {
  "->", "ij->ji", "ij->", "ii->i", "ii->", "iji->j", "iii->i", "i,i->", "i,j->ji", ",i->i", "ij,jk->ik", "ij,kj->ki",
  "ij,ij->ij", "ij,k->i", "bij,bjk->kbi", "ijk,kji->", "iij,jkk->ik", "ij,jk,kl->il", "i,ij,j->", "bi,bj,bk->kb",
  "ij,jk,kl,li->", "iz,zj->ij", "iz,ij->zj", "Ii,iJ->JI",
}
local SIZES = {b = 2, i = 3, j = 4, k = 2, l = 5, z = 0, I = 2, J = 1}

devices.each("einsum", function(device, tensor)
  for number, equation in ipairs(EQUATIONS) do
    it("follows its definition for " .. equation, function()
      for _, dtype in ipairs{"int64", "float32"} do
        local arrays, tensors = {}, {}
        for text in (equation:match("(.*)%->") .. ","):gmatch("(%a*),") do
          local i, shape = #arrays + 1, {}
          for letter in text:gmatch(".") do shape[#shape + 1] = SIZES[letter] end
          local layout, values = layouts.all[(number + i) % 6 + 1], reference.integers(reference.numel(shape), -5, 5, i)
          arrays[i] = {shape = shape}
          tensors[i], arrays[i].values = layouts.build(layout, values, shape, dtype, device)
        end
        local want = by_definition(equation, arrays, SIZES)
        expect.values(ty.einsum(equation, tensors), want.values, {shape = want.shape, dtype = dtype, device = device})
      end
    end)
  end

  it("without an arrow keeps the letters that occur once, in order", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(ty.einsum("ji", x), {{1, 3}, {2, 4}})
    expect.tensor(ty.einsum("aB", x), {{1, 3}, {2, 4}})
    expect.tensor(ty.einsum("ii", x), 5)
    expect.tensor(ty.einsum(" i j , j ", x, x[1]), {5, 11})
  end)

  it("broadcasts dots and sizes of 1", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(ty.einsum("...i,...i", x:unsqueeze(2), x), {{5, 11}, {11, 25}})
    expect.tensor(ty.einsum("i...->...i", x), {{1, 3}, {2, 4}})
    expect.tensor(ty.einsum("...i->i", x), {4, 6})
    expect.tensor(ty.einsum("i,i", tensor{2}, x[2]), 14)
  end)

  it("tells apart calls of one equation with other shapes, dtypes and layouts", function()
    for _ = 1, 2 do
      for size = 1, 140 do
        for _, dtype in ipairs{"int32", "float32"} do
          local a = ty.range(1, 2 * size, {dtype = dtype, device = device}):view(size, 2)
          local b = size % 2 == 0 and a:t() or a:t():contiguous()
          assert.is_true(ty.einsum("ij,jk->ki", a, b):equal(a:matmul(b)))
        end
      end
    end
  end)

  it("never gives a view of an operand", function()
    local x = tensor{1, 2}
    ty.einsum("i->i", x):fill_(0)
    expect.tensor(x, {1, 2})
  end)

  it("loses no precision unasked", function()
    expect.tensor(ty.einsum("ij,jk", tensor{{2049.0}}, tensor{{1.0}}), {{2049}})
    expect.tensor(ty.einsum("i,i", tensor{1 << 53, 1}, tensor{1, 1}), 9007199254740993)
    local ones = ty.ones{4096, dtype = "bfloat16", device = device}
    expect.tensor(ty.einsum("i,i", ones, ones), 4096, "bfloat16")
  end)

  it("keeps what halves give on the way in float32", function()
    local large, small = tensor({1024, 1024}, "float16"), tensor({2 ^ -12, 2 ^ -12}, "float16")
    expect.tensor(ty.einsum("i,i,i->", large, large, small), 512, "float16")
    expect.tensor(ty.einsum("i,j->j", large:tile(64), small), {32, 32}, "float16")
  end)

  it("contracts first what leaves the least", function()
    local v = ty.ones{1 << 20, dtype = "float64", device = device}
    expect.tensor(ty.einsum("i,j,i,j->", v, v, v, v), 2 ^ 40)
  end)

  it("takes many operands, but not too many", function()
    local operands = reference.map(reference.integers(64, 0, 0), function() return tensor{1, -1} end)
    expect.tensor(ty.einsum(("i,"):rep(63) .. "i", operands), 2)
    operands[65] = operands[1]
    expect.error(function() ty.einsum(("i,"):rep(64) .. "i", operands) end, "einsum", "64", "65")
  end)

  it("refuses an equation that does not fit", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    for equation, cause in pairs{
      ["ij,jk"] = "2 operands", i = "{2,3}", ["ijk..."] = "{2,3}", ii = "sizes 2 and 3", ["ij->k"] = "'k'",
      ["ij->ii"] = "twice", i1 = "letters", ["i..j"] = "letters", ["...i..."] = "letters", ["ij->i->j"] = "letters",
      ["i\0"] = "zero bytes", ["%s"] = "letters", [("i"):rep(1 << 20)] = "too long",
    } do
      expect.error(function() ty.einsum(equation, x) end, "einsum", cause)
    end
  end)

  it("refuses operands that do not fit", function()
    local x = tensor{1, 2}
    expect.error(function() ty.einsum("i,i", x, tensor{1, 2, 3}) end, "einsum", "'i'", "2 and 3")
    expect.error(function() ty.einsum("i,i", x, tensor{1.0, 2.0}) end, "einsum", "int64", "float32")
    expect.error(function() ty.einsum("i,i", x, 2) end, "einsum", "operands", "got 2")
    expect.error(function() ty.einsum("i", {x, n = "many"}) end, "einsum")
    expect.error(function() ty.einsum("i") end, "einsum")
    expect.error(function() ty.einsum(x, x) end, "einsum", "equation")
  end)

  it("broadcasts a diagonal of one element, whichever operand comes first", function()
    expect.tensor(ty.einsum("i,ii", tensor{1, 2, 3}, tensor{{2}}), 12)
    expect.tensor(ty.einsum("ii,i", tensor{{2}}, tensor{1, 2, 3}), 12)
  end)
end)

devices.each("outer", function(device, tensor)
  it("promotes, and reads its operands before it writes over them", function()
    expect.tensor(tensor{1, 2}:outer(tensor{0.5}), {{0.5}, {1}}, "float32")
    local x = tensor{{2, 3}, {4, 5}}
    expect.tensor(x[1]:outer(x[2], {out = x}), {{8, 10}, {12, 15}})
  end)

  it("fills any view, and keeps the sign of a zero", function()
    for _, dtype in ipairs{"float32", "float64", "int8"} do
      local column = ty.range(-100, 100, {device = device}):to(dtype):unfold(1, 2, 1):select(2, 2)
      local row, wide = ty.range(-18, 18, {device = device}):to(dtype), ty.ones{200, 40, dtype = dtype, device = device}
      local want = column:unsqueeze(2):expand(200, 37):clone() * row
      assert.is_true(column:outer(row, {out = wide:narrow(2, 2, 37)}):equal(want))
      assert.is_true(wide:select(2, 1):eq(1):all() and wide:select(2, 39):eq(1):all())
      assert.is_true((row * column:unsqueeze(2)):reciprocal():equal(want:reciprocal()))
    end
  end)

  it("takes only vectors", function()
    expect.error(function() tensor{{1}}:outer(tensor{1}) end, "outer", "vectors", "{1,1}")
  end)
end)
