local ty = require "tycho"
local csv = require "spec.support.csv"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

describe("saving CSV", function()
  local folder = files.folder()

  local function saved(name, ...)
    ty.save(folder:path(name), ...)
    return folder:read(name)
  end

  local function comes_back(columns, info)
    for _, name in ipairs{"a.csv", "a.tsv"} do
      local text = saved(name, columns, info)
      assert.are.same(csv.plain(columns, info), csv.plain(ty.load(folder:path(name))), text)
    end
  end

  devices.each("from a device", function(device)
    it("writes a matrix, a vector or columns, of any layout", function()
      local matrix = ty.tensor({{1, 2}, {3, 4}}, {device = device})
      assert.are.equal("1,3\n2,4\n", saved("a.csv", matrix:t()))
      assert.are.equal("2\n4\n", saved("a.csv", matrix:t()[2]))
      assert.are.equal('"x"\t"y"\n1\t2\n3\t4\n', saved("a.tsv", matrix, {columns = {"x", "y"}}))
      local columns = {b = matrix[1] / 2, a = ty.tensor{'say "hi"', "x,\ny"}}
      assert.are.equal('"a","b"\n"say ""hi""",0.5\n"x,\ny",1.0\n', saved("a.csv", columns))
      assert.are.equal('"b","a"\n0.5,"say ""hi"""\n1.0,"x,\ny"\n', saved("a.csv", columns, {columns = {"b", "a"}}))
    end)
  end)

  it("keeps a spreadsheet from taking a string for a formula or a number", function()
    for _, text in ipairs{
      "=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1", "007", "1e5", "1,5", "'=1", "inf", "5%", "$1,200.50",
      "3,5 €", "(5)", "1/2", "10-12",
    } do
      assert.are.equal(('"\'%s"\n"\'%s"\n'):format(text, text), saved("a.csv", {[text] = ty.tensor{text}}))
      comes_back({[text] = ty.tensor{text}}, {columns = {text}})
    end
    assert.are.equal('"a"\n"\'tis"\n"a=1"\n', saved("a.csv", {a = ty.tensor{"'tis", "a=1"}}))
    assert.are.same({{"a", "'90", "'"}}, csv.plain(folder:load("a.csv", "a\n'90\n\"'\"\n")))
  end)

  it("gives back any table", function()
    local WORDS = {"", " ", "NA", "nan", "'", '"', "a", "1", "2020", "2021", "1.234", "a;b", "a\tb", "x\ny", "# c",
      "é", "2024-01-01", "sep=;", "1st", "=", "\u{feff}", "a.b"}
    local makers = {
      string = function() return WORDS[math.random(#WORDS)] end,
      int64 = function() return math.random(0) >> math.random(0, 63) end,
      float64 = function() return ({0 / 0, 1.0, 1.234, 2020.0, 1e300, math.huge})[math.random(6)] end,
    }
    for _ = 1, 60 do
      local columns, names, height = {}, {}, math.random(3)
      for _ = 1, math.random(3) do
        local name, dtype, cells = WORDS[math.random(2, #WORDS)], ({"string", "int64", "float64"})[math.random(3)], {}
        for row = 1, height do cells[row] = makers[dtype]() end
        names[#names + 1] = not columns[name] and name or nil
        columns[name] = ty.tensor(cells, {dtype = dtype})
      end
      comes_back(columns, {columns = names})
    end
    comes_back({a = ty.tensor{"", "x", ""}, b = ty.tensor{"", "", ""}}, {columns = {"a", "b"}})
    comes_back({a = ty.tensor{("long\n"):rep(100000)}}, {columns = {"a"}})
  end)

  it("refuses what would not come back, and keeps the old file", function()
    local path, two = folder:write("a.csv", "old"), ty.ones(2)
    for fact, arguments in pairs{
      ["{1,1,1}"] = {ty.ones(1, 1, 1)}, ["column 'a': expected a vector"] = {{a = ty.ones(2, 2)}},
      ["3 rows"] = {{a = two, b = ty.ones(3)}}, ["got 0"] = {{}}, ["is empty"] = {{[""] = two}},
      ["strings read back"] = {ty.tensor{"a"}}, ["no rows"] = {ty.ones(0, 2)},
      ["1 names, for 2"] = {{a = two, b = two}, {columns = {"a"}}}, ["'c'"] = {{a = two}, {columns = {"c"}}},
      twice = {{a = two, b = two}, {columns = {"a", "a"}}}, ["row 2 of column 1"] = {{a = ty.tensor{"a", "\xff"}}},
      ["zero bytes"] = {{a = ty.tensor{"a\0"}}}, complex = {two:to("complex64")},
    } do
      expect.error(function() ty.save(path, table.unpack(arguments)) end, "save: " .. path, fact)
    end
    assert.are.equal("old", folder:read("a.csv"))
  end)
end)
