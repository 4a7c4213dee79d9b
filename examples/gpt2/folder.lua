-- The files of a model, and fetching the published ones.
local json = require "dkjson"

local folder = {}

local REPOSITORY = "openai-community/gpt2"
local FILES = {"config.json", "vocab.json", "merges.txt", "model.safetensors"}

local function setting(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

local function exists(path)
  local file <close> = io.open(path)
  return file ~= nil
end

-- A file gets its name only once it is whole, and no two runs write to one draft.
local function download(url, path)
  io.stderr:write(("fetching %s into %s\n"):format(url, path))
  local command = [[draft=%s.$$; trap 'rm -f "$draft"' EXIT; trap exit INT TERM
    curl --fail --location --progress-bar --create-dirs --output "$draft" --url %s && mv "$draft" %s]]
  os.execute(command:format(quoted(path), quoted(url), quoted(path)))
  assert(exists(path), ("curl could not fetch %s: try again, set HF_ENDPOINT, or give --folder"):format(url))
end

-- Gives the folder of the published model, after fetching what it lacks.
function folder.published()
  local cache = setting("XDG_CACHE_HOME") or assert(setting("HOME"), "set HOME, or give --folder") .. "/.cache"
  local path, hub = cache .. "/tycho/gpt2", (setting("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", "")
  for _, name in ipairs(FILES) do
    local file = path .. "/" .. name
    if not exists(file) then download(("%s/%s/resolve/main/%s"):format(hub, REPOSITORY, name), file) end
  end
  return path
end

local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a") or error(path .. " is not a file")
end

local function read_json(path)
  local value, _, problem = json.decode(read(path))
  assert(type(value) == "table", ("%s: %s"):format(path, problem or "expected a JSON object"))
  return value
end

-- Any other value makes another network than model.lua has.
local ASSUMED = {
  model_type = "gpt2",
  activation_function = "gelu_new",
  scale_attn_weights = true,
  scale_attn_by_inverse_layer_idx = false,
  tie_word_embeddings = true,
}

function folder.config(path)
  path = path .. "/config.json"
  local config = read_json(path)
  for _, name in ipairs{"n_layer", "n_head"} do
    assert(math.type(config[name]) == "integer" and config[name] > 0, ("%s must give %s"):format(path, name))
  end
  for name, value in pairs(ASSUMED) do
    assert(config[name] == nil or config[name] == value, ("%s: %s must be %s"):format(path, name, value))
  end
  return config
end

-- Gives the arguments of Tokenizer.new.
function folder.vocabulary(path)
  return read_json(path .. "/vocab.json"), read(path .. "/merges.txt")
end

return folder
