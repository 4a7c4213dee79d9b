-- The outline of what a function returned, from which each run builds results of its own. A part of it is the position
-- of an `argument`, that of a `tensor` among the program's results, the `entries` of a table, or a `value` that is
-- plain or from outside. `tables` lists the parts with entries, `kept` the tensors on which the function called `keep`,
-- `roles` has those that are frozen or buffers, and `lifetimes` has what it called on its arguments.
local core = require "tycho.core"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local is_tensor, internal = core.functions.is_tensor, core.internal

local results = {}

local NEW_CLOSURE = "it returns a function or a coroutine that it made: make that outside it"

-- A table that the function has made is built again, with any keys and any metatable that it has made too.
local function rule_for(is_old)
  return function(holder)
    if is_old(holder) then return false end
    local further = {debug.getmetatable(holder)}
    for key in next, holder do further[#further + 1] = (type(key) == "table" or is_tensor(key)) and key or nil end
    return nil, further
  end
end

local function add_entries(outline, part, holder, part_of)
  part.entries, part.metatable = {}, part_of(debug.getmetatable(holder))
  for key, entry in next, holder do part.entries[part_of(key)] = part_of(entry) end
  table.insert(outline.tables, part)
end

---Adds the tensors among the values to the program. `outside` has as keys the objects that were there before the call.
function results.outline(program, arguments, outside, values)
  local outline = {count = values.n, is_plain = true, tables = {}, kept = {}, roles = {}}
  outline.lifetimes = arguments:lifetimes()
  local function is_old(value)
    return arguments.positions[value] or outside[value] or type(value) == "table" and tables.is_tychos(value)
  end
  local parts, tensor_count = {}, 0
  local function part_of(value)
    if arguments.positions[value] then return {argument = arguments.positions[value]} end
    if is_old(value) then return {value = value} end
    if type(value) == "function" or type(value) == "thread" then outline.obstacle = NEW_CLOSURE end
    if type(value) ~= "table" and (not is_tensor(value) or internal.is_freed(value)) then return {value = value} end
    if not parts[value] and is_tensor(value) then
      internal.add_result(program, value)
      tensor_count = tensor_count + 1
      if internal.count_keeps(value) > 0 then table.insert(outline.kept, tensor_count) end
      outline.roles[tensor_count] = internal.role_of(value)
    end
    parts[value] = parts[value] or {tensor = is_tensor(value) and tensor_count or nil}
    return parts[value]
  end
  for i = 1, values.n do
    outline[i] = part_of(values[i])
    outline.is_plain = outline.is_plain and outline[i].tensor == i
  end
  for position, node in ipairs(structure.flatten(values, rule_for(is_old)).nodes) do
    if position > 1 and type(node) == "table" and not is_old(node) then
      add_entries(outline, part_of(node), node, part_of)
    end
  end
  outline.is_plain = outline.is_plain and not (outline.kept[1] or next(outline.roles) or next(outline.lifetimes))
  return outline
end

---Gives the results, from the objects of this call's arguments and the tensors of its run.
function results.build(outline, objects, ...)
  if outline.is_plain then return ... end
  local values, tensors, built = {}, {...}, {}
  local function value_of(part) return built[part] or tensors[part.tensor] or objects[part.argument] or part.value end
  for _, part in ipairs(outline.tables) do built[part] = {} end
  for _, part in ipairs(outline.tables) do
    for key, entry in next, part.entries do built[part][value_of(key)] = value_of(entry) end
  end
  for _, part in ipairs(outline.tables) do tables.with_metatable(built[part], value_of(part.metatable)) end
  for i = 1, outline.count do values[i] = value_of(outline[i]) end
  for _, position in ipairs(outline.kept) do tensors[position]:keep() end
  for position, role in next, outline.roles do internal.set_role(tensors[position], role) end
  for position, method in next, outline.lifetimes do objects[position][method](objects[position]) end
  return table.unpack(values, 1, outline.count)
end

return results
