-- Loads the declarations with no engine, which is built from them.
local tracing = require "generate.tracing"

-- A declaration takes functions from tycho.core as it loads, but calls them only when it runs or is traced.
local function stand_in_core()
  local functions = setmetatable({}, {__index = function(_, name) return tracing.methods[name] end})
  return {
    functions = functions, internal = functions, nn = functions, blas = functions, linalg = functions, fft = functions,
    methods = {tensor = functions}, dtypes = {},
  }
end

---@class generate.Operation: tycho.Operation
---@field module string
---@field family string

---Gives the operations of the files, in order. A file that only helps others gives none.
---@param paths string[] Such as lua/tycho/ops/sorting/sorts.lua.
---@return generate.Operation[]
return function(paths)
  package.loaded["tycho.core"] = stand_in_core()
  local operations, module_of = {}, {}
  for _, path in ipairs(paths) do
    local module = path:match("tycho/.*"):gsub("%.lua$", ""):gsub("/", ".")
    local subject = require(module)
    assert(type(subject) == "table", path .. ": it must return its declarations")
    local unfinished = next(subject.unfinished or {})
    assert(not unfinished, ("%s: no table follows op '%s'"):format(path, unfinished))
    for _, operation in ipairs(subject) do
      local name = operation.name:gsub("^ty%.", "")
      assert(not module_of[name], ("%s: %s is declared in %s too"):format(path, name, module_of[name]))
      operation.module, operation.family, module_of[name] = module, module:match("^tycho%.ops%.([^.]*)"), module
      operations[#operations + 1] = operation
    end
  end
  return operations
end
