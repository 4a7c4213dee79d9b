-- The JSON of models' settings and vocabularies, as Lua values.
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local internal = require("tycho.core").internal

local parse = internal.parse_json

describe("JSON", function()
  local folder = files.folder()

  it("gives tables, with a null as nil in an object and false in a list", function()
    assert.are.same({a = {1, false, "\u{1F600}", true, {}}, c = 2},
      parse('{"a": [1, null, "\\ud83d\\ude00", true, {}], "b": null, "c": 1, "c": 2}'))
    assert.is_nil(parse("null"))
  end)

  it("keeps integers exact, and makes floats of those past 64 bits", function()
    local numbers = parse("[9223372036854775807, -9223372036854775808, 9223372036854775808, -9223372036854775809, " ..
      "1000000000000000019884624838656, 1.0, 0.10000000000000000000001, 1e-000000000000000000001]")
    assert.are.same({math.maxinteger, math.mininteger, 2.0 ^ 63, -2.0 ^ 63, 1e30, 1, 0.1, 0.1}, numbers)
    for i, number in ipairs(numbers) do assert.are.equal(i <= 2 and "integer" or "float", math.type(number)) end
  end)

  it("reads NaN and the infinities as Python writes them, but not inside strings", function()
    local values = parse('[NaN, Infinity, -Infinity, "NaN \\" Infinity 99999999999999999999", "\\u0001nan"]')
    assert.is_true(values[1] ~= values[1])
    assert.are.same({math.huge, -math.huge, 'NaN " Infinity 99999999999999999999', "\1nan"}, {table.unpack(values, 2)})
  end)

  it("keeps zero bytes, in keys too", function()
    assert.are.same({["\0"] = "a\0b", ["\1"] = "\0010", ["\0010"] = "\\u0000"},
      parse([[{"\u0000": "a\u0000b", "\u0001": "\u00010", "\u00010": "\\u0000"}]]))
  end)

  it("reads a file with a byte order mark, and names what is wrong with others", function()
    assert.are.same({1}, internal.read_json(folder:write("a.json", "\u{FEFF}[1]\r\n")))
    for bytes, cause in pairs{
      ["[NaN,\n1,]"] = "in line 2", ['["a\\'] = "not valid JSON", ['["\xff"]'] = "not valid JSON", [""] = "empty",
      ["\xff\xfe[\0]\0"] = "UTF-16", ["version https://git-lfs"] = "Git LFS pointer", [("["):rep(1e5)] = "depth",
    } do
      expect.error(function() internal.read_json(folder:write("a.json", bytes)) end, folder:path("a.json"), cause)
    end
  end)
end)
