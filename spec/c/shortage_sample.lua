-- The programs whose allocations shortage_test.c fails in turn. They check their own results.
local ty = require "tycho"

local samples = {}

local function compute(device)
  local x = ty.tensor({{1, 2, 3}, {4, 5, 6}}, {dtype = "float32", device = device})
  local own = ty.ones{2, 3, allocator = ty.arena{device = device}}
  local y = (x * 2 + own):matmul(x:t())
  y[{{1, 2}, 1}] = ty.cat{y[2], y[1]}[ty.tensor({1, 4}, {device = device})]
  assert(y:sum():item() == 397 and y:argmax():item() == 4)
  assert(x[x:gt(4)]:to("int8"):totable()[2] == 6)

  local unaligned = ty.from_buffer(ty.allocator(device):alloc(64), {2, 3, dtype = "float32", byte_offset = 5})
  assert(unaligned:copy_(x):add_(unaligned[1]):mean():item() == 5.5)
  assert(ty.scope(function() return ty.randperm(5, {device = device}) + 1 end):sum():item() == 20)
  return x
end

function samples.cpu()
  assert(tostring(compute("cpu")):find("6"))
  assert(ty.tensor{"one", "two"}:clone():fill_("three")[2] == "three")
  assert(ty.rand{9, generator = ty.generator(1)}:max():item() < 1)
  assert(ty.ones{1 << 18}:sum():item() == 1 << 18)
end

-- The first call records, the second makes a graph, and the third renews it.
local function compile(device, double)
  local total, kept = ty.zeros{3, device = device}, {}
  local f = ty.compile(function(given)
    local y = double(given.x):cumsum(1) + ty.randint(1, 1, {3}, {device = device, dtype = "float32"})
    return {y:cumsum(1), total:add_(y:cumsum(1)):cumsum(1)}
  end)
  for call = 1, 3 do
    kept[call] = f{x = ty.ones{3, device = device}}
    assert(kept[call][1][3] == 15 and kept[call][2][3] == 26 * call)
  end
end

function samples.compiled_cpu() compile("cpu", function(x) return x * ty.tensor(3) - x end) end
-- Nothing here fuses: the mock takes host memory for a chain, and is lost if there is none.
function samples.compiled_gpu() compile("cuda:0", function(x) return x * 2 end) end

local STEM = os.tmpname()
local ARCHIVE, SHARD, INDEX, CHECKPOINT = STEM .. ".npz", STEM .. ".safetensors", STEM .. ".json", STEM .. ".pt"
os.remove(STEM)

-- {"w": tensor([6, 7]), "list": ["a"]} in PyTorch's legacy format.
local CHECKPOINT_BYTES = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.}q\0(U\1wctorch._utils\n"
  .. "_rebuild_tensor\n((U\7storagectorch\nByteStorage\nU\1kNK\2tQK\0K\2\x85K\1\x85tRU\4list]U\1aau.]U\1ka."
  .. string.pack("<i8BB", 2, 6, 7)

-- Only a run that reaches the end removes the files, and the last one does.
function samples.files()
  ty.save(ARCHIVE, {a = {ty.eye(2):t()}, words = ty.tensor{"é"}}, {compress = true})
  assert(ty.load(ARCHIVE, {nested = true}).words[1] == "é")
  ty.save(SHARD, {a = ty.tensor{4}, b = ty.tensor{5}}, {metadata = {key = "value"}})
  assert(select(2, ty.load(SHARD, {keys = {"a"}})).key == "value")
  local text = ('{"metadata":{"list":[]},"weight_map":{"b":"%s"}}'):format(SHARD:match("[^/]*$"))
  assert(assert(io.open(INDEX, "w")):write(text):close())
  assert(ty.load(INDEX).b[1] == 5)
  assert(assert(io.open(CHECKPOINT, "wb")):write(CHECKPOINT_BYTES):close())
  local tensors, values = ty.load(CHECKPOINT, {dtype = "int16"})
  assert(tensors.w[2] == 7 and values.list[1] == "a")
  assert(os.remove(ARCHIVE) and os.remove(SHARD) and os.remove(INDEX) and os.remove(CHECKPOINT))
end

function samples.quantized()
  local path = STEM .. ".gguf"
  ty.save(path, {weight = ty.quantize(ty.ones(2, 32), "q4_0"), bias = ty.ones(2)}, {metadata = {list = {"a"}}})
  local layer, metadata = ty.load(path)
  local y = ty.nn.linear(ty.nn.embedding(ty.tensor(2), layer.weight), layer.weight, layer.bias)
  assert(metadata.list[1] == "a" and math.abs(y[1] - 33) < 0.01)
  assert(os.remove(path))
end

function samples.gradients()
  local parameters = {weight = ty.ones(2, 3)}
  local gradients = ty.grad(function(own, x) return ty.nn.linear(x, own.weight):sum() end)(parameters, ty.ones(4, 3))
  assert(gradients.weight[{2, 3}] == 4)
end

function samples.tokenizers()
  local internal = require("tycho.core").internal
  for _, kind in ipairs{"BPE", "WordPiece", "Unigram"} do
    local encoder = internal.new_encoder({kind = kind, tokens = {"?", "é", "b", "éb"}, unknown = 0}, {
      {kind = "normal_form", compose = true},
      {kind = "added_tokens", tokens = {{content = "<s>", id = 4, is_control = true}}},
      {kind = "split", pattern = " ", behavior = "Removed"},
    })
    assert(table.concat(internal.encode(encoder, "e\u{301}b<s> b", {1, 4})) == "342")
  end
end

-- This opens utf8proc, whose loader has errors of its own.
samples.tokenizers()

function samples.gpu()
  local x, event = compute("cuda:0"), ty.cuda.event()
  do
    local _ <close> = ty.cuda.use(ty.cuda.stream())
    x:add_(1)
    assert(x:shape():numel() == 6)
    event:record()
  end
  assert(x:mul_(2):cuda(1):cpu():pin():sum():item() == 54)

  local mirrored = ty.synced{4, dtype = "int32"}
  mirrored:mutable_cpu():fill_(3)
  mirrored:push()
  mirrored:mutable_cuda():add_(1)
  assert(mirrored:cpu()[4] == 4)
end

return samples
