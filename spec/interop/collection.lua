-- Loads each file of a folder, and holds it against the folder's expected.json, which gives for each path either
-- `tensors` by name or one tensor's `dtype`, `shape`, `sum` and `first` elements. What is to be refused has `refuse`.
local ty = require "tycho"
local json = require "dkjson"
local reference = require "spec.support.reference"

local folder = assert(arg[1], "expected a folder with an expected.json")
local NAMED_NUMBERS = {nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge}
local REFUSALS = {void = "record"}
local CONVERSIONS = {str = "string", bytes = "string", float8 = "bfloat16"}

local function by_prefix(choices, dtype)
  for prefix, choice in pairs(choices) do
    if dtype:find("^" .. prefix) then return choice end
  end
end

local function refusal_of(wanted)
  return wanted.refuse and "pickled" or by_prefix(REFUSALS, wanted.dtype)
end

local function check_same(what, got, want, tolerance)
  want = type(got) == "number" and NAMED_NUMBERS[want] or want
  local is_same = got == want or (got ~= got and want ~= want) or tolerance and math.abs(got - want) <= tolerance
  assert(is_same, ("%s is %s, expected %s"):format(what, got, want))
end

local function check_values(tensor, first, sum)
  local values = reference.flatten(tensor:totable())
  for i, value in ipairs(first) do check_same("element " .. i, values[i], value) end
  if sum then check_same("the sum", tensor:to("float64"):sum():item(), sum, 1e-9) end
end

local function check_tensor(tensor, wanted)
  check_same("the dtype", tensor:dtype(), by_prefix(CONVERSIONS, wanted.dtype) or wanted.dtype)
  check_same("the shape", tensor:shape(), wanted.shape)
  if tensor:is_complex() then -- Each value is a list of its two parts.
    for i, part in ipairs{tensor:real(), tensor:imag()} do
      local first = {}
      for position, value in ipairs(wanted.first) do first[position] = value[i] end
      check_values(part, first, wanted.sum and wanted.sum[i])
    end
    return
  end
  check_values(tensor, wanted.first, wanted.sum)
end

local function check_load(load, wanted)
  local succeeded, result = pcall(load)
  local refusal = refusal_of(wanted)
  if not refusal then return check_tensor(assert(succeeded and result, result), wanted) end
  assert(not succeeded and result:find(refusal), "it was not refused as " .. refusal)
end

local function check_table(path, wanted, all)
  local tensors = wanted.tensors or {}
  for _, shard in ipairs(wanted.shards or {}) do
    for name, tensor in pairs(all[path:gsub("[^/]*$", shard, 1)].tensors) do tensors[name] = tensor end
  end
  local count, can_load = 0, true
  for name, tensor in pairs(tensors) do
    check_load(function() return ty.load(folder .. "/" .. path, {keys = {name}})[name] end, tensor)
    count, can_load = count + 1, can_load and not refusal_of(tensor)
  end
  if not can_load then return count end
  local loaded, metadata = ty.load(folder .. "/" .. path)
  for name in pairs(tensors) do check_tensor(loaded[name], tensors[name]) end
  for name in pairs(loaded) do assert(tensors[name], "it has the surplus tensor " .. name) end
  for name, value in pairs(wanted.metadata or {total_size = wanted.total_size}) do
    check_same(name, metadata[name], value)
  end
  return count
end

local function check_file(path, wanted, all)
  if wanted.format ~= "npy" then return check_table(path, wanted, all) end
  check_load(function() return ty.load(folder .. "/" .. path) end, wanted)
  return 1
end

local listing <close> = assert(io.open(folder .. "/expected.json"))
local all = assert(json.decode(listing:read("a")))
local files, tensors, failures = 0, 0, 0
for path, wanted in pairs(all) do
  local succeeded, result = pcall(check_file, path, wanted, all)
  if not succeeded then print(("FAILED %s: %s"):format(path, result)) end
  files, tensors, failures = files + 1, tensors + (succeeded and result or 0), failures + (succeeded and 0 or 1)
end
print(("%d files with %d tensors, %d failed"):format(files, tensors, failures))
os.exit(files > 0 and failures == 0)
