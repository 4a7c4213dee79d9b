-- The end of the error for a name that does not exist: what was probably meant.
local core = require "tycho.core"
local foreign = require "tycho.help.foreign"

local advice = {}

local LONGEST_NAME = 60

-- Case and underscores are how libraries differ most: isContiguous, is_contiguous.
local function bare(name)
  return (name:lower():gsub("_", ""))
end

-- The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the other.
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    local row = {[0] = i}
    for j = 1, #b do
      row[j] = i == 0 and j
        or math.min(row[j - 1] + 1, rows[i - 1][j] + 1, rows[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:sub(i - 1, i) == b:sub(j - 1, j):reverse() then
        row[j] = math.min(row[j], rows[i - 2][j - 2] + 1)
      end
    end
    rows[i] = row
  end
  return rows[#a][#b]
end

-- Each of `places` is a prefix and a table of names. Of two names that are as near, the earlier place's wins.
local function nearest(name, places)
  local best, best_cost = nil, math.min(3, math.max(1, #name // 3), #name - 1) + 1
  for rank, place in ipairs(places) do
    for known in pairs(place.names) do
      local cost = distance(bare(name), bare(known))
      cost = cost < best_cost and cost + rank / 100 + distance(name, known) / 10000 or math.huge
      if cost < best_cost or cost == best_cost and place.prefix .. known < best then
        best, best_cost = place.prefix .. known, cost
      end
    end
  end
  return best
end

local function add_module(places, prefix, module)
  places[#places + 1] = {prefix = prefix, names = module}
  local inner = {}
  for name, value in pairs(module) do inner[#inner + 1] = type(value) == "table" and name or nil end
  table.sort(inner)
  for _, name in ipairs(inner) do add_module(places, prefix .. name .. ".", module[name]) end
  return places
end

local function exact(name, places)
  for _, place in ipairs(places) do
    if rawget(place.names, name) ~= nil then return place.prefix .. name end
  end
end

local function advise(name, places, way)
  local meant = exact(name, places) or not way and #name <= LONGEST_NAME and nearest(name, places)
  return meant and ("; did you mean %s?"):format(meant) or way and "; use " .. way or "; ty.help() lists what there is"
end

-- Looks among `names` first, and then in all of Tycho.
function advice.on_function(name, names, prefix)
  return advise(name, add_module({{prefix = prefix, names = names}}, "ty.", require "tycho"), foreign.functions[name])
end

function advice.on_tensor_method(name)
  return advice.on_function(name, core.methods.tensor, "t:")
end

function advice.on_method(name, methods, noun)
  return advise(name, {{prefix = noun .. ":", names = methods}}, foreign[noun] and foreign[noun][name])
end

return advice
