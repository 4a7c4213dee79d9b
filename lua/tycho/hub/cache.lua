-- One repository in Hugging Face's cache, as the huggingface_hub package lays it out. In models--OWNER--NAME:
--
--   blobs/ETAG               the bytes of a file, which are in ETAG.incomplete until all have come
--   snapshots/COMMIT/FILE    a link to its blob
--   refs/REVISION            the commit of a branch or a tag
--   .no_exist/COMMIT/FILE    says that the commit lacks that file
--   trees/COMMIT.json        lists its files. Only the package writes this.
--
-- Whoever writes a blob holds .locks/models--OWNER--NAME/ETAG.lock.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.hub.names"
local settings = require "tycho.hub.settings"

local internal = core.internal

local cache = {}

---@class tycho.hub.Cache
---@field folder string
---@field private locks string
local Cache = {}
Cache.__index = Cache

local FILE_EXISTS = 17

---Raises the failure of a function such as io.open.
---@generic T
---@param result T?
---@param reason? string
---@return T
function cache.must(result, reason)
  return result or checks.refuse("cannot write to the cache, which HF_HOME can move: %s", reason)
end

local function make_parents(path)
  for slash in path:gmatch("[^/]()/") do
    local made, reason = internal.make_folder(path:sub(1, slash - 1))
    if not made then return nil, reason end
  end
  return true
end

local function open_to_append(path)
  local made, reason = make_parents(path)
  if not made then return nil, reason end
  return io.open(path, "ab")
end

---@param repository string
---@return tycho.hub.Cache
function cache.open(repository)
  local root, name = settings.cache(), "models--" .. repository:gsub("/", "--")
  return setmetatable({folder = root .. "/" .. name, locks = root .. "/.locks/" .. name}, Cache)
end

-- ---- What is known of the repository. A cache that is read-only still serves, so these notes may fail. ----

---@param revision string
---@return string?
function Cache:commit_of(revision)
  local path = ("%s/refs/%s"):format(self.folder, revision)
  local file <close> = internal.file_size(path) and io.open(path)
  local commit = file and (file:read("l") or ""):match("%x+")
  return names.is_commit(commit) and commit or nil
end

---@param revision string
---@param commit string
function Cache:note_commit(revision, commit)
  if revision == commit or self:commit_of(revision) == commit then return end
  local path = ("%s/refs/%s"):format(self.folder, revision)
  local temporary = ("%s/.ref-%.9f"):format(self.folder, core.functions.clock())
  local file <close> = make_parents(path) and io.open(temporary, "wb")
  if not (file and file:write(commit) and internal.sync_file(file) and os.rename(temporary, path)) then
    os.remove(temporary)
  end
end

---@param commit string
---@param file string
---@return boolean
function Cache:lacks(commit, file)
  if internal.file_size(("%s/.no_exist/%s/%s"):format(self.folder, commit, file)) then return true end
  local path = ("%s/trees/%s.json"):format(self.folder, commit)
  if not internal.file_size(path) then return false end
  local _, tree = pcall(internal.read_json, path) -- A damaged list says nothing, and the hub can still be asked.
  return type(tree) == "table" and tree.format_version == 1 and type(tree.files) == "table" and not tree.files[file]
end

---@param commit string
---@param file string
function Cache:note_lack(commit, file)
  local _ <close> = open_to_append(("%s/.no_exist/%s/%s"):format(self.folder, commit, file))
end

-- ---- Files ----

---@param commit string
---@return string
function Cache:snapshot(commit)
  return ("%s/snapshots/%s"):format(self.folder, commit)
end

---@param commit string
---@param file string
---@return string? path
---@return integer? size
function Cache:find(commit, file)
  local path = self:snapshot(commit) .. "/" .. file
  local size = internal.file_size(path)
  return size and path, size
end

---Gives its path, in a folder that exists.
---@param etag string
---@return string
function Cache:blob(etag)
  local path = ("%s/blobs/%s"):format(self.folder, etag)
  cache.must(make_parents(path))
  return path
end

---Gives a file that is not locked yet. In a cache that several users share, it may be another's.
---@param etag string
---@return file*
function Cache:open_lock(etag)
  local path = ("%s/%s.lock"):format(self.locks, etag)
  local file, reason = open_to_append(path)
  return cache.must(file or io.open(path), reason)
end

---Puts a blob in a snapshot. The caller holds its lock.
---@param etag string
---@param commit string
---@param file string
function Cache:link(etag, commit, file)
  local path, target = self:snapshot(commit) .. "/" .. file, file:gsub("[^/]+", "..") .. "/../blobs/" .. etag
  cache.must(make_parents(path))
  os.remove(path)
  local linked, _, code = internal.make_link(target, path)
  -- Some file systems, such as exFAT, have no links.
  if not linked and code ~= FILE_EXISTS then cache.must(os.rename(self:blob(etag), path)) end
end

return cache
