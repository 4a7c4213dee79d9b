local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local gzip = require "spec.support.files".gzip
local process = require "spec.support.process"
local reference = require "spec.support.reference"

local TYPES = {
  {code = 0x08, dtype = "uint8", format = "B", values = {0, 1, 2, 127, 128, 255}},
  {code = 0x09, dtype = "int8", format = "b", values = {0, 1, -1, 127, -128, 5}},
  {code = 0x0b, dtype = "int16", format = "i2", values = {0, 1, -2, 258, 32767, -32768}},
  {code = 0x0c, dtype = "int32", format = "i4", values = {0, 1, -2, 16909060, 2147483647, -2147483648}},
  {code = 0x0d, dtype = "float32", format = "f", values = {0, 1, -2.5, 0.125, 2 ^ 100, math.huge}},
  {code = 0x0e, dtype = "float64", format = "d", values = {0, 1, -2.5, 0.1, 1e300, -math.huge}},
}

local function header(code, shape)
  return string.pack(">I2BB" .. ("I4"):rep(#shape), 0, code, #shape, table.unpack(shape))
end

describe("loading IDX", function()
  local paths = {}

  -- Named as the MNIST files are, which have no extension.
  local function file_of(bytes, suffix)
    local temporary = process.write_file(bytes)
    local path = temporary .. "-idx2-ubyte" .. (suffix or "")
    assert(os.rename(temporary, path))
    paths[#paths + 1] = path
    return path
  end

  local function expect_refused(bytes, suffix)
    local path = file_of(bytes, suffix)
    expect.error(function() ty.load(path) end, "load", path)
  end

  teardown(function()
    for _, path in ipairs(paths) do os.remove(path) end
  end)

  for _, case in ipairs(TYPES) do
    it("reads big-endian " .. case.dtype .. ", plain or gzipped", function()
      local bytes = header(case.code, {2, 3}) .. string.pack(">" .. case.format:rep(6), table.unpack(case.values))
      local options = {shape = {2, 3}, dtype = case.dtype, device = "cpu"}
      expect.values(ty.load(file_of(bytes)), case.values, options)
      expect.values(ty.load(file_of(gzip(bytes), ".gz")), case.values, options)
    end)
  end

  it("reads a file of many compressed blocks", function()
    local pixels = string.char(table.unpack(reference.integers(4099, 0, 255))):rep(784)
    local images = ty.load(file_of(gzip(header(0x08, {4099, 28, 28}) .. pixels), ".gz"))
    expect.shape(images, {4099, 28, 28})
    assert.is_true(images:tobytes() == pixels)
  end)

  it("reads a file of no elements", function()
    expect.shape(ty.load(file_of(header(0x08, {0, 28}))), {0, 28})
  end)

  it("refuses a file cut off at any byte", function()
    local bytes = header(0x0b, {2, 2}) .. ("\1"):rep(8)
    for length = 0, #bytes - 1 do expect_refused(bytes:sub(1, length)) end
    local compressed = gzip(bytes)
    for length = 0, #compressed - 1 do expect_refused(compressed:sub(1, length), ".gz") end
  end)

  it("refuses a gzipped file whose checksum is wrong", function()
    local compressed = gzip(header(0x08, {4}) .. "abcd")
    expect_refused(compressed:sub(1, -9) .. "\0\0\0\0" .. compressed:sub(-4), ".gz")
  end)

  it("refuses headers that are not IDX or promise too much", function()
    expect_refused("this is not a tensor")
    expect_refused(header(0x0a, {1}) .. "x")
    expect_refused(header(0x08, reference.integers(17, 1, 1)) .. "x")
    expect_refused(header(0x0e, {0xffffffff, 0xffffffff, 0xffffffff}) .. "x")
    expect_refused(header(0x08, {1 << 30, 1 << 20}) .. "x")
  end)

  it("names a file that is missing", function()
    local path = file_of("")
    os.remove(path)
    expect.error(function() ty.load(path) end, "load", path)
  end)

  devices.each("with a device", function(device)
    it("puts the tensor there", function()
      expect.values(ty.load(file_of(header(0x08, {3}) .. "\0\1\9"), {device = device}), {0, 1, 9}, {device = device})
    end)
  end)
end)
