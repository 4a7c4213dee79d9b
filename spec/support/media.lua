-- Pictures and sounds, put together byte by byte.
local media = {}

-- ---- PNG ----

local CRCS = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do crc = crc >> 1 ~ (crc & 1) * 0xedb88320 end
  CRCS[byte] = crc
end

function media.chunk(name, body)
  local crc, named = 0xffffffff, name .. body
  for i = 1, #named do crc = CRCS[(crc ~ named:byte(i)) & 255] ~ crc >> 8 end
  return string.pack(">I4", #body) .. named .. string.pack(">I4", crc ~ 0xffffffff)
end

-- One block that is not compressed.
local function zlib(bytes)
  local low, high = 1, 0
  for i = 1, #bytes do
    low = (low + bytes:byte(i)) % 65521
    high = (high + low) % 65521
  end
  return "\x78\1\1" .. string.pack("<I2I2", #bytes, #bytes ~ 0xffff) .. bytes .. string.pack(">I2I2", high, low)
end

-- The list has the packed rows. Its fields are `bits`, `kind`, `interlaced`, and chunks `before` and `after` them.
function media.png(width, height, rows)
  local header = string.pack(">I4I4BBxxB", width, height, rows.bits or 8, rows.kind or 0, rows.interlaced and 1 or 0)
  return "\x89PNG\r\n\x1a\n" .. media.chunk("IHDR", header) .. (rows.before or "")
    .. media.chunk("IDAT", zlib("\0" .. table.concat(rows, "\0"))) .. (rows.after or "") .. media.chunk("IEND", "")
end

function media.exif(orientation, order)
  return (order == "<" and "II" or "MM") .. string.pack((order or ">") .. "I2I4I2I2I2I4I2xxI4", 42, 8, 1, 0x112, 3, 1,
    orientation, 0)
end

-- ---- JPEG ----

function media.segment(marker, body)
  return string.pack(">BBI2", 0xff, marker, #body + 2) .. body
end

-- One flat block of each component. A progressive file has only the scan of their means, as often as `scans` says.
-- The other fields are `size`, `bits` and `before`.
function media.jpeg(levels)
  local frame, scan, digits = "", "", ""
  for i, level in ipairs(levels) do
    local mean, length = level - 128, 0
    while math.abs(mean) >> length > 0 do length = length + 1 end
    local coded = length << length | (mean < 0 and mean + (1 << length) - 1 or mean)
    for bit = length + 3, 0, -1 do digits = digits .. (coded >> bit & 1) end
    digits = digits .. (levels.scans and "" or "0")
    frame, scan = frame .. string.char(i, 0x11, 0), scan .. string.char(i, 0)
  end
  local data = (digits .. ("1"):rep(-#digits % 8)):gsub("........", function(byte)
    return byte == "11111111" and "\xff\0" or string.char(tonumber(byte, 2))
  end)
  local segment, size = media.segment, levels.size or 8
  return "\xff\xd8" .. (levels.before or "") .. segment(0xdb, "\0" .. ("\8"):rep(64))
    .. segment(levels.scans and 0xc2 or 0xc0, string.pack(">BI2I2B", levels.bits or 8, size, size, #levels) .. frame)
    .. segment(0xc4, "\0\0\0\0\9" .. ("\0"):rep(12) .. "\0\1\2\3\4\5\6\7\8" .. "\x10\1" .. ("\0"):rep(16))
    .. (segment(0xda, string.char(#levels) .. scan .. (levels.scans and "\0\0\0" or "\0\63\0")) .. data)
      :rep(levels.scans or 1) .. "\xff\xd9"
end

-- ---- Sound ----

-- The fields are `bits`, `channels`, `tag`, `length` to claim, `extensible`, `rf64`, and chunks `after` the samples.
function media.wav(samples, form)
  local bits, channels, length = form.bits or 16, form.channels or 1, form.length or #samples
  local format = string.pack("<I2I2I4I4I2I2", form.extensible and 0xfffe or form.tag or 1, channels, 8000,
    1000 * bits * channels, bits * channels // 8, bits)
  if form.extensible then
    format = format .. string.pack("<I2I2I4I4", 22, bits, 0, form.tag or 1) .. "\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71"
  end
  local chunks = "fmt " .. string.pack("<s4", format)
    .. "data" .. string.pack("<I4", form.rf64 and 0xffffffff or length)
  local rest = samples .. (form.after or "")
  local total = 4 + #chunks + length + #rest - #samples
  if not form.rf64 then return "RIFF" .. string.pack("<I4", math.min(total, 0xffffffff)) .. "WAVE" .. chunks .. rest end
  return "RF64\xff\xff\xff\xffWAVEds64" .. string.pack("<I4I8I8I8I4", 28, total + 36, length, 0, 0) .. chunks .. rest
end

-- A frame of 1,152 silent mono samples at 32 kHz. At the lowest rate of bits it has 144 bytes.
function media.mp3_frame(is_large, text)
  local start = (is_large and "\xff\xfb\x58\xc0" or "\xff\xfb\x18\xc0") .. ("\0"):rep(17) .. (text or "")
  return start .. ("\0"):rep((is_large and 288 or 144) - #start)
end

function media.xing(frames)
  return media.mp3_frame(false, "Xing" .. string.pack(">I4I4", 1, frames))
end

media.ID3 = "ID3\3\0\0\0\0\1\0" .. ("\0"):rep(128)

return media
