-- PyTorch's checkpoints, put together opcode by opcode. The functions of `py` give a piece of a pickle that leaves one
-- value on the stack.
local files = require "spec.support.files"

local py = {none = "N", yes = "\x88", no = "\x89"}

function py.int(value) return "\x8a" .. string.pack("<s1", string.pack("<i8", value)) end
function py.float(value) return "G" .. string.pack(">d", value) end
function py.str(text) return "X" .. string.pack("<s4", text) end
function py.global(name) return ("c%s\n%s\n"):format(name:match("(.*)%.(.*)")) end
function py.tuple(...) return "(" .. table.concat{...} .. "t" end
function py.list(...) return "](" .. table.concat{...} .. "e" end
function py.call(name, ...) return py.global(name) .. py.tuple(...) .. "R" end
-- Puts the value in the memo, and gets it from there.
function py.put(place, value) return value .. "r" .. string.pack("<I4", place) end
function py.get(place) return "j" .. string.pack("<I4", place) end

function py.ints(values)
  local items = {}
  for i, value in ipairs(values) do items[i] = py.int(value) end
  return py.tuple(table.concat(items))
end

-- From a table of pieces by string or by integer.
function py.dict(fields)
  local items = {}
  for key, value in pairs(fields) do items[#items + 1] = (math.type(key) and py.int(key) or py.str(key)) .. value end
  table.sort(items)
  return "}(" .. table.concat(items) .. "u"
end

function py.storage(class, key, count)
  return py.tuple(py.str "storage", py.global("torch." .. class .. "Storage"), py.str(key), py.str "cuda:0",
    py.int(count)) .. "Q"
end

-- `dtype` is for those that have no class of storage, and `flags` is a table such as {conj = py.yes}.
function py.tensor(storage, offset, shape, strides, extras)
  local dtype, flags = extras and extras.dtype, extras and extras.flags
  return py.call("torch._utils._rebuild_tensor_v" .. (dtype and 3 or 2), storage, py.int(offset), py.ints(shape),
    py.ints(strides), py.no, py.call "collections.OrderedDict", dtype and py.global("torch." .. dtype) or "",
    flags and py.dict(flags) or "")
end

function py.pickle(value) return "\x80\2" .. value .. "." end

local checkpoints = {py = py}

-- A storage is {key, count, bytes}. The options are `folder`, `deflate`, `zip64`, and `more` members by name.
function checkpoints.zip(value, storages, options)
  options = options or {}
  local members = {}
  local function add(name, bytes)
    members[#members + 1] = {(options.folder or "archive") .. "/" .. name, bytes, deflate = options.deflate,
      zip64 = options.zip64}
  end
  for name, bytes in pairs(options.more or {}) do add(name, bytes) end
  add("data.pkl", py.pickle(value))
  for _, storage in ipairs(storages or {}) do add("data/" .. storage[1], storage[3]) end
  return files.zip(members)
end

function checkpoints.legacy(value, storages)
  local keys, data = {}, {}
  for i, storage in ipairs(storages or {}) do
    keys[i], data[i] = py.str(storage[1]), string.pack("<i8", storage[2]) .. storage[3]
  end
  return py.pickle "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19" .. py.pickle(py.int(1001))
    .. py.pickle(py.dict{little_endian = py.yes}) .. py.pickle(value) .. py.pickle(py.list(table.concat(keys)))
    .. table.concat(data)
end

-- The value and the storages for a table of float32 tensors by name.
function checkpoints.of(tensors)
  local fields, storages = {}, {}
  for name, tensor in pairs(tensors) do
    local key, packed = tostring(#storages), tensor:to("cpu"):contiguous()
    fields[name] = py.tensor(py.storage("Float", key, tensor:numel()), 0, packed:shape(), packed:strides())
    storages[#storages + 1] = {key, tensor:numel(), packed:tobytes()}
  end
  return py.dict(fields), storages
end

return checkpoints
