local ty = require "tycho"
local core = require "tycho.core"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local quantized = require "spec.support.quantized"

local pack = string.pack
local EXACTLY = {rtol = 0, atol = 0}

local function padded(bytes, alignment)
  return bytes .. ("\0"):rep(-#bytes % (alignment or 32))
end

local function key(name, kind, layout, ...)
  return pack("<s8I4" .. layout, name, kind, ...)
end

-- A tensor is {name, type, shape, bytes}, with an `offset` to lie about.
local function gguf(keys, tensors, options)
  options = options or {}
  local header, data = "GGUF" .. pack("<I4I8I8", options.version or 3, #tensors, #keys) .. table.concat(keys), ""
  for _, tensor in ipairs(tensors) do
    local name, kind, shape, bytes = table.unpack(tensor)
    header = header .. pack("<s8I4", name, #shape)
    for dim = #shape, 1, -1 do header = header .. pack("<i8", shape[dim]) end
    header, data = header .. pack("<I4i8", kind, tensor.offset or #data), padded(data .. bytes, options.alignment)
  end
  return padded(header, options.alignment) .. data
end

local function floats(name, ...)
  return {name, 0, {select("#", ...)}, pack("<" .. ("f"):rep(select("#", ...)), ...)}
end

devices.each("a GGUF file", function(device)
  local folder = files.folder()

  it("has quantised matrices and plain tensors, which are saved as the same bytes", function()
    local tensors, values = {}, {}
    for name, row in pairs{
      bfloat16 = 30, float16 = 1, float32 = 0, float64 = 28, int16 = 25, int32 = 26, int64 = 27, int8 = 24,
    } do
      values[name] = ty.tensor({{{1, -2, 3}, {4, 5, 6}}}, {dtype = name})
      tensors[#tensors + 1] = {name, row, {1, 2, 3}, values[name]:tobytes()}
    end
    for format, kind in pairs(quantized.blocks) do
      tensors[#tensors + 1] = {format, kind.type, {18, 512}}
      tensors[#tensors][4], values[format] = quantized.random_blocks(format, 18, 512)
    end
    table.sort(tensors, function(a, b) return a[1] < b[1] end)
    local bytes = gguf({key("general.alignment", 4, "I4", 128)}, tensors, {alignment = 128})
    local loaded, metadata = folder:load("a.gguf", bytes, {device = device})
    for name, want in pairs(values) do
      local got = quantized.blocks[name] and loaded[name]:dequantize() or loaded[name]
      ty.assert_close(got, want:to(device), EXACTLY)
    end
    ty.save(folder:path("b.gguf"), loaded, {metadata = metadata})
    assert.is_true(bytes == folder:read("b.gguf"))
  end)

  it("takes a matrix of several pieces, and empty ones", function()
    local few = quantized.random("q8_0", 5, 1024, device)
    local saved = {
      large = few:index_select(1, ty.randint(1, 5, {8001})), scalar = ty.tensor(3),
      no_rows = ty.quantize(ty.ones(0, 32), "q4_0"), no_columns = ty.quantize(ty.ones(3, 0), "q6_k"),
    }
    ty.save(folder:path("a.gguf"), saved)
    local loaded = ty.load(folder:path("a.gguf"), {device = device})
    assert.is_true(loaded.large.strips:equal(saved.large.strips))
    assert.same({"{0,32}", "{3,0}", 3}, {tostring(loaded.no_rows:shape()), tostring(loaded.no_columns:shape()),
      loaded.scalar:item()})
  end)

  it("holds a module with quantised weights, which other formats refuse", function()
    local function model()
      local net = ty.nn.Sequential{ty.nn.Linear(32, 3)}
      net[1].weight = ty.quantize(net[1].weight, "q5_0")
      return net:to(device)
    end
    local net, x = model(), ty.randn{2, 32, device = device}
    ty.save(folder:path("a.gguf"), net)
    ty.assert_close(model():load_state_(ty.load(folder:path("a.gguf"), {nested = true}))(x), net(x), EXACTLY)
    for _, name in ipairs{"a.safetensors", "a.npz"} do
      expect.error(function() ty.save(folder:path(name), net) end, "'0.weight' is a quantised matrix", ".gguf")
    end
    expect.error(function() ty.save(folder:path("a.npy"), net[1].weight) end, "goes in .gguf")
  end)
end)

describe("GGUF's metadata", function()
  local folder = files.folder()

  local function saved(metadata)
    ty.save(folder:path("saved.gguf"), {}, {metadata = metadata})
    return folder:read("saved.gguf")
  end

  it("has every type, and keeps it when it is saved", function()
    local bytes = gguf({
      key("a", 0, "I1", 255), key("b", 1, "i1", -128), key("c", 2, "I2", 65535), key("d", 3, "i2", -2),
      key("e", 4, "I4", 0xffffffff), key("f", 5, "i4", 4), key("g", 6, "f", 0.5), key("h", 7, "I1", 1),
      key("i", 8, "s8", "α\0\xff"), key("j", 10, "I8", 1 << 40), key("k", 11, "i8", -1), key("l", 12, "d", 0.1),
      key("m", 9, "I4I8s8s8", 8, 2, "x", ""), key("n", 9, "I4I8", 6, 0), key("o", 9, "I4I8I1I1", 7, 2, 0, 1),
      key("p", 9, "I4I8 I4I8I1I1 I4I8s8", 9, 2, 0, 2, 7, 8, 8, 1, "y"),
    }, {})
    local tensors, metadata = folder:load("a.gguf", bytes)
    assert.same({}, tensors)
    assert.same({
      a = 255, b = -128, c = 65535, d = -2, e = 0xffffffff, f = 4, g = 0.5, h = true, i = "α\0\xff", j = 1 << 40,
      k = -1, l = 0.1, m = {"x", ""}, n = {}, o = {false, true}, p = {{7, 8}, {"y"}},
    }, metadata)
    assert.equal(bytes, saved(metadata))
    assert.same({{}}, {ty.load(folder:path("a.gguf"), {metadata = false})})
  end)

  it("keeps the type of a changed value only if that fits", function()
    local _, metadata = folder:load("a.gguf", gguf({key("a", 0, "B", 1), key("b", 6, "f", 1), key("c", 0, "B", 1)}, {}))
    metadata.a, metadata.b, metadata.c = 256, 10000, -1
    assert.equal(gguf({key("a", 4, "I4", 256), key("b", 6, "f", 10000), key("c", 5, "i4", -1)}, {}), saved(metadata))
  end)

  it("otherwise gets the types that llama.cpp expects", function()
    assert.equal(gguf({
      key("a", 4, "I4", 7), key("b", 5, "i4", -7), key("c", 11, "i8", 1 << 32), key("d", 6, "f", 1e-5),
      key("e", 12, "d", 1e300), key("f", 9, "I4I8i4i4", 5, 2, 1, 3), key("g", 9, "I4I8ff", 6, 2, 1, 0.5),
      key("h", 7, "I1", 0),
    }, {}), saved{a = 7, b = -7, c = 1 << 32, d = 1e-5, e = 1e300, f = {1, 3}, g = {1, 0.5}, h = false})
  end)

  it("is refused if it would not come back", function()
    local cycle = {}
    cycle[1] = cycle
    for fact, metadata in pairs{
      ["'a', got a function"] = {a = print}, ["list of other values"] = {a = {1, "b"}}, ["no list"] = {a = {b = 1}},
      ["must be a string"] = {1}, ["zero byte"] = {["a\0"] = 1}, ["16 deep"] = {a = cycle},
      ["power of two"] = {["general.alignment"] = 24}, ["one part of a model"] = {["split.count"] = 2},
    } do
      expect.error(function() saved(metadata) end, "save: ", fact)
    end
    assert.equal("", folder:shell("ls -A"))
  end)
end)

describe("loading GGUF", function()
  local folder = files.folder()

  it("takes version 2, and tensors in any order", function()
    local first, second = floats("a", 1), floats("b", 2)
    first.offset, second.offset = 32, 0
    local loaded = folder:load("a.GGUF", gguf({}, {first, second}, {version = 2}))
    assert.same({2, 1}, {loaded.a:item(), loaded.b:item()})
  end)

  it("refuses another type by name, but only if that tensor is wanted", function()
    local bytes = gguf({}, {floats("a", 1), {"b", 10, {1, 256}, ("\0"):rep(84)}, {"c", 99, {1}, "x"}})
    folder:refuses("a.gguf", bytes, "tensor 'b'", "Q2_K")
    expect.error(function() ty.load(folder:path("a.gguf"), {keys = {"c"}}) end, "tensor 'c'", "unknown type 99")
    assert.equal(1, ty.load(folder:path("a.gguf"), {keys = {"a"}}).a:item())
    assert.same({"a", "b", "c"}, core.internal.tensor_names(folder:path("a.gguf")))
  end)

  it("refuses a file that is cut off anywhere", function()
    local bytes = gguf({key("k", 9, "I4I8s8", 8, 1, "word")}, {{"a", 8, {16, 32}, ("\0"):rep(16 * 34)}})
    for length = 4, 110 do folder:refuses("a.gguf", bytes:sub(1, length), "cut off") end
    folder:refuses("a.gguf", bytes:sub(1, -2), "cut off")
  end)

  it("names what else is wrong, before it allocates", function()
    local function at(offset, tensor) tensor.offset = offset return tensor end
    local huge = 1 << 40
    for fact, bytes in pairs{
      ["it looks like a web page"] = "<html></html>",
      ["version 1"] = gguf({}, {}, {version = 1}),
      ["big-endian"] = gguf({}, {}, {version = 3 << 24}),
      ["more than 100000 tensors"] = "GGUF" .. pack("<I4I8I8", 3, huge, 0),
      ["more than 100000 keys"] = "GGUF" .. pack("<I4I8I8", 3, 0, huge),
      ["more than 1023 bytes"] = gguf({key(("k"):rep(1024), 0, "I1", 1)}, {}),
      ["UTF-8"] = gguf({}, {floats("\xff", 1)}),
      ["'k' twice"] = gguf({key("k", 0, "I1", 1), key("k", 0, "I1", 1)}, {}),
      ["'k': it has the unknown type 13"] = gguf({key("k", 13, "I1", 1)}, {}),
      ["'k': the file is cut off"] = gguf({key("k", 8, "i8", -1)}, {}),
      ["more than 10000000 values"] = gguf({key("k", 9, "I4I8", 0, huge)}, {}),
      ["more than 16 deep"] = gguf({key("k", 9, "") .. pack("<I4I8", 9, 1):rep(17)}, {}),
      ["power of two"] = gguf({key("general.alignment", 4, "I4", 0)}, {}),
      ["not a whole number"] = gguf({key("split.count", 8, "s8", "2")}, {}),
      ["two tensors are named 'a'"] = gguf({}, {floats("a", 1), floats("a", 2)}),
      ["overlaps another"] = gguf({}, {floats("a", 1), at(0, floats("b", 2))}),
      ["not aligned"] = gguf({}, {at(4, floats("a", 1))}),
      ["too large"] = gguf({}, {at(-32, floats("a", 1))}),
      ["bytes of its tensors"] = gguf({}, {{"a", 2, {huge, 32}, ""}}),
      ["tensor 'big'"] = gguf({}, {{"big", 0, {huge, huge}, ""}}),
      ["tensor 'negative'"] = gguf({}, {{"negative", 0, {-1}, ""}}),
      ["multiple of 32 columns, got 48"] = gguf({}, {{"a", 2, {2, 48}, ("\0"):rep(54)}}),
      ["only a matrix"] = gguf({}, {{"a", 2, {2, 1, 32}, ("\0"):rep(36)}}),
    } do
      folder:refuses("a.gguf", bytes, fact)
    end
  end)

  it("puts a split model together, from its first part", function()
    local function part(number, count, tensor)
      return gguf({key("name", 4, "I4", number), key("split.no", 2, "I2", number - 1), key("split.count", 2, "I2", 2),
        key("split.tensors.count", 5, "i4", count)}, {tensor})
    end
    local first, second = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"
    folder:refuses(first, part(1, 2, floats("a", 1)), "part '" .. second, "No such file")
    folder:refuses(second, part(2, 2, floats("b", 2)), "part 2 of a model in 2 files: load the first")
    local tensors, metadata = ty.load(folder:path(first))
    assert.same({1, 2, {name = 1}}, {tensors.a:item(), tensors.b:item(), metadata})
    folder:refuses("m.gguf", part(1, 2, floats("a", 1)), "must end in -00001-of-00002.gguf")
    folder:refuses(first, part(1, 3, floats("a", 1)), "have 2 tensors, but it promises 3")
    folder:refuses(first, part(1, 2, floats("b", 1)), "two tensors are named 'b'")
    folder:write(second, part(1, 2, floats("b", 2)))
    folder:refuses(first, part(1, 2, floats("a", 1)), "does not make it part 2 of 2")
  end)
end)

describe("saving GGUF", function()
  local folder = files.folder()

  it("refuses what llama.cpp could not open", function()
    for fact, tensors in pairs{
      ["has no uint8"] = {a = ty.ones{1, dtype = "uint8"}}, ["has no string"] = {a = ty.tensor{"b"}},
      ["at most 4 dimensions"] = {a = ty.ones(1, 1, 1, 1, 1)}, ["at most 63 bytes"] = {[("a"):rep(64)] = ty.ones(1)},
    } do
      expect.error(function() ty.save(folder:path("a.gguf"), tensors) end, fact)
    end
  end)
end)
