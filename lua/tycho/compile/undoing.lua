-- Takes back what a function assigned while it was recorded, for when its program will not run, or has failed.
local core = require "tycho.core"
local tables = require "tycho.tables"

local internal, is_tensor = core.internal, core.functions.is_tensor

local undoing = {}

-- These words mark the errors that only recording causes. A lack of memory is one, as recorded tensors take none.
local REFUSALS = {"be compiled", "being compiled", ": a compiled function", "yield across", ": out of memory on "}

---Whether the function would not have met this error, had it run as it is written.
---@param cause any
---@return boolean
function undoing.is_refusal(cause)
  for _, words in ipairs(type(cause) == "string" and REFUSALS or {}) do
    if cause:find(words, 1, true) then return true end
  end
  return cause == "not enough memory"
end

---@param reach tycho.Reach
---@return string?
function undoing.caught_refusal(reach)
  for text in next, reach.texts do
    if text:find(": ", 1, true) and undoing.is_refusal(text) then return text end
  end
end

---Whether `restore` would leave no sign of the call.
---@param reach tycho.Reach
---@param arguments tycho.Arguments
---@return boolean
function undoing.is_complete(reach, arguments)
  return not (reach.impurity or reach.names[require] or next(reach.spares) or next(arguments:lifetimes()))
end

---@param guards tycho.Guards
---@param arguments tycho.Arguments
function undoing.restore(guards, arguments)
  local revived = {}
  -- The function may have freed the tensor that it replaced.
  local function usable(old)
    local spare = is_tensor(old) and internal.is_freed(old)
      and (guards.reach.spares[old] or arguments.held[arguments.positions[old]])
    if not spare or spare == old then return old end
    revived[old] = revived[old] or internal.hold(spare)
    return revived[old]
  end
  guards:find_change(function(_, old, assign, subject, key)
    if assign then assign(subject, key, usable(old)) end
  end)
  for holder, contents in next, arguments.contents do
    for key in next, tables.changes(contents, holder) or {} do rawset(holder, key, usable(contents[key])) end
  end
end

---@param reach tycho.Reach
function undoing.free_spares(reach)
  for _, spare in next, reach.spares do spare:free() end
  reach.spares = {}
end

return undoing
