-- Frees an operand from a finalizer at each allocation of an operation in turn. That takes a full collection per
-- allocation, which is quick only on the small heap of a fresh process.
local ty = require "tycho"
local reference = require "spec.support.reference"

local finalizers = {}

local MOST_ALLOCATIONS = 12

-- Each is given {{1,2},{3,4}} and the index tensor {2,1}, and returns what `want` lists.
local OPERATIONS = {
  {want = {2, 4, 6, 8}, run = function(x) return x + x end},
  {want = {3, 4, 5, 6}, run = function(x) return x:add_(2) end},
  {want = {-1, -2, -3, -4}, run = function(x) return ty.neg(x, {out = x}) end},
  {want = {4, 6}, run = function(x) return x:sum(1) end},
  {want = {7, 10, 15, 22}, run = function(x) return x:matmul(x) end},
  {want = {1, 2, 3, 4, 1, 2, 3, 4}, run = function(x) return ty.cat{x, x} end},
  {want = {3, 4, 1, 2}, run = function(x, index) return x:index_select(1, index) end},
  {want = {2, 1, 4, 3}, run = function(x, index) return x[{{}, index}] end},
  {want = {7, 8, 5, 6}, run = function(x, index) x[index] = {{5, 6}, {7, 8}} return x end},
  {want = {3, 4}, run = function(x) return x[2] end},
  {want = {3, 4}, run = function(x) return x:split(1)[2] end},
  {want = {1, 3, 2, 4}, run = function(x) return x:t():reshape(4) end},
  {want = {1, 2, 3, 4}, run = function(x) return x:to("float64") end},
  {want = {1, 2, 3, 4}, run = function(x) return ty.tensor(x) end},
  {want = {1, 2, 3, 4}, run = function(x) return x:totable() end},
  {want = {2, 2}, run = function(x) return x:shape() end},
  {want = {2, 1}, run = function(x) return x:strides() end},
  {want = {1, 2, 3, 4}, run = function(x) return {string.unpack("ffff", x:tobytes())} end},
  {want = {true}, run = function(x)
    local text = tostring(x)
    return {text == "tensor (freed)" or text:find("4.0", 1, true) ~= nil}
  end},
}

local function after_collections(count, action)
  setmetatable({}, {__gc = function()
    if count == 1 then action() else after_collections(count - 1, action) end
  end})
end

local function check(operation, device, collections)
  local x = ty.tensor({{1, 2}, {3, 4}}, {dtype = "float32", device = device})
  local index = ty.tensor({2, 1}, {device = device})
  after_collections(collections, function() x:free() index:free() end)
  local succeeded, result = pcall(function()
    local value = operation.run(x, index)
    return reference.flatten(ty.is_tensor(value) and value:totable() or value)
  end)
  if not succeeded then
    assert(result:find("freed"), result)
    return "refused"
  end
  for i, want in ipairs(operation.want) do
    assert(result[i] == want, "wrong result from line " .. debug.getinfo(operation.run, "S").linedefined)
  end
  return "finished"
end

function finalizers.run(device)
  collectgarbage("incremental", 4, 400, 30) -- no pause, and a step that covers the whole heap
  collectgarbage()
  local outcomes = {refused = 0, finished = 0}
  for _, operation in ipairs(OPERATIONS) do
    for collections = 1, MOST_ALLOCATIONS do
      local outcome = check(operation, device, collections)
      outcomes[outcome] = outcomes[outcome] + 1
    end
  end
  print(("%d refused, %d finished"):format(outcomes.refused, outcomes.finished))
end

return finalizers
