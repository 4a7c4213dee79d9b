-- Writes the files that the fuzzer starts from into the folder "corpus", and beside it the shard that an index names.
local ty = require "tycho"
local media = require "spec.support.media"

local extension = arg[1]
local count = 0

local function next_path()
  count = count + 1
  return ("corpus/seed%d.%s"):format(count, extension)
end

local function write(bytes)
  local file <close> = assert(io.open(next_path(), "wb"))
  assert(file:write(bytes))
end

local numbers = {a = ty.ones(2, 3), b = ty.tensor{true, false}, c = ty.tensor(7), d = ty.zeros{0, 2, dtype = "int16"}}
local strings = {text = ty.tensor{"αβ", "c"}, bytes = ty.tensor{"\xff", ""}}
local seeds = {}

function seeds.npy()
  for _, tensors in ipairs{numbers, strings} do
    for _, tensor in pairs(tensors) do ty.save(next_path(), tensor) end
  end
  write("\x93NUMPY\2\0" .. string.pack("<s4", "{u'descr':'>i2','fortran_order':True,'shape':(2L,2L)}") .. "12345678")
end

function seeds.npz()
  for _, compress in ipairs{false, true} do
    for _, tensors in ipairs{numbers, strings, {numbers.c}} do ty.save(next_path(), tensors, {compress = compress}) end
  end
end

function seeds.safetensors()
  ty.save(next_path(), numbers, {metadata = {key = "value"}})
  for _, dtype in ipairs{"F8_E4M3", "F8_E5M2", "F8_E5M2FNUZ", "F8_E8M0"} do
    write(string.pack("<s8", ('{"a":{"dtype":"%s","shape":[2],"data_offsets":[0,2]}}'):format(dtype)) .. "\x7f\x80")
  end
end

function seeds.gguf()
  local metadata = {text = "t", count = 1, real = 0.5, flag = true, words = {"a", ""}, nested = {{1}, {0.5}}}
  ty.save(next_path(), {a = numbers.a, c = numbers.c, d = numbers.d}, {metadata = metadata})
  for _, format in ipairs{"q4_0", "q5_0", "q8_0", "q4_k", "q5_k", "q6_k"} do
    local matrix = ty.quantize(ty.randn(2, 256), format)
    ty.save(next_path(), {matrix}, {metadata = {["general.alignment"] = 8, ["split.count"] = 1, ["split.no"] = 0}})
  end
end

function seeds.json()
  ty.save("s.safetensors", numbers)
  write('{"metadata":{"n":1,"x":0.5,"l":[true],"s":"t"},"weight_map":{"a":"s.safetensors","b":"./s.safetensors"}}')
end

function seeds.csv()
  write('\u{feff}Title,,\r\n\r\n,a,a\r\n"x ""y""\n",007,"1,234.5"\r\n"\'=1",9223372036854775808,#N/A\r\n')
  write("sep=;\nland;2019;2020;\nFR;1.234;-1\u{a0}234,5e-3;\n;;;\n2024-01-31;0,5;inf;\n")
  write("# note\n# x y\n 1.5 -2e+300\n#\n 0.30000000000000004 NaN\n")
  write('"x" "y"\n"1" 2 "a b"\n')
  write("1|2|\n3||9007199254740993\n")
  write("\xff\xfea\0\t\0b\0\n\0001\0\t\0002\0")
end

function seeds.idx()
  write("\0\0\x08\1\0\0\0\3abc")
  write("\0\0\x0d\2\0\0\0\1\0\0\0\2abcdefgh")
  assert(os.execute("gzip --keep --force corpus/seed2.idx"))
end

function seeds.png()
  ty.save(next_path(), ty.rand(4, 3, 5))
  local exif, palette = media.chunk("eXIf", media.exif(6)), media.chunk("PLTE", "abcdef") .. media.chunk("tRNS", "a")
  write(media.png(2, 2, {"\0\1", "\0\2", "\0\3\0\4", bits = 16, interlaced = true, after = exif}))
  write(media.png(3, 1, {"\x40", kind = 3, bits = 2, before = palette}))
end

function seeds.jpg()
  ty.save(next_path(), ty.rand(3, 9, 20), {quality = 20})
  write(media.jpeg{1, 2, 3, 4, before = media.segment(0xe1, "Exif\0\0" .. media.exif(7, "<"))})
  write(media.jpeg{9, scans = 2, before = media.segment(0xe1, "http://ns.adobe.com/xap/1.0/\0<tiff:Orientation>5")})
end

function seeds.wav()
  for _, form in ipairs{{channels = 2}, {bits = 24, extensible = true}, {rf64 = true, length = 0}, {tag = 7}} do
    write(media.wav("0123456789ab", form))
  end
  write(media.wav(media.mp3_frame():rep(2), {tag = 0x55}))
end

function seeds.flac()
  ty.save(next_path(), ty.rand(2, 40), {sample_rate = 8000})
end

function seeds.ogg()
  ty.save(next_path(), ty.rand(400), {sample_rate = 8000})
end

function seeds.mp3()
  write(media.ID3 .. media.mp3_frame():rep(3))
  write(media.xing(2) .. media.mp3_frame(true):rep(2))
end

function seeds.pt()
  local checkpoints = require "spec.support.checkpoints"
  local py = checkpoints.py
  local storage, storages = py.storage("ComplexFloat", "0", 4), {{"0", 4, ("abcdefgh"):rep(4)}}
  local tensor = py.tensor(storage, 1, {2, 1}, {2, 1}, {flags = {conj = py.yes, neg = py.yes}})
  local half = py.call("numpy.dtype", py.str "f2") .. py.tuple(py.int(3), py.str "<") .. "b"
  for _, value in ipairs{
    tensor, py.list(py.put(0, tensor), py.get(0), py.tensor(storage, 0, {3}, {1}, {dtype = "float8_e5m2"})),
    py.call "collections.OrderedDict" .. py.str "w" .. py.call("torch._utils._rebuild_parameter", tensor) .. "s}b",
    py.dict{[1] = py.list(py.float(0.5), py.global "torch.int8", py.call("torch.device", py.str "a", "K\1")),
      n = py.call("numpy.core.multiarray.scalar", half, py.call("_codecs.encode", py.str "ab", py.str "latin1"))},
    py.list(py.call("numpy._core.numeric._frombuffer", "C\4abcd", py.put(0, half), py.ints{1, 2}, py.str "F"),
      py.call "numpy._core.multiarray._reconstruct" .. py.tuple("K\1", py.ints{1}, py.get(0), py.no, "C\2ab") .. "b"),
  } do
    write(checkpoints.legacy(value, storages))
    write(checkpoints.zip(value, storages, {deflate = #value % 2 == 0, more = {byteorder = "big"}}))
  end
end

-- No format has this extension, so only the contents decide.
function seeds.any()
  seeds.pt()
  seeds.csv()
  for _, format in ipairs{"npz", "safetensors", "gguf"} do ty.save(next_path(), {numbers.a}, {format = format}) end
  for _, format in ipairs{"npy", "png"} do ty.save(next_path(), numbers.a, {format = format}) end
  for _, text in ipairs{"\0\0\x08\1\0\0\0\1a", " <html>", "[1]", "version 1\noid sha256:"} do write(text) end
  assert(os.execute("gzip --keep --force corpus/seed*.any"))
end

seeds[extension]()
