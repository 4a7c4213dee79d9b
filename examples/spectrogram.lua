-- Draws the spectrogram of a recording: time runs to the right and frequency upwards, over a range of 80 decibels.
--
--   lua5.4 examples/spectrogram.lua speech.wav speech.png
local ty = require "tycho"

local FRAME, HOP, DECIBELS = 512, 128, 80

local source, target = arg[1], arg[2]
if not target then
  io.stderr:write("usage: spectrogram.lua SOURCE TARGET\n")
  os.exit(2)
end

local sound, about = ty.load(source)                                -- {channels, samples}
local framing = {hop_length = HOP, window = ty.fft.hann(FRAME), pad_mode = "constant"}
local magnitudes = ty.fft.stft(sound:mean(1), FRAME, framing):abs() -- {frequencies, frames}
local levels = 20 * (magnitudes / magnitudes:max():maximum(1e-20)):log10()
ty.save(target, (1 + levels / DECIBELS):clamp(0, 1):flip(1))
print(("%s: %d frames over %.2f s, up to %g Hz"):format(target, magnitudes:size(2), sound:size(2) / about.sample_rate,
  about.sample_rate / 2))
