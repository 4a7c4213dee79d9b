-- The function of a gradient gets copies of the tables of parameters. This hands what it assigns there to the caller.
local checks = require "tycho.checks"
local core = require "tycho.core"
local layouts = require "tycho.gradients.layouts"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local layout_of, role_of = layouts.of, core.internal.role_of

local assignments = {}

---By table and key, the set of what a function has stored there. That is its own state, and no parameter. A set has
---earlier values too, as a compiled call that fails puts those back.
---@type table<table, table<any, table<any, true>>>
local stored = setmetatable({}, {__mode = "k"})
assignments.stored = stored

local function store(holder, key, value)
  rawset(holder, key, value)
  if type(value) ~= "table" and type(value) ~= "userdata" then return end
  stored[holder] = stored[holder] or {}
  stored[holder][key] = stored[holder][key] or setmetatable({}, {__mode = "k"})
  stored[holder][key][value] = true
end

-- Gives the set of the memories of the float tensors in it, and whether any of those depends on the parameters.
-- Last comes whether any is frozen.
local function survey(alias_groups, value)
  local memories, is_tracked, is_frozen = {}, false, false
  for _, node in ipairs(structure.flatten(value).nodes) do
    local layout, group, _, _, memory = layout_of(node)
    if layout and layout.is_inexact then memories[memory], is_tracked = true, is_tracked or alias_groups[group] end
    is_frozen = is_frozen or role_of(node) == "frozen"
  end
  return memories, is_tracked, is_frozen
end

local function hand_over(alias_groups, holder, key, old, new)
  local new_memories, is_temporary = survey(alias_groups, new)
  if is_temporary then return end
  local old_memories, was_parameter, was_frozen = survey(alias_groups, old)
  if was_frozen then return end
  if not was_parameter then return store(holder, key, new) end
  for memory in next, new_memories do
    if not old_memories[memory] then -- Copying it back could overwrite a weight, and dropping it lose state.
      checks.refuse("the function replaced the parameter '%s' with a tensor that depends on none: name it in __buffers "
        .. "if it is state, or else use a local", key)
    end
  end
end

---What depends on the parameters stands for this call alone, as `p.w = p.w * mask` does, unless it is a buffer.
---@param alias_groups table of the tape
---@param holder table the caller's
---@param before table what its copy held at first
---@param copy table
function assignments.copy_back(alias_groups, holder, before, copy)
  local changes = tables.changes(before, copy)
  if not changes then return end
  local buffers = tables.buffers_of(debug.getmetatable(holder)) or {}
  for key in next, changes do
    local new = rawget(copy, key)
    if buffers[key] then rawset(holder, key, new) else hand_over(alias_groups, holder, key, before[key], new) end
  end
end

return assignments
