-- spec/differential/spectra.py holds these two against SciPy and transformers.
local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local process = require "spec.support.process"

describe("a tone of 1 kHz", function()
  local folder = files.folder()

  local function run(example, result)
    local source, target = folder:path("tone.wav"), folder:path(result)
    local tone = (ty.range(0, 15999, {dtype = "float64"}) * (2 * math.pi / 16)):sin() / 2
    ty.save(source, tone:to("float32"), {sample_rate = 16000})
    local printed = process.run(("arg = {%q, %q}; dofile 'examples/%s.lua'"):format(source, target, example))
    return ty.load(target), printed
  end

  it("is a white line in examples/spectrogram.lua", function()
    local picture, printed = run("spectrogram", "tone.png")
    expect.contains(printed, "126 frames over 1.00 s, up to 8000 Hz")
    -- It is bin 33 of 257, and Hann's window gives each neighbour 6 decibels less.
    expect.tensor(picture[{1, {223, 227}, 60}], {0, 236, 255, 236, 0})
  end)

  it("is in band 27 of examples/log_mel.lua, whose floor is 2 below its peak", function()
    local features = run("log_mel", "tone.npy")
    expect.shape(features, {80, 3000})
    assert.equal(27, features:select(2, 50):argmax():item())
    assert.near(2, features:max():item() - features:select(2, 200):max():item(), 1e-6)
  end)
end)
