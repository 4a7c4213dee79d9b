local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local media = require "spec.support.media"
local process = require "spec.support.process"

local wav, frame = media.wav, media.mp3_frame

local SAMPLES, VALUES = string.pack("<i2i2i2i2", 16384, -32768, 1, 0), {0.5, -1, 2 ^ -15, 0}

-- Two tones, in the levels of 16 bits.
local function tones(samples)
  local waves = (ty.range(1, samples):to("float32") * ty.tensor{{0.05}, {0.11}}):sin()
  return (waves * 16384):to("int16"):to("float32") / 32768
end

describe("loading WAV", function()
  local folder = files.folder()

  it("gives a row for each channel, and the sample rate", function()
    local sound, about = folder:load("sound", wav(SAMPLES, {channels = 2}))
    expect.tensor(sound, {{0.5, 2 ^ -15}, {-1, 0}}, "float32")
    assert.are.same({sample_rate = 8000}, about)
  end)

  it("reads every width of sample, under every kind of header", function()
    for _, case in ipairs{
      {8, "B", 192, 0}, {16, "i2", 1 << 14, -1 << 15}, {24, "i3", 1 << 22, -1 << 23}, {32, "i4", 1 << 30, -1 << 31},
      {32, "f", 0.5, -1, tag = 3}, {64, "d", 0.5, -1, tag = 3},
    } do
      for _, header in ipairs{"plain", "extensible", "rf64"} do
        local samples = string.pack("<" .. case[2]:rep(2), case[3], case[4])
        local bytes = wav(samples, {bits = case[1], tag = case.tag, [header] = true})
        expect.tensor(folder:load("a.wav", bytes), {{0.5, -1}})
      end
    end
  end)

  it("keeps all digits in float64", function()
    expect.tensor(folder:load("a.wav", wav(string.pack("<d", 0.1), {bits = 64, tag = 3}), {dtype = "float64"}), {{0.1}})
  end)

  it("reads a streamed file to its end, but takes no chunk for samples", function()
    for _, length in ipairs{0, 0x7ffff000, 0x7fffffff, 0xffffffff} do
      expect.tensor(folder:load("a.wav", wav(SAMPLES, {length = length})), {VALUES})
    end
    expect.tensor(folder:load("a.wav", wav(SAMPLES, {length = 0, rf64 = true})), {VALUES})
    expect.tensor(folder:load("a.wav", wav(SAMPLES, {after = "junk\4\0\0\0abcd"})), {VALUES})
    expect.shape(folder:load("a.wav", wav("", {after = "junk\4\0\0\0abcd"})), {1, 0})
  end)

  it("refuses a file that is cut off or lying", function()
    local whole = wav(SAMPLES, {})
    for size = 4, #whole - 1 do folder:refuses("a.wav", whole:sub(1, size), "cut off") end
    folder:refuses("a.wav", wav(SAMPLES, {length = 2000000000}), "8 of the 2000000000 bytes")
    folder:refuses("a.wav", wav(SAMPLES, {length = 1 << 50, rf64 = true}), "cut off")
    folder:refuses("a.wav", wav(SAMPLES, {length = -8, rf64 = true}), "cut off")
    folder:refuses("a.wav", wav(SAMPLES, {channels = 0}), "damaged")
    folder:refuses("a.wav", ("\1"):rep(20), "not WAV, FLAC, Ogg or MP3")
  end)
end)

describe("loading compressed sound", function()
  local folder = files.folder()

  local function bytes_of(name, sound)
    ty.save(folder:path(name), sound, {sample_rate = 16000})
    return folder:read(name)
  end

  it("reads a FLAC that has tags, or no length", function()
    local sound = tones(40000)
    local flac = bytes_of("a.flac", sound)
    local tagged = media.ID3 .. flac .. "TAG" .. ("\0"):rep(125)
    for _, bytes in ipairs{tagged, flac:sub(1, 22) .. "\0\0\0\0" .. flac:sub(27)} do
      assert.is_true(folder:load("sound", bytes):tobytes() == sound:tobytes())
    end
  end)

  it("refuses a FLAC or an Ogg that is cut off or lying", function()
    local flac, ogg = bytes_of("a.flac", tones(20000)), bytes_of("a.ogg", tones(20000))
    folder:refuses("a.flac", flac:sub(1, -10), "cut off", "of its 20000 samples")
    folder:refuses("a.flac", flac:sub(1, 22) .. "\0\0\0\0" .. flac:sub(27, -10), "cut off")
    folder:refuses("a.flac", flac:sub(1, 22) .. "\0\1\0\0" .. flac:sub(27), "20000 of its 65536 samples")
    folder:refuses("a.flac", flac:sub(1, 22) .. "\255\0\0\0" .. flac:sub(27), "the limit is 4096 for each byte")
    folder:refuses("a.ogg", ogg:sub(1, -10), "cut off")
    folder:refuses("a.ogg", ogg:match("^(.*)OggS"), "cut off")
    folder:refuses("a.ogg", ogg .. ogg, "several recordings")
  end)

  it("reads all frames of an MP3, whatever their sizes and tags", function()
    local frames = frame(true) .. frame():rep(9)
    for _, bytes in ipairs{frames, media.ID3 .. frames .. "TAG" .. ("\0"):rep(125), wav(frames, {tag = 0x55})} do
      local sound, about = folder:load("sound", bytes)
      expect.shape(sound, {1, 11520})
      assert.are.equal(32000, about.sample_rate)
    end
  end)

  it("holds an MP3 to the length in its Xing header", function()
    local DECODERS_DELAY = 529
    expect.shape(folder:load("a.mp3", media.xing(10) .. frame():rep(10)), {1, 11520 - DECODERS_DELAY})
    folder:refuses("a.mp3", media.xing(10) .. frame():rep(7), "cut off")
    folder:refuses("a.mp3", media.xing(1 << 30) .. frame():rep(7), "claims")
    folder:refuses("a.mp3", media.ID3 .. ("\1"):rep(500), "no frames")
  end)

  it("prints nothing about junk between frames", function()
    local path = folder:write("a.mp3", frame():rep(3) .. ("junk"):rep(500) .. frame():rep(3))
    assert.are.equal("6912\n", process.run(("print(require('tycho').load(%q):size(2))"):format(path)))
  end)
end)

devices.each("saving sound", function(device, tensor)
  local folder = files.folder()

  local function saved(name, sound, bits)
    ty.save(folder:path(name), sound, {sample_rate = 22050, bits = bits})
    local loaded, about = ty.load(folder:path(name), {dtype = sound:dtype() == "float64" and "float64" or nil})
    assert.are.equal(22050, about.sample_rate)
    return loaded
  end

  it("loses nothing in a WAV, however loud", function()
    expect.tensor(saved("a.wav", tensor({2 ^ -30, -7.5}, "float32")), {{2 ^ -30, -7.5}}, "float32")
    expect.tensor(saved("a.wav", tensor({{0.1}, {0.2}}, "float64")), {{0.1}, {0.2}})
    expect.tensor(saved("a.wav", tensor({16384, -32768, 1, 0}, "int16")), {VALUES})
    assert.are.equal(SAMPLES, folder:read("a.wav"):sub(45))
    expect.shape(saved("a.wav", ty.zeros(2, 0, {device = device})), {2, 0})
  end)

  it("gives back what came from 16 bits", function()
    local sound = tones(70000):to(device)
    for _, case in ipairs{{"a.wav"}, {"a.wav", 16}, {"a.wav", 24}, {"a.wav", 32}, {"a.flac"}, {"a.flac", 16}} do
      assert.is_true(saved(case[1], sound, case[2]):tobytes() == sound:tobytes())
    end
    assert.is_true((saved("a.ogg", sound) - sound:cpu()):abs():mean():item() < 0.02)
    expect.tensor(saved("a.wav", tensor{1.0, -1.0}, 16), {{32767 / 32768, -1}})
  end)

  it("refuses to clip or to guess, and leaves the old file", function()
    local function refused(name, sound, options, fact)
      local path = folder:write(name, "old")
      expect.error(function() ty.save(path, sound:to(device), options) end, fact)
      assert.are.equal("old", folder:read(name))
    end
    local rate = {sample_rate = 8000}
    refused("a.wav", ty.zeros(4), nil, "'sample_rate'")
    refused("a.wav", ty.tensor{0, 1.5}, {sample_rate = 8000, bits = 16}, "one is 1.5")
    refused("a.flac", ty.tensor{0 / 0}, rate, "from -1 to 1")
    refused("a.wav", ty.zeros(100, 2), rate, "sound:t()")
    refused("a.wav", ty.tensor{1, 2}, rate, "int64")
    refused("a.wav", ty.zeros(4), {sample_rate = 8000, bits = 20}, "multiple of 8")
    refused("a.flac", ty.zeros(0), rate, "at least one sample")
    refused("a.mp3", ty.zeros(4), rate, ".wav")
  end)
end)
