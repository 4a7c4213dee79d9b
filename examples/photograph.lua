-- Blurs a photograph, and resizes it to a given width.
--
--   lua5.4 examples/photograph.lua photograph.jpg small.png [width] [sigma]
local ty = require "tycho"

local source, target = arg[1], arg[2]
local width, sigma = math.tointeger(tonumber(arg[3] or 320)), tonumber(arg[4] or 2)
if not (target and width and sigma and sigma > 0) then
  io.stderr:write("usage: photograph.lua SOURCE TARGET [WIDTH] [SIGMA]\n")
  os.exit(2)
end

local picture = ty.load(source)                                    -- {channels, height, width}
local white = picture:dtype() == "uint16" and 65535 or 255
local planes = (picture:to("float32") / white):unsqueeze(2)        -- each channel as a picture of its own

-- A Gaussian is the product of one along the columns and one along the rows.
local radius = math.floor(4 * sigma + 0.5)
local bell = (-0.5 * (ty.range(-radius, radius):to("float32") / sigma) ^ 2):exp()
bell = bell / bell:sum()
local padded = planes:pad({radius, radius, radius, radius}, {mode = "replicate"})
local blurred = ty.nn.conv2d(ty.nn.conv2d(padded, bell:view(1, 1, -1, 1)), bell:view(1, 1, 1, -1)):squeeze(2)

local height = math.max(math.floor(picture:size(2) * width / picture:size(3) + 0.5), 1)
local small = ty.nn.interpolate(blurred, {height, width}, {mode = "bicubic", antialias = true})
ty.save(target, small:clamp(0, 1))
print(("%s: %d x %d, from %d x %d"):format(target, width, height, picture:size(3), picture:size(2)))
