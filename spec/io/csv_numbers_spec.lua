local ty = require "tycho"
local csv = require "spec.support.csv"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local process = require "spec.support.process"

local function random_double()
  local value = string.unpack("d", string.pack("i8", math.random(0)))
  return value - value == 0 and value or random_double()
end

describe("the numbers of a CSV file", function()
  local folder = files.folder()

  local function saved(values, dtype)
    ty.save(folder:path("a.csv"), ty.tensor(values, {dtype = dtype}))
    return folder:read("a.csv")
  end

  it("are rounded as Lua rounds them", function()
    local half = "1.00000000000000011102230246251565404236316680908203125"
    local texts = {
      half, half .. ("0"):rep(100) .. "1", "2.4703282292062327e-324", "2.4703282292062328e-324", "1e23", "8.5e22",
      "1.7976931348623158e308", "1e309", "-1e-400", "-0.0", ".5", "5.", "9007199254740993.0", "0e99999999999999999999",
      "18446744073709551617.0", "0." .. ("0"):rep(150) .. "1E+150",
    }
    for _ = 1, 1000 do
      texts[#texts + 1] = ("%%.%de"):format(math.random(0, 24)):format(random_double())
      texts[#texts + 1] = ("%%.%df"):format(math.random(22)):format(math.random() * 10 ^ math.random(-5, 9))
    end
    local want = {}
    for i, text in ipairs(texts) do want[i] = {tonumber(text)} end
    assert.are.same(csv.exact(want), csv.plain(folder:load("a.csv", table.concat(texts, "\n"))))
    local zeros = half .. ("0"):rep(2000)
    expect.values(folder:load("a.csv", zeros .. "," .. zeros .. "1,-Inf"), {1, 1 + 2 ^ -52, -math.huge})
  end)

  it("are saved with the fewest digits", function()
    assert.are.equal(
      "0.1\n1.0\n-0.0\n1200.0\n0.0001\n1e-05\n1e+16\n1e+23\n0.30000000000000004\n5e-324\n5.684341886080802e-14\n"
        .. "1.7976931348623157e+308\nNaN\n-inf\n",
      saved({0.1, 1, -0.0, 1200, 1e-4, 1e-5, 1e16, 1e23, 0.1 + 0.2, 5e-324, 2 ^ -44, 1.7976931348623157e308, 0 / 0,
        -math.huge}, "float64"))
    assert.are.equal("1.0797742358111459e+102\n", saved({1.0797742358111459e+102}, "float64"))
    assert.are.equal("0.1\n16777216.0\n0.33333334\n1e-45\n", saved({0.1, 2 ^ 24, 1 / 3, 1e-45}, "float32"))
    assert.are.equal("18446744073709551615\n", saved({-1}, "uint64"))
    assert.are.equal("1\n0\n", saved({true, false}, "bool"))
  end)

  it("come back as they were saved", function()
    local values = {}
    for i = 1, 2000 do values[i] = random_double() end
    for _, dtype in ipairs{"float64", "float32", "bfloat16", "float16"} do
      local want = dtype == "float64" and ty.tensor(values, {dtype = dtype}):reshape(-1, 4)
        or ty.randn(500, 4):to(dtype)
      ty.save(folder:path("a.csv"), want)
      assert.are.same(want:totable(), ty.load(folder:path("a.csv"), {dtype = dtype}):totable())
    end
  end)

  it("do not depend on the locale", function()
    folder:write("letters", "CHARMAP\n<U002C> \\x2c\n<U002E> \\x2e\nEND CHARMAP\n")
    folder:write("rules", 'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep "<U002E>"\ngrouping 3\nEND LC_NUMERIC\n')
    folder:shell("localedef --force --quiet --charmap ./letters --inputfile ./rules ./commas || true")
    local text = "1.5,0.30000000000000004,1.2345e-300\n"
    local printed = process.run(([[
      local ty, path = require "tycho", %q
      assert(os.setlocale("commas", "numeric"))
      io.write(("%%.1f"):format(1 / 2))
      ty.save(path, ty.load(path))]]):format(folder:write("a.csv", text)), "LOCPATH=" .. folder.root)
    assert.are.same({"0,5", text}, {printed, folder:read("a.csv")})
  end)
end)
