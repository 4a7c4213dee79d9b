local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"

-- Rows and columns are in the order of dtypes.all; a dash is an error.
local PROMOTIONS = [[
  b   i8  i16 i32 i64 u8  u16 u32 u64 f16 bf  f32 f64
  i8  i8  i16 i32 i64 i16 i32 i64 -   f16 bf  f32 f64
  i16 i16 i16 i32 i64 i16 i32 i64 -   f16 bf  f32 f64
  i32 i32 i32 i32 i64 i32 i32 i64 -   f16 bf  f32 f64
  i64 i64 i64 i64 i64 i64 i64 i64 -   f16 bf  f32 f64
  u8  i16 i16 i32 i64 u8  u16 u32 u64 f16 bf  f32 f64
  u16 i32 i32 i32 i64 u16 u16 u32 u64 f16 bf  f32 f64
  u32 i64 i64 i64 i64 u32 u32 u32 u64 f16 bf  f32 f64
  u64 -   -   -   -   u64 u64 u64 u64 f16 bf  f32 f64
  f16 f16 f16 f16 f16 f16 f16 f16 f16 f16 f32 f32 f64
  bf  bf  bf  bf  bf  bf  bf  bf  bf  f32 bf  f32 f64
  f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f64
  f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64
]]

local FULL_NAMES = {
  b = "bool", i8 = "int8", i16 = "int16", i32 = "int32", i64 = "int64", u8 = "uint8", u16 = "uint16", u32 = "uint32",
  u64 = "uint64", f16 = "float16", bf = "bfloat16", f32 = "float32", f64 = "float64",
}

devices.each("promotion", function(_, tensor)
  local next_entry = PROMOTIONS:gmatch("%S+")
  for _, left in ipairs(dtypes.all) do
    local row = {}
    for _, right in ipairs(dtypes.all) do row[right] = FULL_NAMES[next_entry()] end

    it("adds " .. left .. " to each dtype", function()
      for _, right in ipairs(dtypes.all) do
        local a, b, promoted = tensor({100, 0}, left), tensor({101, 0}, right), row[right]
        if promoted then
          local sum = (left == "bool" and 1 or 100) + (right == "bool" and 1 or 101)
          local want = {dtypes.cast(sum, promoted), dtypes.cast(0, promoted)}
          expect.values(a + b, want, {dtype = promoted, label = right})
        else
          expect.error(function() return a + b end, "add", left, right)
        end
      end
    end)
  end

  it("lets a Lua number change only the kind of dtype", function()
    expect.tensor(tensor({1}, "int8") + 1, {2}, "int8")
    expect.tensor(tensor({1}, "int8") + 0.5, {1.5}, "float32")
    expect.tensor(tensor({1}, "int64") + 1.0, {2}, "float32")
    expect.tensor(tensor({1}, "float16") + 0.5, {1.5}, "float16")
    expect.tensor(tensor{true} + 1, {2}, "int64")
    expect.tensor(tensor{true} * 0.5, {0.5}, "float32")
  end)

  it("ranks a 0-d tensor below one with dimensions", function()
    expect.tensor(tensor({1}, "int8") + tensor(1, "int64"), {2}, "int8")
    expect.tensor(tensor({1}, "float16") + tensor(1, "float64"), {2}, "float16")
    expect.tensor(tensor({1}, "int32") + tensor(0.5, "float64"), {1.5}, "float64")
    expect.tensor(tensor(1, "int8") + tensor(1, "int32"), 2, "int32")
  end)

  it("does not cut a Lua number to the tensor's dtype", function()
    expect.tensor(tensor{9} / 0.25, {36}, "float32")
    expect.tensor(tensor({128}, "uint8") / 256, {0.5}, "float32")
    expect.tensor(tensor({1}, "float64") * 0.1234567891234, {0.1234567891234}, "float64")
  end)

  it("does not pass integers through doubles", function()
    expect.tensor(tensor{1 << 53} + 1, {9007199254740993}, "int64")
    expect.tensor(tensor{1} * 9007199254740993, {9007199254740993})
    expect.tensor(tensor{1 << 53, 9007199254740993}:eq(9007199254740993), {false, true})
  end)

  it("refuses arithmetic with a Lua integer that does not fit", function()
    local bytes = tensor({1}, "uint8")
    expect.error(function() return bytes + 256 end, "add", "256", "uint8")
    expect.error(function() return bytes + -1 end, "add", "-1", "uint8")
    expect.error(function() return (1 << 31) * tensor({1}, "int32") end, "mul", "2147483648", "int32")
  end)

  it("compares exactly with a Lua integer that does not fit", function()
    local bytes = tensor({0, 255}, "uint8")
    expect.tensor(bytes:eq(256), {false, false})
    expect.tensor(bytes:ne(-1), {true, true})
    expect.tensor(bytes:lt(256), {true, true})
    expect.tensor(bytes:le(-1), {false, false})
    expect.tensor(ty.gt(1000, bytes), {true, true})
  end)

  it("compares in the promoted dtype", function()
    expect.tensor(tensor({-1}, "int8"):lt(tensor({255}, "uint8")), {true})
    expect.tensor(tensor{1, 2}:lt(1.5), {true, false})
  end)

  it("takes Lua integers bit for bit beside uint64", function()
    expect.tensor(tensor({1}, "uint64") + -1, {0}, "uint64")
    expect.tensor(tensor({1, -1}, "uint64"):lt(-1), {true, false})
    expect.tensor(tensor({-1}, "uint64") // 2, {math.maxinteger})
  end)
end)
