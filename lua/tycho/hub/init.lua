-- ty.hub: the files of a repository. The first answer, from the hub or else from the cache, fixes the commit. From then
-- on, what the cache knows of that commit costs no request.
local checks = require "tycho.checks"
local download = require "tycho.hub.download"
local http = require "tycho.hub.http"
local names = require "tycho.hub.names"
local settings = require "tycho.hub.settings"

local open_cache = require("tycho.hub.cache").open

local hub = {}

-- Nearly every repository has this file.
local LANDMARK = "config.json"

---@class tycho.hub.Repository
---@field name string
---@field revision string
---@field commit? string
---@field private cache tycho.hub.Cache
---@field private is_confirmed? boolean The server has named the commit.
local Repository = {}
Repository.__index = Repository

-- ---- Asking the hub ----

---@private
function Repository:url(file)
  return ("%s/%s/resolve/%s/%s"):format(
    settings.endpoint(), self.name, http.escape(self.commit or self.revision), (file:gsub("[^/]+", http.escape)))
end

local function unlike_a_hub(response, lack)
  return nil, {reason = ("%s gives no valid %s for it: check HF_ENDPOINT and any proxy"):format(response.host, lack)}
end

-- Gives a response that names the commit. It describes the file, unless its status is 404.
---@private
function Repository:ask(file)
  local response, failure = http.request(self:url(file), {is_head = true})
  if not response then return nil, failure end
  local code = response.headers["x-error-code"]
  local is_lacking = response.status == 404 and response.is_from_hub and (code or "EntryNotFound") == "EntryNotFound"
  if response.status >= 400 and not is_lacking then return nil, http.refusal(response) end

  -- A mirror may give the same bare 404 for a missing file as for a missing repository. Another file tells them apart.
  if is_lacking and not response.commit then
    local known = self.is_confirmed and self --[[@as {commit: string}?]]
    if not known and file ~= LANDMARK then known, failure = self:ask(LANDMARK) end
    if not known then return nil, failure or http.refusal(response) end
    response.commit = known.commit
  end

  if not names.is_commit(response.commit) then return unlike_a_hub(response, "commit") end
  if response.commit ~= (self.commit or response.commit) then
    return nil, {reason = ("%s answers for another commit than %s"):format(response.host, self.commit)}
  end
  if not is_lacking and not names.is_etag(response.etag) then return unlike_a_hub(response, "ETag") end
  if not is_lacking and not response.size then return unlike_a_hub(response, "size") end
  return response
end

-- These three give the path, or false if the repository lacks the file, or nil if they cannot tell.

---@private
function Repository:from_hub(file, has_fallback)
  local response, failure = http.persist(function()
    local answer, refusal = self:ask(file)
    if refusal and has_fallback then refusal.may_pass = false end
    return answer, refusal
  end)
  if not response then return nil, failure end
  self.commit, self.is_confirmed = response.commit, true
  if response.status == 404 then
    self.cache:note_lack(self.commit, file)
    return false
  end
  failure = download(self.cache,
    {name = file, url = self:url(file), commit = self.commit, etag = response.etag, size = response.size})
  if failure then return nil, failure end
  return (self.cache:find(self.commit, file))
end

---@private
function Repository:from_cache(commit, file)
  local path = commit and self.cache:find(commit, file)
  if commit and not path and self.cache:lacks(commit, file) then return false end
  return path
end

---@private
function Repository:locate(file)
  local commit = self.commit or self.cache:commit_of(self.revision)
  local cached, offline = self:from_cache(commit, file), settings.offline()
  if cached ~= nil and (self.commit or offline) then
    self.commit = commit
    return cached
  end
  if offline then return nil, {reason = "it is not in the cache, and " .. offline}, commit end
  local path, failure = self:from_hub(file, cached ~= nil)
  if path ~= nil or cached == nil or self.commit then return path, failure, not self.is_confirmed and commit end
  self.commit = commit
  return cached
end

---Gives the path of the file in the cache, or nil if the repository lacks it. If that is unknown, it gives nil, the
---reason, and the folder with the repository's cached files if the hub did not answer for it.
---@param file string
---@return string? path
---@return string? reason
---@return string? folder
function Repository:find(file)
  checks.argument(names.is_path(file), "a path inside the repository", "file", file)
  local path, failure, commit = self:locate(file)
  -- Only now, so that a download that fails leaves the older commit in use.
  if path and self.is_confirmed then self.cache:note_commit(self.revision, self.commit) end
  if not failure then return path or nil end
  local revision = self.revision == "main" and "" or (" at '%s'"):format(self.revision)
  return nil, ("cannot get %s from the repository '%s'%s: %s"):format(file, self.name, revision, failure.reason),
    commit and self.cache:find(commit, LANDMARK) and self.cache:snapshot(commit) or nil
end

---@param name string
---@param revision? string
---@return tycho.hub.Repository
function hub.repository(name, revision)
  if revision == nil then revision = "main" end
  checks.argument(names.is_repository(name), "a name such as 'owner/model'", "repository", name)
  checks.argument(names.is_path(revision), "a branch, a tag or a commit", "revision", revision)
  local commit = names.is_commit(revision) and revision or nil
  return setmetatable({name = name, revision = revision, commit = commit, cache = open_cache(name)}, Repository)
end

---@param repository string
---@param file string
---@param options {revision?: string}
---@return string
function hub.fetch(repository, file, options)
  local path, reason = hub.repository(repository, options.revision):find(file)
  return path or error(reason or ("the repository '%s' has no file '%s'"):format(repository, file), 0)
end

return hub
