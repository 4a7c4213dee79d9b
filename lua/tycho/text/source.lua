-- Where a model's files are: in a folder, in one GGUF file, or in a repository of the hub.
local checks = require "tycho.checks"

local source = {}

---@class tycho.text.Source
---@field name string
---@field gguf? string The path, if it is a GGUF file.
---@field find fun(self: tycho.text.Source, file: string): string? The local path, or nil if it has no such file.

local NO_SUCH_FILE, NOT_A_FOLDER = 2, 20

local function exists(path)
  local file, reason, code = io.open(path)
  if file then return file:close() end
  if code ~= NO_SUCH_FILE and code ~= NOT_A_FOLDER then checks.refuse("%s", reason) end
  return false
end

local function find_in_folder(self, file)
  local path = self.name:gsub("/*$", "/", 1) .. file
  return exists(path) and path or nil
end

local function find_nothing() return nil end

---@param name string
---@param _options? table
---@return tycho.text.Source
function source.open(name, _options)
  checks.argument(type(name) == "string" and name ~= "", "a folder, a .gguf file or a repository", "source", name)
  if exists(name .. "/.") then return {name = name, find = find_in_folder} end
  if exists(name) then return {name = name, gguf = name, find = find_nothing} end
  checks.refuse("there is no folder or file '%s'", name)
end

return source
