local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local NPY = files.npy("<i2", "2,", "\1\0\2\0")

describe("a file's format", function()
  local folder = files.folder()

  it("goes by its contents, gzipped or not", function()
    local bytes = {npy = NPY, idx = "\0\0\x08\1\0\0\0\2\1\2"}
    for _, format in ipairs{"npz", "safetensors", "gguf"} do
      ty.save(folder:path "saved.npy", {x = ty.tensor{1, 2}}, {format = format})
      bytes[format] = folder:read "saved.npy"
    end
    for format, plain in pairs(bytes) do
      for _, contents in ipairs{plain, files.gzip(plain)} do
        for _, name in ipairs{"data", "a.npy.gz", "a.npy.bak", "a.npy", "a.gguf", "a.json", "a.pt", "a.csv"} do
          local loaded = folder:load(name, contents)
          expect.values(ty.is_tensor(loaded) and loaded or loaded.x, {1, 2})
        end
        assert.is_not_nil(folder:load("data", contents, {format = format}))
      end
    end
  end)

  it("is safetensors even where the size of the header looks like a signature", function()
    for _, size in ipairs{0x8b1f, 0x0280, 0x4d42, 0xfbff, 0x80000} do
      local header = "{" .. files.entry("x", "U8", "1", 0, 1) .. "}"
      expect.values(folder:load("data", files.safetensors(header .. (" "):rep(size - #header), "\7")).x, {7})
    end
  end)

  it("is CSV even where a heading looks like a signature", function()
    for _, heading in ipairs{"BMI", "GIF8", "PAR1", "GGUF", "ID3", "OggS", "fLaC", "RIFF", "PK", "version 2", "[m]"} do
      expect.values(folder:load("data", heading .. ",b\n1,2\n")[heading], {1})
    end
    expect.values(folder:load("data", "\u{FEFF}aftyp,b\n1,2\n").b, {2})
    expect.values(folder:load("data", "\xff\xfe" .. ("a,b\n1,2\n"):gsub(".", "%0\0")).b, {2})
    expect.values(folder:load("a.npy", files.gzip "a,b\n1,2\n").b, {2})
  end)

  it("is found in a pipe too", function()
    folder:write("a", files.gzip(files.zip{{"x.npy", NPY}}))
    folder:shell "mkfifo pipe && { timeout 10 cp a pipe >/dev/null & }"
    expect.values(ty.load(folder:path "pipe").x, {1, 2})
  end)

  it("is named if Tycho does not read it", function()
    for bytes, name in pairs{
      ['{"a": 1}'] = "JSON", ["\u{FEFF} [1, 2]"] = "JSON", ["\n<!doctype HTML>\n1,2\n3,4"] = "web page",
      ["<?xml version='1.0'?>"] = "XML", ["GIF89a\1\0"] = "GIF", ["PAR1\21\0"] = "Parquet", ["BZh9\0"] = "bzip2",
      ["\x89HDF\r\n"] = "HDF5", [("\0"):rep(257) .. "ustar"] = "tar", [files.gzip(files.gzip(NPY))] = "gzipped",
      [files.zip{{"xl/workbook.xml", ""}}] = "Excel", ["\1\0\0\3"] = "the bytes 01 00 00 03",
    } do
      folder:refuses("data", bytes, name)
    end
  end)

  it("can be given, and is then the only one tried", function()
    local path = folder:write("a.npz", NPY)
    expect.error(function() ty.load(path, {format = "npz"}) end, "looks like a .npy file")
    expect.error(function() ty.load(path, {format = "pt"}) end, "not a PyTorch checkpoint")
    expect.error(function() ty.load(path, {format = "t7"}) end, "unknown format 't7'", "npy", "pytorch")
    expect.error(function() ty.save(path, ty.ones(1), {format = "idx"}) end, "only read")
    assert.are.equal(NPY, folder:read "a.npz")
  end)

  it("decides which options there are", function()
    local path, one = folder:path "a.npy", ty.ones(1)
    expect.error(function() ty.save(path, one, {compress = true}) end, "npy has no option 'compress'", ".npz")
    expect.error(function() ty.save(path, {one}, {format = "npz", compress = 1}) end, "boolean", "'compress'")
    ty.save(path, one, {compress = false})
    expect.values(ty.load(path), {1})
  end)
end)

describe("a gzipped file", function()
  local folder = files.folder()

  it("is refused if it is cut off, corrupt, or cannot hold what it promises", function()
    local packed = files.gzip(files.zip{{"x.npy", NPY}})
    folder:refuses("a.gz", packed:sub(1, -10), "cut off")
    folder:refuses("a.gz", packed:sub(1, -9) .. "\0\0\0\0" .. packed:sub(-4), "corrupt")
    folder:refuses("a.gz", files.gzip(files.npy("<f8", "1000000000,", "")), "cut off")
    expect.error(function() folder:load("a.gz", files.gzip(NPY .. "more")) end, "goes on")
  end)

  it("is refused if it is a bomb", function()
    local zeros = files.gzip(("\0"):rep(1 << 20)):rep(4096)
    folder:refuses("a.gz", zeros, "the bytes 00 00")
    folder:refuses("a.gz", files.gzip "PK\3\4" .. zeros, "256 MiB", "gunzip")
  end)
end)

describe("a model's folder", function()
  local folder = files.folder()

  local function save(name, value)
    ty.save(folder:path(name), {x = ty.tensor{value}}, {format = "safetensors"})
  end

  it("gives the weights that transformers would take", function()
    save("other.gguf", 0)
    for value, name in ipairs{"pytorch_model.bin", "model.safetensors"} do
      save(name, value)
      expect.values(ty.load(folder.root).x, {value})
    end
  end)

  it("gives its only weights, and lists them if there are several", function()
    for _, name in ipairs{"optimizer.pt", "training_args.bin", "._a.gguf", "a-00002-of-00002.gguf", "config.json"} do
      folder:write(name, "x")
    end
    expect.error(function() ty.load(folder.root) end, folder.root, "no weights")
    save("a-00001-of-00002.gguf", 1)
    expect.values(ty.load(folder.root .. "/", {keys = {"x"}}).x, {1})
    save("b.pth", 2)
    expect.error(function() ty.load(folder.root) end, "2 files", "a-00001-of-00002.gguf, b.pth")
  end)
end)

devices.each("the option dtype", function(device)
  local folder = files.folder()

  local function reload(name, value, dtype)
    ty.save(folder:path(name), value)
    return ty.load(folder:path(name), {dtype = dtype, device = device})
  end

  it("converts a tensor that is alone", function()
    local widened = reload("a.npy", ty.tensor{-1, 2}:to "int16", "float64")
    expect.values(widened, {-1, 2}, {dtype = "float64", device = device})
    expect.values(reload("a.npy", ty.tensor{0.5}, "complex128"):view_as_real(), {0.5, 0}, {dtype = "float64"})
    expect.values(reload("a.npy", ty.tensor{0, 255.0}, "uint8"), {0, 255}, {dtype = "uint8", device = device})
    local turned = folder:load("a.npy", files.npy(">i2", "2, 2", "\0\1\0\2\0\3\0\4", true), {dtype = "float16"})
    expect.values(turned, {1, 3, 2, 4}, {dtype = "float16"})
  end)

  it("converts only the floats among several, if it is a float", function()
    local saved = reload("a.npz", {w = ty.tensor{0.5}, ids = ty.tensor{(1 << 40) + 1}:to "int64",
      mask = ty.tensor{true}, words = ty.tensor{"a"}}, "bfloat16")
    for name, dtype in pairs{w = "bfloat16", ids = "int64", mask = "bool", words = "string"} do
      assert.are.equal(dtype, saved[name]:dtype())
    end
    local matrix = ty.quantize(ty.randn(2, 32), "q8_0")
    saved = reload("a.gguf", {matrix = matrix, w = ty.tensor{0.5}}, "float16")
    expect.values(saved.w, {0.5}, {dtype = "float16", device = device})
    assert.is_true(saved.matrix:to("cpu"):dequantize("float32"):equal(matrix:dequantize("float32")))
  end)

  it("refuses what it cannot hold", function()
    for _, value in ipairs{0.5, -1, 256, 0 / 0} do
      expect.error(function() reload("a.npy", ty.tensor{1, value}, "uint8") end, "uint8 cannot hold")
    end
    expect.error(function() reload("a.npy", ty.tensor{"1"}, "float32") end, "string elements")
    expect.error(function() reload("a.npy", ty.zeros{1, dtype = "complex64"}, "float32") end, "complex64 elements")
    expect.error(function() reload("a.npy", ty.ones(1), "string") end, "cannot be string")
  end)

  it("takes no memory for the file's own dtype", function()
    local values, arena = ty.range(1, 2500000):to "float32", ty.arena{device = device}
    ty.save(folder:path "a.npy", values)
    local loaded = ty.load(folder:path "a.npy", {dtype = "int32", allocator = arena})
    assert.is_true(loaded:to("cpu"):equal(values:to "int32"))
    assert.are.equal(1, arena:stats().allocs)
  end)
end)
