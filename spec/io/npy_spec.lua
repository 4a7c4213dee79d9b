local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local npy = files.npy

local TYPES = {i1 = "int8", i2 = "int16", i4 = "int32", i8 = "int64", u1 = "uint8", u2 = "uint16", u4 = "uint32",
               u8 = "uint64", f4 = "float32", f8 = "float64"}

local function pack(order, code, values)
  return string.pack(order .. (({f4 = "f", f8 = "d"})[code] or code:gsub("u", "I")):rep(#values), table.unpack(values))
end

describe(".npy", function()
  local folder = files.folder()

  devices.each("elements", function(device)
    local function load(...) return folder:load("a.npy", npy(...), {device = device}) end

    it("are read in either byte order", function()
      for code, dtype in pairs(TYPES) do
        local values = dtypes.samples(dtype)
        for order in ("<>="):gmatch(".") do
          expect.values(load(order .. code, #values .. ",", pack(order, code, values)), values,
            {dtype = dtype, device = device, label = order .. code})
        end
      end
      expect.tensor(load(">f2", "2,", "\x3c\0\xc1\0"), {1, -2.5}, "float16")
    end)

    it("in Fortran's order give a view", function()
      local t = load("|u1", "2, 1, 3", "\1\4\2\5\3\6", true)
      expect.tensor(t, {{{1, 2, 3}}, {{4, 5, 6}}})
      assert.is_false(t:is_contiguous())
    end)

    it("that are bool become 0 or 1", function()
      local bytes = ""
      for byte = 0, 258 do bytes = bytes .. string.char(byte % 256) end
      assert.are.equal(bytes:gsub("[^\0]", "\1"), load("|b1", "259,", bytes):tobytes())
    end)

    it("may be one or none", function()
      expect.tensor(load("|i1", "", "\42"), 42)
      expect.shape(load("<f4", "0, 3", "", true), {0, 3})
    end)

    it("are converted in every piece of a large file", function()
      local loaded = load(">i2", "4500000,", ("\1\2\3\4\5\6"):rep(1500000))
      assert.is_true(loaded:tobytes() == ("\2\1\4\3\6\5"):rep(1500000))
    end)

    it("that are strings lose their padding, and stay on the CPU", function()
      expect.values(load("|S3", "3,", "a\0\0\0\0\0\xff\0b"), {"a", "", "\xff\0b"}, {device = "cpu", dtype = "string"})
      for order in ("<>"):gmatch(".") do
        expect.tensor(load(order .. "U2", "2,", pack(order, "u4", {0x3b1, 0x1f600, 0x100, 0})), {"α😀", "Ā"})
      end
      expect.tensor(load("|S1", "2, 2", "acbd", true), {{"a", "b"}, {"c", "d"}})
    end)
  end)

  it("is read in every version and spelling, at any alignment", function()
    for _, header in ipairs{
      "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }  \n",
      "{u'descr': u'<i2', u'fortran_order': False, u'shape': (1, 2)}",
      '{"shape":(1,2,),"descr":"i2","fortran_order":False}\r\n',
      " { 'descr' : '|i2' ,\t'fortran_order' : False , 'shape' : ( 1 , 2 ) }" .. (" "):rep(60000),
    } do
      for version = 1, 3 do
        expect.tensor(folder:load("A.NPY", files.npy_with_header(header, "\1\0\2\0", version)), {{1, 2}}, "int16")
      end
    end
  end)

  it("is written as NumPy writes it", function()
    ty.save(folder:path("a.npy"), ty.tensor({1, 2}, {dtype = "int16"}))
    local header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }" .. (" "):rep(60) .. "\n"
    assert.are.equal(files.npy_with_header(header, "\1\0\2\0"), folder:read("a.npy"))
  end)

  it("keeps text as UTF-32, and other strings as bytes", function()
    for descr, values in pairs{["<U3"] = {{"α", ""}, {"a\0😀", "z"}}, ["|S2"] = {{"\xff", "é"}}, ["<U1"] = {{""}}} do
      ty.save(folder:path("a.npy"), ty.tensor(values):t())
      expect.contains(folder:read("a.npy"), descr)
      expect.tensor(ty.load(folder:path("a.npy")):t(), values)
    end
    expect.error(function() ty.save(folder:path("a.npy"), ty.tensor{"a", "b\0"}) end, "string 2 ends in a zero byte")
  end)

  it("names the kinds of array that it cannot load", function()
    for descr, cause in pairs{["|O"] = "pickled", ["<c32"] = "complex", ["<V2"] = "bfloat16", ["<M8[ns]"] = "dates",
                              ["<f16"] = "'<f16'", ["<U0"] = "width 0", [""] = "''"} do
      folder:refuses("a.npy", npy(descr, "1,", "12345678"), cause)
    end
    folder:refuses("a.npy", files.npy_with_header("{'descr': [('a', '<i4')], 'shape': (1,)}", "1234"), "record array")
    expect.error(function() folder:load("a.npy", npy("<U1", "", "\0\0\x11\0")) end, "no Unicode character")
  end)

  it("refuses a file cut off at any byte, or one that goes on", function()
    local bytes = npy("<i2", "2,", "abcd")
    folder:refuses("a.npy", "", "empty")
    for length = 1, #bytes - 1 do folder:refuses("a.npy", bytes:sub(1, length), "cut off") end
    folder:refuses("a.npy", bytes .. bytes, "goes on")
  end)

  it("refuses headers that lie", function()
    folder:refuses("a.npy", npy("<f8", "1099511627776,", "x"), "1 of the 8796093022208 bytes")
    folder:refuses("a.npy", npy("<f8", "4294967296, 4294967296", "x"), "{4294967296,4294967296}")
    folder:refuses("a.npy", npy("<U2000000000", "100000000000,", "x"), "no file can hold")
    folder:refuses("a.npy", npy("<f8", "99999999999999999999,", ""), "expected a size")
    folder:refuses("a.npy", npy("<f8", "-1,", ""), "expected a size", "-1")
    folder:refuses("a.npy", npy("|u1", ("1,"):rep(17), "x"), "16 dimensions")
    folder:refuses("a.npy", "\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 1048576")
    folder:refuses("a.npy", files.npy_with_header("{}", "", 4), "version 4.0")
    folder:refuses("a.npy", files.npy_with_header("{'descr': '<f4'}", ""), "lacks the field 'fortran_order'")
    folder:refuses("a.npy", files.npy_with_header("{'shape': (), 'shape': ()}", ""), "repeated field 'shape'")
  end)
end)

describe(".npz", function()
  local folder = files.folder()
  local pair, pickled = npy("|u1", "2,", "\7\8"), npy("|O", "1,", "\x80\2")

  it("is read stored or deflated, with or without zip64", function()
    local loaded = folder:load("A.NPZ", files.zip{
      {"a.npy", pair}, {"b.NPY", pair, deflate = true}, {"é/c.npy", pair, zip64 = true},
      {"d", pair, deflate = true, zip64 = true}, {"é/", ""}, {"__MACOSX/._a.npy", "attributes"}})
    for name, tensor in pairs(loaded) do loaded[name] = tensor:totable() end
    assert.are.same({a = {7, 8}, b = {7, 8}, ["é/c"] = {7, 8}, d = {7, 8}}, loaded)
  end)

  it("names a member that it cannot load, and gives the others by their keys", function()
    local bytes = files.zip{{"a.npy", pair}, {"objects.npy", pickled}, {"notes.txt", "some words"}}
    folder:refuses("a.npz", bytes, "'objects'", "pickled")
    expect.tensor(folder:load("a.npz", bytes, {keys = {"a"}}).a, {7, 8})
    expect.error(function() folder:load("a.npz", bytes, {keys = {"notes.txt"}}) end, "not a .npy file")
  end)

  it("is compressed on request", function()
    ty.save(folder:path("a.npz"), {zeros = ty.zeros(1 << 20)}, {compress = true})
    assert.is_true(#folder:read("a.npz") < 8000)
    expect.filled(ty.load(folder:path("a.npz")).zeros, 0)
  end)

  it("takes the checksum of a member that many threads read", function()
    local bytes = files.zip{{"a.npy", files.npy("|u1", (1 << 20) .. ",", ("ab"):rep(1 << 19))}}
    assert.are.equal(98, folder:load("a.npz", bytes).a[-1])
    expect.error(function() folder:load("a.npz", bytes:sub(1, 700000) .. "c" .. bytes:sub(700002)) end, "checksum")
  end)

  it("names a member that is not an array, however short", function()
    folder:refuses("a.npz", files.zip{{"notes.json", "{}"}}, "'notes.json'", "not a .npy file: it looks like JSON")
  end)

  it("refuses a file cut off at any byte", function()
    local bytes = files.zip{{"a.npy", pair}}
    for length = 1, #bytes - 1 do folder:refuses("a.npz", bytes:sub(1, length), "cut off") end
  end)

  it("refuses a member whose checksum is wrong", function()
    for _, deflate in ipairs{false, true} do
      local bytes = files.zip{{"a.npy", pair, checksum = "1234", deflate = deflate}}
      expect.error(function() folder:load("a.npz", bytes) end, "'a'", "checksum")
    end
  end)

  it("refuses members that lie", function()
    local huge, large = npy("|u1", "1099511627776,", ""), npy("|u1", "5000,", ("x"):rep(5000))
    for _, deflate in ipairs{false, true} do
      local member = {"a.npy", huge, size = #huge + (1 << 40), deflate = deflate, zip64 = true}
      folder:refuses("a.npz", files.zip{member}, "cannot unpack")
    end
    folder:refuses("a.npz", files.zip{{"a.npy", pair}, {"b.npy", huge, deflate = true}}, "'b'", "cut off")
    folder:refuses("a.npz", files.zip{{"a.npy", large}, {"b.npy", large, offset = 0}}, "overlap")
    folder:refuses("a.npz", files.zip{{"a.npy", pair}, {"a.npy", pair}}, "two tensors are named 'a'")
    folder:refuses("a.npz", files.zip{{"a.npy", pair, method = 12}}, "method 12")
  end)
end)
