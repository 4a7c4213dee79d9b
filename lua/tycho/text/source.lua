-- Where a model's files are: in a folder, in one GGUF file, or in a repository of the hub.
local checks = require "tycho.checks"
local names = require "tycho.hub.names"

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
  checks.argument(names.is_path(file), "a path inside the folder", "file", file)
  local path = self.name:gsub("/*$", "/", 1) .. file
  return exists(path) and path or nil
end

local function in_repository(name, revision)
  local repository = require("tycho.hub").repository(name, revision)
  local function find(_, file)
    local path, reason, folder = repository:find(file)
    if not reason then return path end
    if folder then checks.refuse("%s. To use only the files that are cached, load the folder %s", reason, folder) end
    if repository.commit then checks.refuse("%s", reason) end
    -- The name may as well be a folder's, mistyped.
    checks.refuse("there is no folder '%s', and Tycho %s", name, reason)
  end
  return {name = name, find = find}
end

local function in_gguf(name, path)
  return {name = name, gguf = path, find = function() return nil end}
end

local function is_gguf(name)
  return name:lower():find("%.gguf$") ~= nil
end

local function open_whole(name, revision)
  if exists(name) then
    if revision ~= nil then checks.refuse("'revision' is for a repository, but '%s' is on this machine", name) end
    if exists(name .. "/.") then return {name = name, find = find_in_folder} end
    if is_gguf(name) then return in_gguf(name, name) end
    checks.refuse("'%s' is neither a folder nor a .gguf file: give the folder that holds it", name)
  end
  -- Many repositories end in ".GGUF", but few files do.
  if name:find("%.gguf$") then checks.refuse("there is no file '%s'", name) end
  if not names.is_repository(name) then
    checks.refuse("there is no folder or file '%s', and a repository has a name such as 'owner/model'", name)
  end
  return in_repository(name, revision)
end

---@param name string
---@param options? {file?: string, revision?: string} `file` is a GGUF file in the repository or the folder.
---@return tycho.text.Source
function source.open(name, options)
  local is_text = type(name) == "string" and name:find("^[^\0]+$")
  checks.argument(is_text, "a folder, a .gguf file or a repository", "source", name)
  local file, whole = options and options.file, open_whole(name, options and options.revision)
  if file == nil then return whole end
  checks.argument(type(file) == "string" and is_gguf(file), "the name of a .gguf file", "file", file)
  return in_gguf(name .. "/" .. file, whole:find(file) or checks.refuse("'%s' has no file '%s'", name, file))
end

return source
