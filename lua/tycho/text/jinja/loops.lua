-- The variable `loop`. As in Jinja, the condition of `for ... if` is tried on an item only when that is needed, since
-- the body may change what the condition reads.
local calls = require "tycho.text.jinja.calls"
local refuse = require "tycho.checks".refuse

local loops = {}

local function cycle(index, choices)
  if #choices == 0 or #choices.named.keys > 0 then refuse("'cycle' needs values, without names") end
  return choices[(index - 1) % #choices + 1]
end

---Gives the value, whose `advance` is an iterator over the items.
---@param candidates any[]
---@param is_wanted? fun(item: any): boolean
---@return {kind: "loop", advance: (fun(): any), attribute: (fun(name: string): any)}
function loops.start(candidates, is_wanted)
  local items, tried, index = is_wanted and {} or candidates, is_wanted and 0 or #candidates, 0

  local function item_at(position)
    while is_wanted and #items < position and tried < #candidates do
      tried = tried + 1
      local candidate = candidates[tried]
      if is_wanted(candidate) then items[#items + 1] = candidate end
    end
    return items[position]
  end

  local function length()
    item_at(#candidates)
    return #items
  end

  local function attribute(name)
    if name == "index" then return index end
    if name == "index0" then return index - 1 end
    if name == "first" then return index == 1 end
    if name == "last" then return item_at(index + 1) == nil end
    if name == "previtem" then return items[index - 1] end
    if name == "nextitem" then return item_at(index + 1) end
    if name == "length" then return length() end
    if name == "revindex" then return length() - index + 1 end
    if name == "revindex0" then return length() - index end
    if name == "depth" then return 1 end
    if name == "depth0" then return 0 end
    if name == "cycle" then return calls.value(name, cycle, index) end
  end

  local function advance()
    local item = item_at(index + 1)
    if item ~= nil then index = index + 1 end
    return item
  end

  return {kind = "loop", advance = advance, attribute = attribute}
end

return loops
