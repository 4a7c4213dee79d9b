local ty = require "tycho"
local device, n = arg[1], math.tointeger(tonumber(arg[2]))
if device == "cpu" then ty.set_threads(1); ty = setmetatable({clock = os.clock}, {__index = ty}) end
local function time(name, f)
  local best, reps = math.huge, device == "cpu" and 2 or 10
  for _ = 1, 4 do
    if device ~= "cpu" then ty.cuda.synchronize() end
    local start = ty.clock()
    for _ = 1, reps do ty.scope(function() f() end) end
    if device ~= "cpu" then ty.cuda.synchronize() end
    best = math.min(best, (ty.clock() - start) / reps)
  end
  print(("%-28s %9.1f"):format(name, best * 1e6))
end
for _, dtype in ipairs{"float32", "float64"} do
  local o = {n, device = device, dtype = dtype}
  local u = ty.rand(o)
  local a, b, small, large = u * 8.9 + 0.1, u * 3 + 1, u * 10, u * 1000
  local x, y = ty.gamma(a), ty.beta(a, b)
  local slope = require "tycho.core".internal.slope_of_draws
  for _, row in ipairs{
    {"bernoulli(0.3)", function() return ty.bernoulli(0.3, o) end}, {"bernoulli(t)", function() return u:bernoulli() end},
    {"exponential(2)", function() return ty.exponential(2, o) end}, {"gamma(t)", function() return ty.gamma(a) end},
    {"gamma(t>1)", function() return ty.gamma(b) end},
    {"beta(t,t)", function() return ty.beta(a, b) end}, {"poisson(<10)", function() return small:poisson() end},
    {"poisson(<1000)", function() return large:poisson() end}, {"gamma slope", function() return slope("gamma", a, 1, x) end},
    {"beta slope", function() return slope("beta_by_a", a, b, y) end},
  } do time(row[1] .. " " .. dtype, row[2]) end
end
