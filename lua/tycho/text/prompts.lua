-- Cuts a batch of prompts into the chunks that a session feeds.
--
-- A chunk has a row for each sequence: some ids, and then the positions of the first and the last of them. Padding goes
-- on the left, where attention keeps it out of the real tokens' sight. The sequences end together, so a shorter one
-- starts in a later chunk.
local ty = require "tycho"

local prompts = {}

-- On a GPU, chunks are padded to these numbers of tokens. The CPU takes any number up to its own, which is less for
-- quantised weights: they need no repacking for each chunk, and the activations would be large beside them.
local GPU_CHUNKS, CPU_CHUNK, QUANTIZED_CPU_CHUNK = {128, 512, 2048}, 256, 128

---The sizes of a GPU's chunks, in tokens of each sequence.
---@param about tycho.text.About
---@param batch integer
---@return integer[]
function prompts.gpu_sizes(about, batch)
  local sizes = {}
  for _, size in ipairs(GPU_CHUNKS) do
    sizes[#sizes + 1] = math.max(size // batch, 1)
    if sizes[#sizes] >= about.context then break end
  end
  return sizes
end

---The size of the next chunk. On a GPU a quarter of it may be padding, or more if it is the smallest.
---@param about tycho.text.About
---@param batch integer
---@param is_on_gpu boolean
---@param left integer How many tokens the longest sequence has yet to feed.
---@return integer
function prompts.chunk_size(about, batch, is_on_gpu, left)
  local most = about.is_quantized and QUANTIZED_CPU_CHUNK or CPU_CHUNK
  if not is_on_gpu then return math.min(left, math.max(most // batch, 1)) end
  local sizes = prompts.gpu_sizes(about, batch)
  while sizes[2] and left < 0.75 * sizes[#sizes] do sizes[#sizes] = nil end
  return sizes[#sizes]
end

---Gives the next chunk, on the CPU.
---@param sequences tycho.Tensor[] Their ids.
---@param left integer
---@param size integer
---@return tycho.Tensor
function prompts.chunk(sequences, left, size)
  local chunk = ty.zeros{#sequences, size + 2, dtype = "int64"}
  for row, ids in ipairs(sequences) do
    local first, last = math.max(#ids - left + 1, 1), math.max(#ids - math.max(left - size, 0), 0)
    local count = last - first + 1
    if count > 0 then chunk[row]:narrow(1, size - count + 1, count):copy_(ids:narrow(1, first, count)) end
    chunk:set_(row, size + 1, first):set_(row, size + 2, last)
  end
  return chunk
end

---Reads a chunk on its device. Padding takes the position of the first real token, which then overwrites it.
---@param chunk tycho.Tensor
---@return tycho.Tensor labels The ids plus 1.
---@return tycho.Tensor positions
---@return tycho.Tensor lengths
function prompts.unpack(chunk)
  local ids, first, last = table.unpack(chunk:split({chunk:size(2) - 2, 1, 1}, 2))
  local positions = last + ty.range(1 - ids:size(2), 0, {device = chunk:device()})
  return ids + 1, positions:maximum(first), last:squeeze(2)
end

return prompts
