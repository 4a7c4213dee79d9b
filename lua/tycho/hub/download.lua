-- Brings one file into the cache. A partial file is named after its ETag, so only the same contents continue it.
-- Bytes are written at their own positions, so two writers agree even on a file system that has no locks.
local checks = require "tycho.checks"
local core = require "tycho.core"
local http = require "tycho.hub.http"
local progress = require "tycho.terminal.progress"
local settings = require "tycho.hub.settings"

local internal, must = core.internal, require("tycho.hub.cache").must

local SECONDS_BETWEEN_LOOKS, SMALLEST_SHOWN = 0.1, 1000000
local RANGE_REFUSED = 416

---@class tycho.hub.File
---@field name string
---@field url string At its commit.
---@field commit string
---@field etag string
---@field size integer

local function new_bar(file, done)
  local is_worth_it = file.size >= SMALLEST_SHOWN and settings.shows_progress()
  return is_worth_it and progress.of_bytes(file.name, file.size, done) or nil
end

local function wrong_size(file, size)
  return {reason = ("the server sent %s bytes, but the file has %d"):format(size, file.size)}
end

-- Gives the position at which the body belongs. A server may ignore the range, and send all.
local function start_of(response, file, asked)
  if (response.etag or file.etag) ~= file.etag or (response.commit or file.commit) ~= file.commit then
    return nil, {reason = "the file changed on the server during the download: try again"}
  end
  local first, size = 0, response.headers["content-length"]
  if response.status == 206 then
    local from, whole = (response.headers["content-range"] or ""):match("^bytes (%d+)%-%d+/([%d*]+)$")
    first, size = http.count(from) or math.maxinteger, whole
    if first > asked then return nil, {reason = "the server sent another range than it was asked for"} end
  end
  size = http.count(size) or file.size
  if size ~= file.size then return nil, wrong_size(file, size) end
  return first
end

-- One request for the rest of the file.
local function continue(file, partial, path, bar)
  local had, position, is_spoilt = must(partial:seek("end")), nil, false
  if had == file.size then return true end

  local function take(bytes, response)
    if not position then
      local first, failure = start_of(response, file, had)
      if not first then return failure end
      position = must(partial:seek("set", first))
    end
    is_spoilt = position + #bytes > file.size
    if is_spoilt then return wrong_size(file, "more than " .. file.size) end
    must(partial:write(bytes))
    must(partial:flush())
    position = position + #bytes
    if bar then progress.advance(bar, position) end
  end

  local response, failure = http.request(file.url, {range = had > 0 and had .. "-" or nil, take = take})
  if response and response.status == RANGE_REFUSED then response, failure = http.request(file.url, {take = take}) end
  if response and not position then return nil, http.refusal(response) end
  if response and position == file.size then return true end
  -- A whole answer of another size is some other file, and a later download must not build on it.
  if is_spoilt or response and response.status ~= 206 then
    os.remove(path)
    return nil, failure or wrong_size(file, position)
  end
  failure = failure or {reason = wrong_size(file, position).reason, may_pass = true}
  failure.made_progress = position and position > had
  return nil, failure
end

local function write_blob(file, blob)
  local path = blob .. ".incomplete"
  if file.size > internal.largest_file() then
    checks.refuse("%s has %d bytes, and ulimit allows files of %d", file.name, file.size, internal.largest_file())
  end
  if (internal.file_size(path) or 0) > file.size then os.remove(path) end
  must(io.open(path, "ab")):close()
  local partial <close> = must(io.open(path, "r+b"))
  local bar <close> = new_bar(file, must(partial:seek("end")))
  local _, failure = http.persist(function() return continue(file, partial, path, bar) end)
  if failure then return failure end
  must(internal.sync_file(partial))
  local renamed, reason = os.rename(path, blob)
  must(renamed or internal.file_size(blob) == file.size, reason)
end

local function wait_for(lock, file, blob)
  if internal.try_lock(lock) then return end
  local function done() return math.min(internal.file_size(blob .. ".incomplete") or 0, file.size) end
  local bar <close> = new_bar(file, done())
  repeat
    if bar then progress.advance(bar, done(), "in another process") end
    internal.sleep(SECONDS_BETWEEN_LOOKS)
  until internal.try_lock(lock)
  if bar then progress.advance(bar, internal.file_size(blob) or done()) end
end

local function is_in_snapshot(cache, file)
  return select(2, cache:find(file.commit, file.name)) == file.size
end

---Puts the file in its snapshot, unless it is there.
---@param cache tycho.hub.Cache
---@param file tycho.hub.File
---@return tycho.hub.Failure?
return function(cache, file)
  if is_in_snapshot(cache, file) then return nil end
  local blob = cache:blob(file.etag)
  local lock <close> = cache:open_lock(file.etag)
  wait_for(lock, file, blob)
  local failure = not is_in_snapshot(cache, file) and internal.file_size(blob) ~= file.size and write_blob(file, blob)
  if failure then return failure end
  if not is_in_snapshot(cache, file) then cache:link(file.etag, file.commit, file.name) end
end
