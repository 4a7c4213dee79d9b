-- Hugging Face's environment variables. They are read at each use, and an empty one counts as unset.
local checks = require "tycho.checks"
local core = require "tycho.core"

local settings = {}

local TRUE = {["1"] = true, ON = true, YES = true, TRUE = true}
local USUAL_TIMEOUT = 10

local function variable(name, ...)
  if not name then return nil end
  local value = os.getenv(name)
  return value ~= "" and value or variable(...)
end

local function is_set(...)
  return TRUE[(variable(...) or ""):upper()] == true
end

local function home()
  return variable("HOME") or checks.refuse("HOME is not set: set HF_HOME to a folder for downloads")
end

-- No shell has expanded what comes from a .env file or a container's settings.
local function path_in(...)
  local path = variable(...)
  return path and (path:gsub("^~%f[/\0]", home):gsub("%${([%w_]+)}", os.getenv):gsub("%$([%w_]+)", os.getenv))
end

local function hf_home()
  return path_in("HF_HOME") or (path_in("XDG_CACHE_HOME") or home() .. "/.cache") .. "/huggingface"
end

---@return string
function settings.cache()
  return path_in("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or hf_home() .. "/hub"
end

---@return string
function settings.endpoint()
  local endpoint = variable("HF_ENDPOINT") or "https://huggingface.co"
  if not endpoint:lower():find("^https?://[^/?#%s][^?#%s]*$") then
    checks.refuse("HF_ENDPOINT must be a URL that starts with https:// or http://")
  end
  return (endpoint:gsub("/+$", ""))
end

---Says why no request may be made, if that is so.
---@return string?
function settings.offline()
  if not core.internal.allows_network() then return "the host does not allow network access" end
  if not is_set("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE") then return nil end
  return (variable("HF_HUB_OFFLINE") and "HF_HUB_OFFLINE" or "TRANSFORMERS_OFFLINE") .. " is set"
end

local function saved_token()
  if not variable("HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HOME") then return nil, "" end
  local path = path_in("HF_TOKEN_PATH") or hf_home() .. "/token"
  local file <close> = io.open(path)
  return file and file:read("a"), path
end

---@return string? token
---@return string? place Where it comes from.
function settings.token()
  if is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") then return nil end
  local token, place = variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"), "HF_TOKEN"
  if not token then token, place = saved_token() end
  token = token and token:gsub("^\u{FEFF}", ""):match("%S.*%f[%s\0]")
  if not token then return nil end
  if token:find("[^!-~]") then checks.refuse("the token in %s is not one word of ASCII", place) end
  return token, place
end

---The seconds for which a server may be silent.
---@param is_head? boolean
---@return number
function settings.timeout(is_head)
  local name = is_head and "HF_HUB_ETAG_TIMEOUT" or "HF_HUB_DOWNLOAD_TIMEOUT"
  local seconds = tonumber(variable(name) or 0)
  if not seconds or seconds < 0 then checks.refuse("%s must be a number of seconds, not '%s'", name, variable(name)) end
  return seconds > 0 and seconds or USUAL_TIMEOUT
end

---libcurl finds the variables for proxies by itself, but not these.
---@return string? file
---@return string? folder
function settings.certificates()
  local bundle = variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
  local folder <close> = bundle and io.open(bundle .. "/.")
  if folder then return nil, bundle end
  return bundle, variable("SSL_CERT_DIR")
end

---@return boolean
function settings.shows_progress()
  return not is_set("HF_HUB_DISABLE_PROGRESS_BARS")
end

return settings
