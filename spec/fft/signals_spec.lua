-- Frequencies, windows and the short-time transform.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local fft = ty.fft

devices.each("frequencies", function(device)
  it("follow the bins", function()
    expect.near(fft.fftfreq(5, {device = device}), {0, 0.2, 0.4, -0.4, -0.2}, "float32")
    expect.near(fft.fftfreq(4, {d = 0.5, device = device, dtype = "float64"}), {0, 0.5, -1, -0.5}, "float64")
    expect.near(fft.rfftfreq(4, 1 / 8000, {device = device}), {0, 2000, 4000})
    expect.error(function() fft.fftfreq(0) end, "at least 1")
    expect.error(function() fft.rfftfreq(4, {dtype = "int32"}) end, "a float dtype")
  end)

  it("are put in order by fftshift, and back by ifftshift", function()
    local x = ty.tensor({{0, 1, 2, -2, -1}, {5, 6, 7, 3, 4}}, {device = device})
    expect.tensor(fft.fftshift(x, {dim = -1}), {{-2, -1, 0, 1, 2}, {3, 4, 5, 6, 7}})
    expect.tensor(fft.fftshift(x), {{3, 4, 5, 6, 7}, {-2, -1, 0, 1, 2}})
    expect.tensor(fft.ifftshift(fft.fftshift(x)), x:totable())
    local endless = setmetatable({2}, {__index = function() return 1 end})
    expect.tensor(fft.fftshift(x, endless), fft.fftshift(x, 2):totable())
  end)
end)

devices.each("a window", function(device)
  local SYMMETRIC = {
    hann = {0, 0.5, 1, 0.5, 0}, hamming = {0.08, 0.54, 1, 0.54, 0.08}, blackman = {0, 0.34, 1, 0.34, 0},
    bartlett = {0, 0.5, 1, 0.5, 0}, kaiser = {5.277344132e-5, 0.2156727448, 1, 0.2156727448, 5.277344132e-5},
  }

  for name, values in pairs(SYMMETRIC) do
    it("has the values of " .. name, function()
      local symmetric = fft[name](5, {periodic = false, dtype = "float64", device = device})
      expect.values(symmetric, values, {atol = 1e-9, dtype = "float64", device = device})
      expect.values(fft[name .. "_window"](4, {device = device}), {table.unpack(values, 1, 4)}, {atol = 1e-7})
      expect.tensor(fft[name](1, {device = device}), {1}, "float32")
      expect.shape(fft[name](0, {device = device}), {0})
    end)
  end

  it("of Kaiser's has a limit to beta", function()
    expect.near(fft.kaiser(2, {beta = 700, device = device}), {0, 1})
    expect.error(function() fft.kaiser(8, {beta = math.huge}) end, "at most 700")
  end)
end)

devices.each("the short-time transform", function(device)
  local FLOAT64 = {dtype = "float64", device = device}
  local function close(got, want) ty.assert_close(got, want, {rtol = 0, atol = 1e-11}) end

  it("has the spectrum of each windowed frame", function()
    local x, window = ty.randn(2, 20, FLOAT64), fft.hamming(6, FLOAT64)
    local spectra = fft.stft(x, 8, {hop_length = 3, win_length = 6, window = window})
    expect.shape(spectra, {2, 5, 7})
    local padded = x:pad({4, 4}, {mode = "reflect"})
    for frame = 1, 7 do
      local spectrum = fft.rfft(padded:narrow(2, 3 * frame - 2, 8) * window:pad{1, 1})
      close(spectra:select(3, frame):view_as_real(), spectrum:view_as_real())
    end
    expect.shape(fft.stft(x:view(2, 1, 20), 8, {center = false, onesided = false}), {2, 1, 8, 7})
  end)

  it("is undone by istft", function()
    for _, case in ipairs{{16, 4, 100}, {15, 7, 64}, {32, 1, 20}, {8, 4, 9}} do
      local n_fft, hop, length = table.unpack(case)
      local x = ty.randn(2, 3, length, FLOAT64)
      local options = {hop_length = hop, window = fft.hann(n_fft, FLOAT64), normalized = hop == 7, onesided = hop > 1}
      local spectra = fft.stft(x, n_fft, options)
      options.length = length
      close(fft.istft(spectra, n_fft, options), x)
    end
    local z = ty.complex(ty.randn(24, FLOAT64), ty.randn(24, FLOAT64))
    close(fft.istft(fft.stft(z, 8), 8, {return_complex = true}):view_as_real(), z:view_as_real())
  end)

  it("has no inverse where the windows leave a gap, compiled or not", function()
    local spectra = fft.stft(ty.randn(32, FLOAT64), 8)
    local function invert(window) return fft.istft(spectra, 8, {window = window, hop_length = 8}) end
    local compiled, hamming, hann = ty.compile(invert), fft.hamming(8, FLOAT64), fft.hann(8, FLOAT64)
    for _ = 1, 3 do close(compiled(hamming), invert(hamming)) end
    expect.error(function() invert(hann) end, "overlapping windows")
    expect.error(function() compiled(hann) end, "overlapping windows")
  end)

  it("checks its arguments", function()
    local x = ty.randn(10, FLOAT64)
    expect.error(function() fft.stft(x, 32) end, "a last dimension of at least 17")
    expect.error(function() fft.stft(x, 8, {window = x}) end, "a window of 8 elements")
    expect.error(function() fft.stft(x, 8, {hop_length = 0}) end, "'hop_length'")
    expect.error(function() fft.stft(fft.fft(x), 8, {onesided = true}) end, "no one-sided spectrum")
    expect.error(function() fft.istft(fft.stft(x, 8), 4) end, "3 frequencies")
    expect.error(function() fft.istft(x, 8) end, "complex numbers")
  end)
end)
