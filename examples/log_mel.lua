-- Computes the features that Whisper listens to: 80 mel bands by 3000 frames, from 30 seconds of sound at 16 kHz.
--
--   lua5.4 examples/log_mel.lua speech.wav features.npy [device]
local ty = require "tycho"

local RATE, SECONDS, FRAME, HOP, BANDS = 16000, 30, 400, 160, 80

-- Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and then logarithmic.
local LOG_STEP = math.log(6.4) / 27

local function hertz_of(mels)
  return mels:lt(15):where(mels * 1000 / 15, 1000 * ((mels - 15) * LOG_STEP):exp())
end

-- Triangles of equal area, {bands, frequencies}. Each rises from the peak of the one before, and falls to the next.
local function mel_filters()
  local highest = 15 + math.log(RATE / 2 / 1000) / LOG_STEP
  local peaks = hertz_of(ty.linspace(0, highest, BANDS + 2, {dtype = "float64"})):unsqueeze(2)
  local low, peak, high = peaks:narrow(1, 1, BANDS), peaks:narrow(1, 2, BANDS), peaks:narrow(1, 3, BANDS)
  local hertz = ty.fft.rfftfreq(FRAME, {d = 1 / RATE, dtype = "float64"})
  local triangles = ((hertz - low) / (peak - low)):minimum((high - hertz) / (high - peak)):relu()
  return (triangles * 2 / (high - low)):to("float32")
end

local function log_mel(samples)
  local device = samples:device()
  local framing = {hop_length = HOP, window = ty.fft.hann(FRAME, {device = device})}
  local spectra = ty.fft.stft(samples:pad{0, RATE * SECONDS - #samples}, FRAME, framing)
  local powers = spectra[{{}, {1, -2}}]:abs() ^ 2
  local levels = mel_filters():to(device):matmul(powers):maximum(1e-10):log10()
  return (levels:maximum(levels:max() - 8) + 4) / 4
end

local source, target, device = arg[1], arg[2], arg[3] or "cpu"
if not target then
  io.stderr:write("usage: log_mel.lua SOURCE TARGET [DEVICE]\n")
  os.exit(2)
end

local sound, about = ty.load(source)
assert(about.sample_rate == RATE, ("expected %d samples a second, got %d"):format(RATE, about.sample_rate))
local features = log_mel(sound:mean(1):to(device))
ty.save(target, features)
print(("%s: %d bands by %d frames"):format(target, features:size(1), features:size(2)))
