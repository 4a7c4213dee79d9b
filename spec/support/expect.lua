-- Assertions on tensors. They compare in plain Lua, so that a fault in Tycho's own comparisons cannot hide another.
local dtypes = require "spec.support.dtypes"
local reference = require "spec.support.reference"

local expect = {}

local function fail(label, format, ...)
  error((label and label .. ": " or "") .. format:format(...), 2)
end

local function show(value)
  return math.type(value) == "float" and ("%.17g"):format(value) or tostring(value)
end

local function is_close(got, want, dtype, options)
  if want ~= want then return got ~= got end
  if type(got) ~= "number" or not dtypes.is_float(dtype) or math.abs(want) == math.huge then return false end
  return math.abs(got - want) <= (options.ulps or 0) * dtypes.ulp(want, dtype) + (options.atol or 0)
end

function expect.shape(tensor, want, label)
  local got = reference.describe(tensor:shape())
  if got ~= reference.describe(want) then fail(label, "shape is %s, expected %s", got, reference.describe(want)) end
end

-- `want` is flat. Options: `shape`, `dtype` and `device` to check, `ulps` and `atol` for floats, `label` for failures.
function expect.values(tensor, want, options)
  options = options or {}
  local label, dtype = options.label, tensor:dtype()
  if options.shape then expect.shape(tensor, options.shape, label) end
  if options.dtype and dtype ~= options.dtype then fail(label, "dtype is %s, expected %s", dtype, options.dtype) end
  if options.device and tensor:device() ~= options.device then
    fail(label, "device is %s, expected %s", tensor:device(), options.device)
  end
  local got = reference.flatten(tensor:totable())
  if #got ~= #want then fail(label, "%d elements, expected %d", #got, #want) end
  for i = 1, #want do
    if got[i] ~= want[i] and not is_close(got[i], want[i], dtype, options) then
      fail(label, "element %d of %d is %s, expected %s", i, #want, show(got[i]), show(want[i]))
    end
  end
end

-- `want` is a nested table, or a lone value for a 0-d tensor.
function expect.tensor(tensor, want, dtype)
  expect.values(tensor, reference.flatten(want), {shape = reference.shape_of(want), dtype = dtype})
end

-- The same, to within a few roundings.
function expect.near(tensor, want, dtype)
  local ulps = tensor:element_size() == 2 and 1 or 8
  expect.values(tensor, reference.flatten(want), {shape = reference.shape_of(want), dtype = dtype, ulps = ulps})
end

function expect.repeatable(compute)
  local first = compute():tobytes()
  for run = 2, 3 do
    if compute():tobytes() ~= first then fail(nil, "run %d gave other bits than the first", run) end
  end
end

-- Compares bytes, which is quick enough for millions of elements.
function expect.filled(tensor, value)
  local format = ({uint8 = "B", int32 = "i4", int64 = "i8", float32 = "f", float64 = "d"})[tensor:dtype()]
  if tensor:tobytes() ~= string.pack(format, value):rep(tensor:numel()) then
    fail(nil, "not every element is %s:\n%s", show(value), tostring(tensor))
  end
end

function expect.contains(text, ...)
  for _, fact in ipairs{...} do
    if not text:find(fact, 1, true) then fail(nil, "%q is missing from: %s", fact, text) end
  end
end

-- `action` must raise, at a line of the specs, a message that holds every fact. Returns it without the position.
function expect.error(action, ...)
  local succeeded, message = pcall(action)
  if succeeded then fail(nil, "expected an error from line %d", debug.getinfo(action, "S").linedefined) end
  local text = tostring(message):match("^[^:]*spec[^:]*%.lua:%d+: (.*)")
  if not text then fail(nil, "the error is not at the caller's line: %s", tostring(message)) end
  if text:find("^attempt to") then fail(nil, "the error is Lua's, not Tycho's: %s", message) end
  expect.contains(text, ...)
  return text
end

return expect
