-- The numeric dtypes modelled in plain Lua. A uint64 is the Lua integer with the same bits, as it is in Tycho.
local dtypes = {}

dtypes.signed = {"int8", "int16", "int32", "int64"}
dtypes.unsigned = {"uint8", "uint16", "uint32", "uint64"}
dtypes.floats = {"float16", "bfloat16", "float32", "float64"}

local function join(...)
  local joined = {}
  for _, list in ipairs{...} do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

dtypes.integers = join(dtypes.signed, dtypes.unsigned)
dtypes.bitwise = join({"bool"}, dtypes.integers)
dtypes.numeric = join(dtypes.integers, dtypes.floats)
dtypes.all = join({"bool"}, dtypes.numeric)

dtypes.info = {
  bool = {size = 1},
  int8 = {size = 1, min = -128, max = 127},
  int16 = {size = 2, min = -32768, max = 32767},
  int32 = {size = 4, min = -2147483648, max = 2147483647},
  int64 = {size = 8, min = math.mininteger, max = math.maxinteger},
  uint8 = {size = 1, min = 0, max = 255},
  uint16 = {size = 2, min = 0, max = 65535},
  uint32 = {size = 4, min = 0, max = 4294967295},
  uint64 = {size = 8, min = 0, max = -1},
  float16 = {size = 2, digits = 11, min_exponent = -14, max_exponent = 15},
  bfloat16 = {size = 2, digits = 8, min_exponent = -126, max_exponent = 127},
  float32 = {size = 4, digits = 24, min_exponent = -126, max_exponent = 127},
  float64 = {size = 8, digits = 53, min_exponent = -1022, max_exponent = 1023},
}

function dtypes.is_float(dtype)
  return dtypes.info[dtype].digits ~= nil
end

function dtypes.is_signed_integer(dtype)
  return (dtypes.info[dtype].min or 0) < 0
end

-- The distance between neighbouring values of a float dtype at x.
function dtypes.ulp(x, dtype)
  local info = dtypes.info[dtype]
  local exponent = (string.unpack("i8", string.pack("d", x)) >> 52 & 0x7ff) - 1023
  return 2.0 ^ (math.max(exponent, info.min_exponent) - info.digits + 1)
end

function dtypes.round_half_even(x)
  local below = x // 1.0
  local fraction = x - below
  return (fraction > 0.5 or (fraction == 0.5 and below % 2 == 1)) and below + 1 or below
end

local function round_to_float(x, dtype)
  if x ~= x or math.abs(x) == math.huge then return x end
  local ulp = dtypes.ulp(x, dtype)
  local rounded = dtypes.round_half_even(x / ulp) * ulp
  return math.abs(rounded) >= 2.0 ^ (dtypes.info[dtype].max_exponent + 1) and x * math.huge or rounded
end

local function wrap(integer, dtype)
  local info = dtypes.info[dtype]
  if info.size == 8 then return integer end
  return ((integer - info.min) & ((1 << 8 * info.size) - 1)) + info.min
end

local function saturate(x, dtype)
  local info = dtypes.info[dtype]
  if x ~= x then return 0 end
  if x <= info.min then return info.min end
  if x >= (dtype == "uint64" and 2.0 ^ 64 or info.max) then return info.max end
  if x >= 2.0 ^ 63 then return math.tointeger(x - 2.0 ^ 64) end
  return x < 0 and math.ceil(x) or math.floor(x)
end

-- What `value` becomes in dtype `to`. `from` matters only for uint64, whose top half Lua sees as negative.
function dtypes.cast(value, to, from)
  if type(value) == "boolean" then value = value and 1 or 0 end
  if to == "bool" then return value ~= 0 end
  if dtypes.is_float(to) then
    if from == "uint64" and value < 0 then value = ((value >> 1) | (value & 1)) * 2.0 end
    return round_to_float(value * 1.0, to)
  end
  return math.type(value) == "float" and saturate(value, to) or wrap(value, to)
end

-- Ordinary values and the dtype's edges. Every float here is exact in all four float dtypes.
function dtypes.samples(dtype)
  if dtype == "bool" then return {false, true} end
  if dtypes.is_float(dtype) then
    return {-7.5, -3.0, -2.5, -1.0, -0.5, -0.125, 0.0, 2 ^ -7, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 9.0, 20.0,
            math.huge, -math.huge, 0 / 0}
  end
  local info = dtypes.info[dtype]
  local bits = 8 * info.size
  local common = {0, 1, 2, 3, 5, bits - 1, bits, 100, info.max - 1, info.max}
  return join(common, info.min < 0 and {-1, -2, -7, info.min + 1, info.min} or {1 << (bits - 1)})
end

return dtypes
