local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local media = require "spec.support.media"

local chunk, jpeg, png, segment = media.chunk, media.jpeg, media.png, media.segment

local function smooth(channels, height, width)
  local coarse = ty.randint(0, 255, {channels, 3, 3}):to("uint8")
  return ty.nn.interpolate(coarse, {height, width}, {mode = "bilinear"})
end

describe("loading PNG", function()
  local folder = files.folder()
  local function load(...) return folder:load("picture", png(...)) end

  it("gives a plane for each channel", function()
    expect.tensor(load(2, 2, {"\1\2", "\3\4"}), {{{1, 2}, {3, 4}}}, "uint8")
    expect.tensor(load(2, 1, {"\1\2\3\4", kind = 4}), {{{1, 3}}, {{2, 4}}})
    expect.tensor(load(2, 1, {"\1\2\3\4\5\6", kind = 2}), {{{1, 4}}, {{2, 5}}, {{3, 6}}})
    expect.tensor(load(1, 1, {"\1\2\3\4", kind = 6}), {{{1}}, {{2}}, {{3}}, {{4}}})
    expect.tensor(load(1, 1, {"\1\2\0\3\255\255", kind = 2, bits = 16}), {{{258}}, {{3}}, {{65535}}}, "uint16")
    expect.tensor(load(2, 2, {"\1", "\2", "\3\4", interlaced = true}), {{{1, 2}, {3, 4}}})
  end)

  it("spreads shallow greys over all levels", function()
    expect.tensor(load(3, 1, {"\xa0", bits = 1}), {{{255, 0, 255}}}, "uint8")
    expect.tensor(load(3, 1, {"\x6c", bits = 2}), {{{85, 170, 255}}})
    expect.tensor(load(2, 1, {"\x1f", bits = 4}), {{{17, 255}}})
  end)

  it("looks colours up in the palette, and makes alpha of transparency", function()
    local palette = chunk("PLTE", "\1\2\3\4\5\6")
    expect.tensor(load(2, 1, {"\x80", kind = 3, bits = 1, before = palette}), {{{4, 1}}, {{5, 2}}, {{6, 3}}})
    expect.tensor(load(2, 1, {"\1\0", kind = 3, before = palette .. chunk("tRNS", "\9")})[4], {{255, 9}})
    expect.tensor(load(2, 1, {"\7\8", before = chunk("tRNS", "\0\8")}), {{{7, 8}}, {{255, 0}}})
  end)

  it("turns the picture as its EXIF or XMP data says", function()
    for orientation, want in ipairs{
      {{1, 2, 3}, {4, 5, 6}}, {{3, 2, 1}, {6, 5, 4}}, {{6, 5, 4}, {3, 2, 1}}, {{4, 5, 6}, {1, 2, 3}},
      {{1, 4}, {2, 5}, {3, 6}}, {{4, 1}, {5, 2}, {6, 3}}, {{6, 3}, {5, 2}, {4, 1}}, {{3, 6}, {2, 5}, {1, 4}},
    } do
      local xmp = chunk("iTXt", ('XML:com.adobe.xmp\0\0\0\0\0<a tiff:Orientation="%d"/>'):format(orientation))
      expect.tensor(load(3, 2, {"\1\2\3", "\4\5\6", before = chunk("eXIf", media.exif(orientation))}), {want})
      expect.tensor(load(3, 2, {"\1\2\3", "\4\5\6", after = chunk("eXIf", media.exif(orientation, "<"))}), {want})
      expect.tensor(load(3, 2, {"\1\2\3", "\4\5\6", before = xmp}), {want})
    end
  end)

  it("passes over damage that is not in the pixels", function()
    local damaged = chunk("eXIf", "MM\0*\255") .. chunk("gAMA", "") .. chunk("tEXt", "a"):sub(1, -2) .. "?"
    expect.tensor(load(1, 1, {"\7", before = damaged}), {{{7}}})
    expect.tensor(folder:load("a.png", png(1, 1, {"\7"}) .. "more"), {{{7}}})
  end)

  it("refuses a file that is cut off, damaged or lying", function()
    local whole = png(2, 2, {"\1\2", "\3\4"})
    for size = 8, #whole - 13 do folder:refuses("a.png", whole:sub(1, size), "cut off") end
    folder:refuses("a.png", png(2, 3, {"\1\2", "\3\4"}), "damaged")
    folder:refuses("a.png", whole:gsub("\3\4", "\3\5"), "damaged")
    folder:refuses("a.png", png(60000, 60000, {"\1"}), "cannot hold a picture of 60000 by 60000")
    folder:refuses("a.png", png(20000, 20000, {("\0"):rep(50000), bits = 1}), "the limit is 268435456 pixels")
    folder:refuses("a.png", "\1\2\3\4", "not a PNG")
  end)
end)

describe("loading JPEG", function()
  local folder = files.folder()

  local function expect_flat(bytes, levels)
    local picture = folder:load("picture", bytes)
    expect.values(picture:flatten(2):max(2), levels, {dtype = "uint8"})
    expect.values(picture:flatten(2):min(2), levels)
  end

  local function adobe(transform)
    return segment(0xee, "Adobe\0\100\0\0\0\0" .. string.char(transform))
  end

  it("gives grey or RGB", function()
    expect_flat(jpeg{200}, {200})
    expect_flat(jpeg{200, scans = 1}, {200})
    expect_flat(jpeg{76, 85, 255}, {254, 0, 0})
  end)

  it("makes RGB of inks", function()
    expect_flat(jpeg{255, 128, 0, 200, before = adobe(0)}, {200, 100, 0})
    expect_flat(jpeg{55, 128, 128, 255, before = adobe(2)}, {200, 200, 200})
  end)

  it("turns a picture of several tiles", function()
    ty.save(folder:path("a.jpg"), smooth(3, 70, 150))
    local stored, bytes = ty.load(folder:path("a.jpg")), folder:read("a.jpg")
    local turned = folder:load("b.jpg", bytes:sub(1, 2) .. segment(0xe1, "Exif\0\0" .. media.exif(6)) .. bytes:sub(3))
    expect.shape(turned, {3, 150, 70})
    assert.is_true(turned:tobytes() == stored:rot90(-1, {2, 3}):tobytes())
  end)

  it("passes over damage that is not in the pixels", function()
    expect_flat(jpeg{9, before = segment(0xe1, "Exif\0\0MM\0*\0\0\0\8\255") .. "junk"} .. "more", {9})
    expect_flat(jpeg{9, before = segment(0xe0, "JFIF\0\7\1\0\0\1\0\1\0\0")}, {9})
    expect_flat(jpeg{9}:gsub("\0%?\0", "\0\0\0"), {9})
    expect_flat(jpeg{9}:sub(1, -3) .. ("\0"):rep(30) .. "\xff\xd9", {9})
  end)

  it("refuses a file that is cut off, damaged or lying", function()
    local whole = jpeg{1, 2, 3, before = segment(0xe1, "a thumbnail\xff\xd9")}
    for size = 3, #whole - 1, 5 do folder:refuses("a.jpg", whole:sub(1, size), "cut off") end
    folder:refuses("a.jpg", jpeg{9, size = 64}, "premature end")
    folder:refuses("a.jpg", jpeg{9, size = 64, before = segment(0xfe, "") .. "junk"}, "premature end")
    folder:refuses("a.jpg", jpeg{9, size = 60000}, "cannot hold a picture of 60000 by 60000")
    folder:refuses("a.jpg", jpeg{9, scans = 3000}, "more than 100 scans")
    folder:refuses("a.jpg", jpeg{9, bits = 12}, "8 bits")
    folder:refuses("a.jpg", jpeg{9, 9}, "2 components")
  end)
end)

devices.each("saving a picture", function(device, tensor)
  local folder = files.folder()

  local function saved(name, picture, options)
    ty.save(folder:path(name), picture, options)
    return ty.load(folder:path(name), {device = device})
  end

  it("keeps every level in a PNG, from any layout", function()
    for channels = 1, 4 do
      for dtype, top in pairs{uint8 = 255, uint16 = 65535} do
        local picture = ty.randint(0, top, {9, 7, channels}, {device = device}):to(dtype):permute(3, 2, 1)
        expect.tensor(saved("a.png", picture), picture:totable(), dtype)
      end
    end
  end)

  it("takes floats from 0 to 1, and bools", function()
    expect.tensor(saved("a.png", tensor({{0, 0.5, 1.0001}}, "float64")), {{{0, 128, 255}}}, "uint8")
    expect.tensor(saved("a.png", tensor{{true, false}}), {{{255, 0}}})
  end)

  it("loses less in a JPEG of a higher quality", function()
    for _, channels in ipairs{1, 3} do
      local picture = smooth(channels, 33, 47):to(device)
      local function loss(options)
        return (saved("a.jpg", picture, options):to("float32") - picture):abs():mean():item()
      end
      assert.is_true(loss() < 1.5 and loss{quality = 10} > 2 * loss())
    end
  end)

  it("shows how to mend what is no picture, and leaves the old file", function()
    local function refused(name, picture, fact, options)
      local path = folder:write(name, "old")
      expect.error(function() ty.save(path, picture:to(device), options) end, fact)
      assert.are.equal("old", folder:read(name))
    end
    refused("a.png", ty.zeros(8, 9, 3), "picture:permute(3, 1, 2)")
    refused("a.png", ty.zeros(1, 3, 8, 9), "{channels, height, width}")
    refused("a.png", ty.zeros(0, 9), "{0,9}")
    refused("a.png", ty.full({2, 2}, 200.0), 'picture:round():to("uint8")')
    refused("a.png", ty.full({2, 2}, 0 / 0), "from 0 to 1")
    refused("a.png", ty.tensor{{1, 2}}, 'picture:to("uint8")')
    refused("a.jpg", ty.zeros(4, 8, 9), "picture:narrow(1, 1, 3)")
    refused("a.jpg", ty.zeros(8, 9, {dtype = "uint16"}), ".png")
    refused("a.jpg", ty.zeros(8, 9), "quality", {quality = 0})
  end)
end)
