-- The outline of what a function returned, from which each run builds results of its own. A part of it is the position
-- of an `argument`, that of a `tensor` among the program's results, the `entries` of a table, or a `value` that is
-- plain or from outside. `kept` lists the tensors on which the function called `keep`, and `lifetimes` has what it
-- called on its arguments.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"

local is_tensor, internal = core.functions.is_tensor, core.internal

local results = {}

local MOST_LEVELS = 100
local NEW_CLOSURE = "it returns a function or a coroutine that it made: make that outside it"

local function outline_of(walk, value, level)
  if walk.positions[value] then return {argument = walk.positions[value]} end
  if walk.outside[value] then return {value = value} end
  if type(value) == "function" or type(value) == "thread" then walk.obstacle = NEW_CLOSURE end
  if type(value) ~= "table" and (not is_tensor(value) or internal.is_freed(value)) then return {value = value} end
  local part = walk.parts[value]
  if part then return part end
  part = {}
  walk.parts[value] = part
  if is_tensor(value) then
    internal.add_result(walk.program, value)
    walk.count = walk.count + 1
    part.tensor = walk.count
    if internal.count_keeps(value) > 0 then table.insert(walk.kept, walk.count) end
    return part
  end
  if level == MOST_LEVELS then checks.refuse("the results have more than %d levels of tables", MOST_LEVELS) end
  local metatable = debug.getmetatable(value)
  part.entries = {}
  part.metatable = tables.is_tychos(metatable) and {value = metatable} or outline_of(walk, metatable, level + 1)
  for key, entry in next, value do
    part.entries[outline_of(walk, key, level + 1)] = outline_of(walk, entry, level + 1)
  end
  return part
end

---Adds the tensors among the values to the program. `outside` has as keys the objects that were there before the call.
function results.outline(program, arguments, outside, values)
  local walk = {program = program, positions = arguments.positions, outside = outside, parts = {}, count = 0, kept = {}}
  local outline = {count = values.n, is_plain = true}
  for i = 1, values.n do
    outline[i] = outline_of(walk, values[i], 0)
    outline.is_plain = outline.is_plain and outline[i].tensor == i
  end
  outline.kept, outline.lifetimes, outline.obstacle = walk.kept, arguments:lifetimes(), walk.obstacle
  outline.is_plain = outline.is_plain and not walk.kept[1] and not next(outline.lifetimes)
  return outline
end

local function build(part, objects, tensors, built)
  if not part.entries then return tensors[part.tensor] or objects[part.argument] or part.value end
  if built[part] then return built[part] end
  local made = {}
  built[part] = made
  for key, entry in pairs(part.entries) do
    made[build(key, objects, tensors, built)] = build(entry, objects, tensors, built)
  end
  return tables.dressed(made, build(part.metatable, objects, tensors, built))
end

---Gives the results, from the objects of this call's arguments and the tensors of its run.
function results.build(outline, objects, ...)
  if outline.is_plain then return ... end
  local values, tensors, built = {}, {...}, {}
  for i = 1, outline.count do values[i] = build(outline[i], objects, tensors, built) end
  for _, position in ipairs(outline.kept) do tensors[position]:keep() end
  for position, method in next, outline.lifetimes do objects[position][method](objects[position]) end
  return table.unpack(values, 1, outline.count)
end

return results
