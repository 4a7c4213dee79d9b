---@meta _

---@class tycho.Trees
local tree = {}

---Gives a tree with the same keys and metatables, and the result of `f` in place of each tensor. `f` also gets what the
---further trees have under the same name. A tied tensor is visited once, and stays tied.
---@param f fun(tensor: tycho.Tensor, ...: tycho.Tensor): any
---@param first tycho.Tree
---@param ... tycho.Tree
---@return any
function tree.map(f, first, ...) end

---Gives the tensors by dotted names, in which lists count from 0. A tied tensor is there under each of its names.
---@param nested tycho.Tree
---@return table<string, tycho.Tensor>
function tree.flatten(nested) end

---Splits names at their dots into nested tables, where 0 becomes position 1.
---@param flat table<string, any>
---@return any
function tree.unflatten(flat) end

---Fills each tensor with zeros, in place.
---@generic T: tycho.Tree
---@param tree T
---@return T tree
function tree.zero_(tree) end
