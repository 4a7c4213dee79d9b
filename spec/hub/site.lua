-- Answers one request as Hugging Face does, for spec/hub/server.c. It has the repository "acme/model". Small files come
-- by a relative redirect, and those named *.bin from the second port, which stands for the servers of large files.
--
-- $SITE/site.lua gives `commits`, each with its files by name, the commit of each branch, and
-- `misbehave(request, response)`, which may change the response or give another. Each request is added to $SITE/log.
local port, hub_port, storage_port = ...
local folder = os.getenv("SITE")
local site = dofile(folder .. "/site.lua")

local function read_request()
  local method, target = (io.read() or os.exit()):match("^(%u+) (%S+)")
  local request = {method = method, target = target, is_storage = port == storage_port}
  request.hub, request.storage = "http://127.0.0.1:" .. hub_port, "http://127.0.0.1:" .. storage_port
  for line in io.lines() do
    local name, value = line:match("^(.-): (.*)\r$")
    if not name then break end
    request[name:lower()] = value
  end
  return request
end

local function unescaped(text)
  return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
end

local function etag_of(bytes)
  local sum = 0
  for i = 1, math.min(#bytes, 100) do sum = sum * 31 + bytes:byte(i) end
  return ("%x-%d"):format(sum, #bytes)
end

local function contents(request, bytes, headers)
  local first = tonumber((request.range or ""):match("^bytes=(%d+)%-$"))
  if not first then return {status = 200, headers = headers, body = bytes} end
  headers["Content-Range"] = ("bytes %d-%d/%d"):format(first, #bytes - 1, #bytes)
  return {status = 206, headers = headers, body = bytes:sub(first + 1), whole = bytes}
end

local function respond(request)
  local path = request.target:gsub("^http://[^/]*", ""):gsub("%?.*", "")
  local stage, revision, file = path:match("^/acme/model/(%a+)/([^/]+)/(.*)")
  if not stage then return {status = 401, headers = {["X-Error-Message"] = "Invalid username or password."}} end
  local commit = site[unescaped(revision)] or revision
  if not site.commits[commit] then return {status = 404, headers = {["X-Error-Code"] = "RevisionNotFound"}} end
  local bytes, headers = site.commits[commit][unescaped(file)], {["X-Repo-Commit"] = commit}
  if not bytes then
    headers["X-Error-Code"] = "EntryNotFound"
    return {status = 404, headers = headers}
  end
  if request.is_storage then return contents(request, bytes, {ETag = '"of-the-storage"'}) end
  local etag, is_large = '"' .. etag_of(bytes) .. '"', file:find("%.bin$")
  if stage == "cached" then
    headers.ETag = "W/" .. etag
    return contents(request, bytes, headers)
  end
  headers["X-Linked-Etag"], headers["X-Linked-Size"] = etag, is_large and #bytes
  headers.Location = ("%s/acme/model/cached/%s/%s?signature=s3cret"):format(
    is_large and request.storage or "", commit, file)
  return {status = is_large and 302 or 307, headers = headers, body = "Redirecting"}
end

local function wait_for_the_client_to_leave()
  io.flush()
  return io.read("a")
end

-- `cut` ends the body after that many bytes, and `stall` falls silent there. `gate` waits there for $SITE/open.
local function send(request, response)
  local body, headers = response.body or "", response.headers or {}
  if headers["Content-Length"] == nil then headers["Content-Length"] = #body end
  io.write(("HTTP/1.1 %d Whatever\r\nConnection: close\r\n"):format(response.status))
  for name, value in pairs(headers) do
    if value then io.write(name, ": ", value, "\r\n") end
  end
  io.write("\r\n")
  if request.method == "HEAD" then return end
  io.write(body:sub(1, response.cut or response.stall or response.gate))
  if response.stall then wait_for_the_client_to_leave() end
  if response.gate then
    io.flush()
    os.execute(("until [ -e '%s/open' ] || [ ! -d '%s' ]; do sleep 0.02; done"):format(folder, folder))
    io.write(body:sub(response.gate + 1))
  end
end

local request = read_request()
local log = assert(io.open(folder .. "/log", "a+"))
request.number = select(2, log:read("a"):gsub("\n", "")) + 1
log:write(table.concat({request.method, request.is_storage and "storage" or "hub", request.target,
  request.range or "-", request.authorization or "-"}, "\t"), "\n"):close()
local response = respond(request)
response = site.misbehave(request, response) or response
if response.is_silent then return wait_for_the_client_to_leave() end
if response.status then send(request, response) end
