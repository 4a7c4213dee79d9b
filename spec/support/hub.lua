-- A hub on loopback, and clients of it. Each client is a process with no variables but those given, so it can reach
-- neither the user's cache, token and proxy nor the network.
local busted = require "busted"
local files = require "spec.support.files"
local process = require "spec.support.process"

local hub = {FIRST = ("1"):rep(40), SECOND = ("2"):rep(40)}

-- No two pieces of it are alike, so that one in the wrong place shows.
local function weights(seed)
  local pieces = {}
  for i = 1, 1500 do pieces[i] = ("%s%04d"):format(seed, i):rep(200) end
  return table.concat(pieces)
end

hub.WEIGHTS, hub.NEW_WEIGHTS = weights("a"), weights("b")

local SITE = [[
  local function read(name) return io.open(os.getenv("SITE") .. "/" .. name):read("a") end
  local site = {main = %q, ["refs/pr/1"] = %q, commits = {}}
  if io.open(os.getenv("SITE") .. "/moved") then site.main = ("2"):rep(40) end
  site.commits[("1"):rep(40)] = {
    ["config.json"] = "old", ["model.bin"] = read("weights"), ["model.gguf"] = "GGUF", empty = "",
    ["a b/c#?%%41\u{e9}.txt"] = "odd",
  }
  site.commits[("2"):rep(40)] = {["config.json"] = "new", ["model.bin"] = read("new_weights"), extra = "extra"}
  function site.misbehave(request, response)
    local headers, is_body = response.headers, request.method == "GET" and response.status < 300
    %s
  end
  return site]]

-- Retries do not wait, but note how long they would.
local CLIENT = [[
  local ty, source, internal = require "tycho", require "tycho.text.source", require("tycho.core").internal
  local pauses, sleep = {}, internal.sleep
  function internal.sleep(seconds) pauses[#pauses + 1] = seconds; sleep(0.01) end
  local function read(path) return path and io.open(path):read("a") end
  local function try(...) local ok, result = pcall(...); print(ok and result or "error: " .. tostring(result)) end
]]

local Hub = {}
Hub.__index = Hub

-- A new one, with an empty cache, for each spec of the enclosing group.
function hub.new()
  local self = setmetatable({folder = files.folder()}, Hub)
  local program = package.searchpath("tycho.core", package.cpath):gsub("[^/]+/tycho/core%.so$", "spec/hub_server")
  busted.before_each(function()
    self.folder:write("weights", hub.WEIGHTS)
    self.folder:write("new_weights", hub.NEW_WEIGHTS)
    self:serve()
    self.server = assert(io.popen(("SITE='%s' exec '%s' spec/hub/site.lua"):format(self.folder.root, program)))
    self.port = assert(self.server:read("n"), "no server: run `make c-tests`")
    self.endpoint = "http://127.0.0.1:" .. self.port
  end)
  busted.after_each(function() self:stop() end)
  return self
end

function Hub:stop()
  if io.type(self.server) == "file" then self.server:close() end
end

-- `misbehaviour` is Lua, which sees `request`, `response`, `headers` and `is_body`. This also empties the log.
function Hub:serve(misbehaviour, main)
  self.folder:write("site.lua", SITE:format(main or hub.FIRST, hub.SECOND, misbehaviour or ""))
  self.folder:write("log", "")
end

function Hub:requests()
  local requests = {}
  for method, server, target, range, token in self.folder:read("log"):gmatch("(.-)\t(.-)\t(.-)\t(.-)\t(.-)\n") do
    requests[#requests + 1] = {method = method, server = server, target = target, range = range, token = token}
  end
  return requests
end

-- The ranges that the server of large files was asked for.
function Hub:ranges()
  local ranges = {}
  for _, request in ipairs(self:requests()) do
    if request.server == "storage" then ranges[#ranges + 1] = request.range end
  end
  return ranges
end

function Hub:variables(more)
  return ("-i PATH='%s' HOME=%s HF_ENDPOINT=%s %s"):format(os.getenv("PATH"), self.folder.root, self.endpoint,
    more or "")
end

function Hub:run(source, variables)
  return (process.run(CLIENT .. source, self:variables(variables)):gsub("\n$", ""))
end

function Hub:run_in_terminal(source, variables)
  return process.run_in_terminal(80, "env " .. self:variables("TERM=xterm " .. (variables or "")), CLIENT .. source)
end

-- Starts a client, and gives a pipe of its output and its process id.
function Hub:start(source, variables)
  local script = self.folder:write(("client%d.lua"):format(math.random(1 << 40)),
    ("package.path, package.cpath = %q, %q; %s%s"):format(package.path, package.cpath, CLIENT, source))
  local pipe = assert(io.popen(("echo $$; exec env %s lua5.4 '%s' 2>&1"):format(
    self:variables(variables), script)))
  return pipe, pipe:read("l")
end

-- Gives the path, or "error: " and the message.
function Hub:fetch(file, variables, revision)
  return self:run(("try(ty.hub.fetch, 'acme/model', %q, {revision = %q})"):format(file, revision), variables)
end

function Hub:fetched(...)
  local path = self:fetch(...)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

function Hub:cached(path)
  return self.folder:path(".cache/huggingface/hub/models--acme--model/" .. path)
end

-- The sizes of the blobs, with "whole" or "partial" after each.
function Hub:blobs()
  local list = self.folder:shell("find . -path '*/blobs/*' -printf '%s %f\\n' | sort -n")
  return (list:gsub("%S+%.incomplete", "partial"):gsub("%x+%-%d+", "whole"))
end

function hub.wait_until(condition)
  for _ = 1, 3000 do
    if condition() then return end
    os.execute("sleep 0.02")
  end
  error("waited in vain")
end

return hub
