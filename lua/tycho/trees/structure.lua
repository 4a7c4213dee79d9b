-- Flattens nested tables, and puts them together again. Gradients, optimisers, modules, files, ty.tree and the results
-- of compiled functions all use this. Tables are read raw. They may be shared, hold themselves, and nest to any depth.

---@class tycho.Structure
---@field nodes any[] The root, and each table and userdata inside it, once. Outer ones come first.
---@field edges any[] For each entry that holds a node: the position of its table, its key, and the node's position.

---Says how to treat a table: nil to walk all of it, false to take it for a leaf, or a test of the entries to skip.
---After that it may give a list of further objects to take as nodes.
---@alias tycho.TreeRule fun(holder: table): (false|fun(key: any, value: any): any)?, any[]?

---`made` has new nodes by the positions of the old.
---@class tycho.TreeTools
---@field flatten fun(root: any, rule?: tycho.TreeRule): tycho.Structure
---Puts the new nodes together as the old were, and gives the root. An entry whose node has no new one is left as it is,
---unless it `clears` those.
---@field unflatten fun(flat: tycho.Structure, made: table, clears?: boolean): any
---The same from leaves alone, with new, plain tables.
---@field plain fun(flat: tycho.Structure, made: table): any
---Adds `make(table)` for each table that holds, at any depth, a node that has a new one.
---@field add_holders fun(flat: tycho.Structure, made: table, make: fun(original: table): table)
---Whether each entry still holds the node that it held.
---@field is_intact fun(flat: tycho.Structure): boolean
---Gives, by position, what another tree has for each node. It gives nothing if that has further nodes, other kinds
---of node, or two for one.
---@field align fun(flat: tycho.Structure, other: any): table<integer, any>?
local structure = require("tycho.core").internal.tree_tools()

---@param flat tycho.Structure
---@return table<any, integer>
function structure.positions_of(flat)
  local positions = {}
  for position, node in ipairs(flat.nodes) do positions[node] = position end
  return positions
end

---The keys of the shortest way to a node.
---@param flat tycho.Structure
---@param position integer
---@return any[]
function structure.keys_to(flat, position)
  local keys, edges = {}, flat.edges
  while position > 1 do
    local edge = 1
    while edges[edge + 2] ~= position do edge = edge + 3 end
    position = edges[edge]
    table.insert(keys, 1, edges[edge + 1])
  end
  return keys
end

---Leaves only what `plain` needs, so that the structure keeps no tensor alive.
---@param flat tycho.Structure
function structure.forget_leaves(flat)
  for position, node in ipairs(flat.nodes) do flat.nodes[position] = type(node) == "table" and {} end
end

return structure
