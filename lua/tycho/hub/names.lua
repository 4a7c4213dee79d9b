-- Each name from a user or a server becomes part of a path. Those that pass here cannot lead out of their folder.
local names = {}

local LONGEST_WORD, LONGEST_PATH, LONGEST_ETAG, COMMIT_DIGITS = 96, 1024, 200, 40

local function is_word(text)
  return #text <= LONGEST_WORD and text:find("^[A-Za-z0-9_][A-Za-z0-9_.-]*$") and not text:find("[.-]$")
end

---Such as "gpt2" or "openai-community/gpt2". The cache has "--" for the slash, so a name may not.
---@param name any
---@return boolean
function names.is_repository(name)
  if type(name) ~= "string" or name:find("--", 1, true) or name:find("..", 1, true) then return false end
  local owner, rest = name:match("^([^/]*)/(.*)")
  return is_word(owner or name) and is_word(rest or name) or false
end

---Of a file or a revision, such as "onnx/model.onnx" or "refs/pr/1".
---@param name any
---@return boolean
function names.is_path(name)
  return type(name) == "string" and #name <= LONGEST_PATH and not name:find("[\0-\31\127]") and
    not ("/" .. name .. "/"):find("/%.?%.?/")
end

---@param name string?
---@return boolean
function names.is_commit(name)
  return name ~= nil and #name == COMMIT_DIGITS and not name:find("[^0-9a-f]")
end

---@param name string?
---@return boolean
function names.is_etag(name)
  return name ~= nil and #name <= LONGEST_ETAG and name:find("^[A-Za-z0-9_-]+$") ~= nil
end

return names
