-- Text as tokens. Each byte is one, so any file will do. Tokens count from 1.
local ty = require "tycho"

local text = {}

local function bytes_of(data, device)
  return ty.from_bytes(data, {#data}, {dtype = "uint8"}):to(device)
end

-- Gives the bytes to train on, and the last twentieth or so to test on. Each must hold a sequence and its next byte.
function text.read(path, context, device)
  local file <close> = assert(io.open(path, "rb"))
  local data, failure = file:read("a")
  assert(data, ("%s: %s"):format(path, failure))
  local least = 2 * (context + 1)
  assert(#data >= least, ("%s has %d bytes, and --context %d needs at least %d"):format(path, #data, context, least))
  local held_out = math.max(#data // 20, context + 1)
  return table.unpack(bytes_of(data, device):split{#data - held_out, held_out})
end

-- Gives sequences from random places, and for each token the one that follows.
function text.batch(bytes, size, context, generator)
  local starts = ty.randint(1, #bytes - context, {size, 1}, {device = bytes:device(), generator = generator})
  local tokens = bytes[starts + ty.range(0, context, {device = bytes:device()})]:to("int64") + 1
  return tokens:narrow(2, 1, context), tokens:narrow(2, 2, context)
end

-- Gives the tokens of a full context that ends in the prompt.
function text.leading_up_to(prompt, bytes, context)
  return ty.cat{bytes:narrow(1, 1, context), bytes_of(prompt, bytes:device())}[{{-context, -1}}]:to("int64") + 1
end

-- Bytes that a terminal would obey, or that are not UTF-8, become question marks.
function text.printable(tokens)
  local data = (tokens - 1):to("uint8"):tobytes():gsub("[\0-\8\11-\31\127]", "?"):gsub("\194[\128-\159]", "?")
  while true do
    local is_valid, bad = utf8.len(data)
    if is_valid then return data end
    data = data:sub(1, bad - 1) .. "?" .. data:sub(bad + 1)
  end
end

return text
