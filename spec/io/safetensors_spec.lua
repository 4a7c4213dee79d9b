local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local entry = files.entry

local function file_of(elements, ...)
  return files.safetensors("{" .. table.concat({...}, ",") .. "}", elements)
end

local NAN, INF = 0 / 0, math.huge
local FLOAT8_BYTES = "\x00\x01\x38\x7c\x7e\x7f\x80\xc4\xff"
local FLOAT8_VALUES = {
  F8_E4M3 = {0, 2 ^ -9, 1, 384, 448, NAN, -0.0, -3, NAN},
  F8_E5M2 = {0, 2 ^ -16, 0.5, INF, NAN, NAN, -0.0, -4, NAN},
  F8_E4M3FNUZ = {0, 2 ^ -10, 0.5, 192, 224, 240, NAN, -1.5, -240},
  F8_E5M2FNUZ = {0, 2 ^ -17, 0.25, 32768, 49152, 57344, NAN, -2, -57344},
  F8_E8M0 = {2 ^ -127, 2 ^ -126, 2 ^ -71, 0.125, 0.5, 1, 2, 2 ^ 69, NAN},
}

describe(".safetensors", function()
  local folder = files.folder()
  local function refuses(...) folder:refuses("a.safetensors", ...) end

  devices.each("tensors", function(device)
    local function load(...) return folder:load("a.SafeTensors", file_of(...), {device = device}) end

    it("are read in any order and at any alignment", function()
      local loaded, metadata = load("\9" .. string.pack("<d", 2.5) .. "\xc0\x3f", entry("c", "BF16", "1,1", 9, 11),
        entry("none", "F32", "0,4", 1, 1), entry("b", "F64", "", 1, 9), entry("\\u00e9", "BOOL", "1", 0, 1))
      assert.are.equal("\1", loaded["é"]:tobytes())
      expect.values(loaded.b, {2.5}, {shape = {}, dtype = "float64", device = device})
      expect.tensor(loaded.c, {{1.5}}, "bfloat16")
      expect.shape(loaded.none, {0, 4})
      assert.is_nil(metadata)
    end)

    it("of 8-bit floats are widened", function()
      for dtype, values in pairs(FLOAT8_VALUES) do
        expect.values(load(FLOAT8_BYTES, entry("a", dtype, "9", 0, 9)).a, values, {dtype = "bfloat16", label = dtype})
      end
      local large = load(("\x38\x40\xc4"):rep(1500000), entry("a", "F8_E4M3", "4500000", 0, 4500000)).a
      assert.is_true(large:tobytes() == ("\x80\x3f\x00\x40\x40\xc0"):rep(1500000))
    end)
  end)

  it("is written with every tensor aligned", function()
    ty.save(folder:path("a.safetensors"), {a = ty.tensor{true}, b = ty.tensor(1, {dtype = "int16"})})
    local header = '{"a":{"data_offsets":[2,3],"dtype":"BOOL","shape":[1]},' ..
      '"b":{"data_offsets":[0,2],"dtype":"I16","shape":[]}}     '
    assert.are.equal(files.safetensors(header, "\1\0\1"), folder:read("a.safetensors"))
  end)

  it("keeps metadata of any text", function()
    local metadata = {[""] = "", ['"\\\n'] = "a\0b", ["ключ"] = "😀%s"}
    ty.save(folder:path("a.safetensors"), {}, {metadata = metadata})
    assert.are.same({{}, metadata}, {ty.load(folder:path("a.safetensors"))})
    assert.are.same({{}}, {folder:load("a.safetensors", file_of("", '"__metadata__":null'))})
  end)

  it("names a dtype that it cannot load, and gives the others by their keys", function()
    local bytes = file_of("\5abcdefghi", entry("a", "U8", "", 0, 1), entry("z", "C128", "", 1, 9),
      entry("nibbles", "F4", "2", 9, 10))
    refuses(bytes, "'z'", "'C128'")
    expect.error(function() folder:load("a.safetensors", bytes, {keys = {"nibbles"}}) end, "'F4'")
    expect.tensor(folder:load("a.safetensors", bytes, {keys = {"a"}}).a, 5)
  end)

  it("refuses a file cut off at any byte", function()
    local bytes = file_of("abcd", entry("a", "U8", "2", 0, 2), entry("b", "U8", "2", 2, 4))
    for length = 1, #bytes - 1 do refuses(bytes:sub(1, length), "cut off") end
  end)

  it("refuses ranges that do not cover the data exactly once", function()
    refuses(file_of("abc", entry("a", "U8", "2", 0, 2), entry("b", "U8", "2", 1, 3)), "'a' and 'b' overlap")
    refuses(file_of("abc", entry("a", "U8", "2", 1, 3)), "gap of 1 bytes")
    refuses(file_of("abc", entry("a", "U8", "2", 0, 2)), "goes on")
    refuses(file_of("abc", entry("a", "U8", "1099511627776", 0, 1 << 40)), "cut off")
    refuses(file_of("abc", entry("a", "U8", "1099511627776", 0, 3)), "data_offsets span 3")
    refuses(file_of("abc", entry("a", "U8", "3", 3, 0)), "data_offsets")
    refuses(file_of("abc", entry("a", "U8", "4", -1, 3)), "data_offsets")
  end)

  it("refuses headers that are malformed", function()
    refuses(string.pack("<I8", -1) .. "{}", "the limit is 100000000")
    refuses(files.safetensors("[]", ""), "not a JSON object")
    refuses(files.safetensors(("["):rep(100000), ""), "not valid JSON")
    refuses(file_of("", entry("a", "U8", "0", 0, 0), entry("a", "U8", "0", 0, 0)), "duplicate")
    refuses(file_of("", '"__metadata__":3'), "metadata")
    refuses(file_of("", '"a":{"data_offsets":[0,0]}'), "no dtype")
    refuses(file_of("a", entry("a", "U8", "-1,-1", 0, 1)), "size 1 of its shape")
    refuses(file_of("a", entry("a", "U8", "1" .. (",1"):rep(16), 0, 1)), "16 dimensions")
    refuses(file_of("", entry("a", "U8", "4294967296,4294967296", 0, 0)), "{4294967296,4294967296}")
  end)
end)

describe("an index of shards", function()
  local folder = files.folder()
  local INDEX = "model.safetensors.index.json"

  local function index_with(second_shard)
    return ('{"metadata":{"total_size":3,"note":"x","more":[1]},"weight_map":{"a":"1.safetensors","l.0":"%s"}}'):format(
      second_shard)
  end

  before_each(function()
    folder:write("1.safetensors", file_of("\1\9", entry("a", "U8", "", 0, 1), entry("unlisted", "U8", "", 1, 2)))
    folder:write("2.safetensors", file_of("\2\3", entry("l.0", "U8", "2", 0, 2)))
  end)

  devices.each("gives its tensors", function(device)
    it("and its metadata", function()
      local loaded, metadata = folder:load(INDEX, index_with("2.safetensors"), {nested = true, device = device})
      expect.values(loaded.a, {1}, {device = device})
      expect.tensor(loaded.l[1], {2, 3})
      assert.is_nil(loaded.unlisted)
      assert.are.same({total_size = 3, note = "x", more = "[1]"}, metadata)
    end)
  end)

  it("opens only the shards that the keys need", function()
    expect.tensor(folder:load(INDEX, index_with("absent"), {keys = {"a"}}).a, 1)
  end)

  it("is read from a cache of symbolic links, and after an editor gave it a byte order mark", function()
    folder:write("blob", "\xef\xbb\xbf" .. index_with("sub/two..safetensors"))
    folder:shell("mkdir -p snapshot/sub && cd snapshot && ln -s ../blob " .. INDEX ..
      " && ln -s ../1.safetensors . && ln -s ../../2.safetensors sub/two..safetensors")
    expect.tensor(ty.load(folder:path("snapshot/" .. INDEX))["l.0"], {2, 3})
  end)

  it("cannot point outside its folder", function()
    folder:shell("mkdir -p inner/sub && cp 1.safetensors inner")
    for _, shard in ipairs{"../2.safetensors", "sub/../../2.safetensors", ".//..", folder:path("2.safetensors")} do
      folder:refuses("inner/" .. INDEX, index_with(shard), "outside the index's folder")
    end
    folder:refuses(INDEX, index_with("2.safetensors\\u0000x"), "not a file name")
  end)

  it("names the shard that is at fault, before it reads any", function()
    folder:write("cut", folder:read("2.safetensors"):sub(1, -2))
    folder:refuses(INDEX, index_with("cut"), "shard 'cut'", "cut off")
    folder:refuses(INDEX, index_with("absent"), "shard 'absent'", "No such file")
    folder:refuses(INDEX, index_with("1.safetensors"), "lacks the tensor 'l.0'")
    folder:refuses("config.json", '{"layers":2}', "no weight_map")
  end)
end)
