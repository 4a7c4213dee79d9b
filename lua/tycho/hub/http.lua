-- Requests to the hub, with their redirects, timeouts and retries. A failure is a result and not an error, so that
-- nothing here has to catch errors, and Ctrl-C passes.
local core = require "tycho.core"
local settings = require "tycho.hub.settings"

local internal, clock = core.internal, core.functions.clock

local http = {}

local MOST_REDIRECTS, MOST_TRIES, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_QUOTE = 10, 4, 0.5, 30, 300
local LARGEST_REDIRECT = 1 << 20
local REDIRECTS = {[301] = true, [302] = true, [303] = true, [307] = true, [308] = true}

---@class tycho.hub.Failure
---@field reason string
---@field may_pass? boolean Whether another try might succeed.
---@field pause? number The seconds that the server asks to wait.
---@field made_progress? boolean

---@class tycho.hub.Response
---@field status integer
---@field headers table<string, string> By their names in lower case.
---@field host string
---@field commit? string These three are what the hub has said of the file, here or in a redirect before.
---@field etag? string
---@field size? integer
---@field is_from_hub boolean False for the servers of large files, to which it redirects.

local function origin_of(url)
  return url:lower():match("^https?://[^/?#]*")
end

---The part of a URL that messages show. The rest may hold a password or a signature.
---@param url string
---@return string
function http.host_of(url)
  return (origin_of(url):gsub(".*[/@]", ""))
end

---@param text string
---@return string
function http.escape(text)
  return (text:gsub("[^A-Za-z0-9_.~-]", function(byte) return ("%%%02X"):format(byte:byte()) end))
end

---Makes a server's words fit for a message.
---@param text string
---@return string
function http.quote(text)
  local token = settings.token()
  if token then text = text:gsub(token:gsub("%p", "%%%0"), "...") end
  return (text:sub(1, LONGEST_QUOTE):gsub("[^ -~]", "?"))
end

---@param text string?
---@return integer?
function http.count(text)
  return text and text:find("^%d+$") and math.tointeger(tonumber(text)) or nil
end

-- ---- One exchange ----

local function parse_headers(text)
  local headers = {}
  for name, value in text:gmatch("\n([%w-]+):[ \t]*([^\r\n]*)") do headers[name:lower()] = value:match("^.*%S") end
  return headers
end

-- Calls `take(news)` with each piece that follows the headers, until that gives a result or the response has ended.
local function exchange(url, request, token, take)
  local function failure(reason, may_pass)
    return {reason = ("the connection to %s failed: %s"):format(http.host_of(url), reason), may_pass = may_pass}
  end
  local ca_file, ca_folder = settings.certificates()
  local download <close>, reason = internal.start_download(url, {
    head = request.is_head, range = request.range, token = token, ca_file = ca_file, ca_folder = ca_folder,
  })
  if not download then return {reason = reason} end
  local timeout, last_heard = settings.timeout(request.is_head), clock()
  while true do
    local news = internal.receive(download)
    local is_enough, refusal = false, nil
    if news.status then is_enough, refusal = take(news) end
    if is_enough or refusal then return refusal end
    if news.failure then return failure(http.quote(news.failure), news.may_pass) end
    if news.has_ended then return not news.status and failure("it gave no answer", true) or nil end
    if news.body ~= "" then last_heard = clock() end
    if clock() - last_heard > timeout then return failure(("it was silent for %g seconds"):format(timeout), true) end
  end
end

-- ---- Redirects ----

local function unquoted(etag)
  return etag and etag:gsub("^W/", ""):match('^"?(.-)"?$')
end

-- The hub names the commit. Its ETag and its Content-Length are the file's, unless it redirects.
local function read_response(news, url, before)
  local headers = parse_headers(news.headers)
  local response = {
    status = news.status, headers = headers, host = http.host_of(url),
    hub = before.hub or headers["x-repo-commit"] and origin_of(url),
    commit = before.commit or headers["x-repo-commit"],
    etag = before.etag or unquoted(headers["x-linked-etag"]),
    size = before.size or http.count(headers["x-linked-size"]),
  }
  response.is_from_hub = not response.hub or response.hub == origin_of(url)
  if response.is_from_hub and news.status // 100 == 2 then response.etag = response.etag or unquoted(headers.etag) end
  if news.status == 200 then response.size = response.size or http.count(headers["content-length"]) end
  return response
end

local function check_redirect(from, to)
  local origin = to and origin_of(to)
  if not origin then return {reason = http.host_of(from) .. " redirects to something other than http or https"} end
  if origin_of(from):find("^https") and not origin:find("^https") then
    return {reason = http.host_of(from) .. " redirects from https to http"}
  end
end

-- Gives the response, where it redirects to, and a failure.
local function visit(url, request, token, before)
  local response, redirect, skipped = nil, nil, 0
  local failure = exchange(url, request, token, function(news)
    response = response or read_response(news, url, before)
    if request.is_head and response.commit and response.etag and response.size then return true end
    if REDIRECTS[response.status] then
      redirect, skipped = news.redirect, skipped + #news.body
      if news.has_ended and not news.failure then return true, check_redirect(url, redirect) end
      return false, skipped > LARGEST_REDIRECT and {reason = response.host .. " sends a redirect without end"} or nil
    end
    if request.is_head or response.status // 100 ~= 2 then return true end
    return false, request.take(news.body, response)
  end)
  return response, redirect, failure
end

---@class tycho.hub.Request
---@field is_head? boolean It then stops at a redirect that describes the file.
---@field range? string
---@field take? fun(bytes: string, response: tycho.hub.Response): tycho.hub.Failure? Gets the body of a success.

---The token goes only to the scheme, host and port of `url`, and not back there from another.
---@param url string
---@param request tycho.hub.Request
---@return tycho.hub.Response?
---@return tycho.hub.Failure?
function http.request(url, request)
  local origin, token, before = origin_of(url), settings.token(), {}
  for _ = 0, MOST_REDIRECTS do
    local response, redirect, failure = visit(url, request, token, before)
    if failure then return nil, failure end
    if not redirect then return response end
    if origin_of(redirect) ~= origin then token = nil end
    url, before = redirect, response
  end
  return nil, {reason = ("%s redirects more than %d times"):format(http.host_of(origin), MOST_REDIRECTS)}
end

-- ---- Failures ----

local function advice_on_token()
  local token, place = settings.token()
  return token and ("the token in %s must give access to it"):format(place) or "set HF_TOKEN to a token with access"
end

---Explains a status that is no success.
---@param response tycho.hub.Response
---@return tycho.hub.Failure
function http.refusal(response)
  local status, host, headers = response.status, response.host, response.headers
  local code, message = headers["x-error-code"], headers["x-error-message"]
  if code == "GatedRepo" then
    return {reason = ("it is gated: accept its terms on %s, and %s"):format(host, advice_on_token())}
  elseif code == "RevisionNotFound" then
    return {reason = host .. " has no such revision of it"}
  end
  local answer = ("%s answers with status %d%s"):format(host, status, message and ": " .. http.quote(message) or "")
  if response.is_from_hub and (code == "RepoNotFound" or status == 401 or status == 403 or status == 404) then
    return {reason = ("it does not exist, or it is private: %s (%s)"):format(advice_on_token(), answer)}
  end
  local may_pass = status == 408 or status == 429 or status >= 500
  return {reason = answer, may_pass = may_pass, pause = http.count(headers["retry-after"])}
end

---Calls `try` until it succeeds, or fails for good, or has failed several times without progress.
---@generic T
---@param try fun(): T?, tycho.hub.Failure?
---@return T?
---@return tycho.hub.Failure?
function http.persist(try)
  local failures = 0
  while true do
    local result, failure = try()
    if not failure then return result end
    failures = failure.made_progress and 1 or failures + 1
    if not failure.may_pass or failures == MOST_TRIES then return nil, failure end
    internal.sleep(math.min(failure.pause or FIRST_PAUSE * 2 ^ (failures - 1), LONGEST_PAUSE))
  end
end

return http
