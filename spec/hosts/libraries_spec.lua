-- The libraries for pictures, sound and CSV are no part of the base install.
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local media = require "spec.support.media"
local process = require "spec.support.process"

local NEEDS = {
  {"libspng.so.0", "libspng0", media.png(1, 1, {"\0"})},
  {"libturbojpeg.so.0", "libturbojpeg0", media.jpeg{0}},
  {"libexif.so.12", "libexif12", media.png(1, 1, {"\0", before = media.chunk("eXIf", media.exif(1))})},
  {"libsndfile.so.1", "libsndfile1", media.wav("\0\0", {})},
  {"libmpg123.so.0", "libmpg123-0", media.mp3_frame():rep(2)},
  {"libcsv.so.3", "libcsv3", 'a,b\n"x",2\n'},
}

describe("without the libraries for files", function()
  local folder = files.folder()

  -- The loader gives up on a library if the first file of that name is empty.
  local function run_hidden(source)
    local variables = ("LD_LIBRARY_PATH='%s':\"$LD_LIBRARY_PATH\""):format(folder.root)
    return process.run("local ty = require 'tycho'; " .. source, variables)
  end

  it("Tycho computes, saves and loads", function()
    for _, need in ipairs(NEEDS) do folder:write(need[1], "") end
    local path = folder:path("a.npy")
    local source = ("ty.save(%q, ty.ones(2, 3)); print(ty.load(%q):sum():item())"):format(path, path)
    assert.are.equal("6.0\n", run_hidden(source))
  end)

  for _, need in ipairs(NEEDS) do
    it("a file that needs " .. need[1] .. " names its package", function()
      folder:write(need[1], "")
      local printed = run_hidden(("print(pcall(ty.load, %q))"):format(folder:write("data", need[3])))
      expect.contains(printed, "false", "Debian's package " .. need[2])
    end)
  end

  it("the build finds all its headers", function()
    local pattern = "#include <(spng|turbojpeg|jpeglib|libexif/.*|sndfile|mpg123|csv)\\.h>"
    assert.are.equal("", files.shell("grep -rlE '%s' src; test $? = 1", pattern))
  end)
end)
