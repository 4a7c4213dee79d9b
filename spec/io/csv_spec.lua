local ty = require "tycho"
local csv = require "spec.support.csv"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local NAN = 0 / 0

local function utf16(text, order)
  return (("\u{feff}" .. text):gsub(utf8.charpattern, function(letter)
    return string.pack(order .. "I2", utf8.codepoint(letter))
  end))
end

describe("loading CSV", function()
  local folder = files.folder()

  local function gives(want, text, options)
    assert.are.same(csv.exact(want), csv.plain(folder:load("a.csv", text, options)), text)
  end

  local function refuses(text, ...)
    expect.error(function() folder:load("a.csv", text) end, "load: " .. folder:path("a.csv"), ...)
  end

  describe("gives what a clean file gives", function()
    local TABLE = {{"name", "Zoë", "Al"}, {"n", 1, -20}, {"x", 1.5, NAN}}
    local CLEAN = "name,n,x\nZoë,1,1.5\nAl,-20,\n"
    for title, text in pairs{
      ["for a clean file"] = CLEAN,
      ["with no last line break"] = CLEAN:sub(1, -2),
      ["with a byte order mark and CRLF"] = "\u{feff}" .. CLEAN:gsub("\n", "\r\n"),
      ["with lone CRs"] = CLEAN:gsub("\n", "\r"),
      ["for Excel's Unicode text"] = utf16(CLEAN:gsub(",", "\t"):gsub("\n", "\r\n"), "<"),
      ["for big-endian UTF-16"] = utf16(CLEAN, ">"),
      ["gzipped"] = files.gzip(CLEAN),
      ["with all cells quoted"] = '"name","n","x"\n"Zoë","1","1.5"\n"","",""\n"Al","-20",""\n',
      ["with semicolons and decimal commas"] = "name;n;x\nZoë;1;1,5\nAl;-20;NA\n",
      ["with semicolons and points"] = CLEAN:gsub(",", ";"),
      ["with quoted decimal commas"] = 'name,n,x\nZoë,1,"1,5"\nAl,-20,#N/A\n',
      ["with pipes and spaces"] = 'name | n | x\n "Zoë" | +1 | 1.5\u{a0} \nAl | \u{2212}20 | NaN\n',
      ["with a sep= line"] = "sep=:\r\n" .. CLEAN:gsub(",", ":"),
      ["with empty rows"] = "\n,,\nname,n,x\n\n  \nZoë,1,1.5\n,,\nAl,-20,\n,,\n\n",
      ["with trailing delimiters"] = "name,n,x,,\nZoë,1,1.5,,\nAl,-20,\n",
      ["with trailing delimiters in the data alone"] = "name,n,x\nZoë,1,1.5,\nAl,-20,,\n",
      ["with empty columns"] = ",name,,n,x\n,Zoë,,1,1.5\n,Al,,-20,\n",
      ["with a title"] = "Results\n2024\n" .. CLEAN,
      ["with a title that has commas"] = "Results, 2024\nby Al, Bo\nand Cy, Di\nname;n;x\nZoë;1;1,5\nAl;-20;\n",
      ["with a title of as many cells"] = "Results, final, 2024\n" .. CLEAN,
      ["with a number beside the title"] = "Results,2024,\n" .. CLEAN,
      ["with padded settings"] = "Device:,X1,\nSamples:,2,\n,,\n" .. CLEAN,
      ["with padded titles"] = '"Results, ""final""",,\n,,\n,Sheet 1,\n' .. CLEAN,
      ["with settings above the header"] = "Device,X1\nSamples,2\n\n" .. CLEAN,
      ["with comments"] = '# a, "b\n#c\nname,n,x\nZoë,1,1.5\n# d\nAl,-20,\n',
      ["with a header in a comment"] = "# Results\n# " .. CLEAN,
    } do
      it(title, function() gives(TABLE, text) end)
    end
  end)

  it("gives a float64 matrix if there is no header", function()
    for _, text in ipairs{
      "1,2.5\n3,4", "1;2,5\n3;4\n", "1\t2.5\r\n3\t4\r\n", "  1   2.5\n  3   4 \n", "1,2.5,\n3,4,\n", ",1,2.5\n,3,4\n",
      "# made by hand\n1.0e+00 2.5e+00\n#3 3\n3.0e+00 4.0e+00\n", "1,2.5\n# 7,7\n#end\n03,4\n", "Results\n1,2.5\n3,4\n",
      '"1","2,5"\n3,4\n', "#made by hand\n1,2.5\n3,4\n",
    } do
      gives({{1.0, 2.5}, {3.0, 4.0}}, text)
    end
    gives({{1.0, NAN, NAN}, {NAN, NAN, 6.0}}, "1,,\n#N/A,,6\n")
    gives({{NAN, 0.0}, {3.0, 4.0}}, ",0\n3,4\n")
    gives({{0.0, 1.0, 2.0}, {3.0, 4.0, 5.0}}, "0,1,2\n3,4,5\n")
    gives({{2019.0, 2020.0}, {2020.0, 2021.0}}, "2019,2020\n2020,2021\n")
    gives({{7.0}}, "7")
  end)

  it("takes the header that NumPy writes", function()
    gives({{"x", 1.0, 3.0}, {"y", 2.0, 4.0}}, "# x y\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n")
    gives({{"x", 1.0, 3.0}}, "# x\n1.0\n3.0\n")
    gives({{1.0}, {3.0}}, "# three words here\n1.0\n3.0\n")
    gives({{"x", 1}, {"y", 2}}, "# made, today\nx,y\n1,2\n")
    refuses("# name,city\nAl,Rome\nBo,Oslo\n", "line 2", "comment", "header = true")
  end)

  it("reads what R writes", function()
    local want = {{"column1", 1, 2}, {"x", 1.5, NAN}, {"s", "a b", "NA"}}
    gives(want, '"","x","s"\n"1",1.5,"a b"\n"2",NA,NA\n')
    gives(want, '"";"x";"s"\n"1";1,5;"a b"\n"2";NA;NA\n')
    gives(want, '"x" "s"\n"1" 1.5 "a b"\n"2" NA NA\n')
    gives(want, '"x"\t"s"\n"1"\t1.5\t"a b"\n"2"\tNA\tNA\n')
  end)

  it("keeps rows that start with #", function()
    gives({{"#", 1, 2}, {"colour", "#fff", "#000"}}, "#,colour\n1,#fff\n2,#000\n")
    gives({{"id", "# 1", "#2", "c"}, {"n", 1, 2, 3}}, "id,n\n# 1,1\n#2,2\nc,3\n")
    refuses("a,b\n1,1\n#DIV/0!,2\n3,3\n", "line 3", "#DIV/0!")
  end)

  it("keeps what is within quotes", function()
    gives({{"a,b", 'say "hi"', "one\r\n\r\n# two", " x ", '5" disk'}, {"n", 1, 2, 3, 4}},
      '"a,b",n\n"say ""hi""",1\n"one\r\n\r\n# two",2\n" x ",3\n5" disk,4\n')
  end)

  it("finds the delimiter, whatever the cells hold", function()
    gives({{"id", 1, 2}, {"tags", "a;b", "c;5"}}, "id,tags\n1,a;b\n2,c;5\n")
    gives({{"t, s", 0.5, 1.5}, {"x, m", 2.5, 3.5}}, "t, s;x, m\n0,5;2,5\n1,5;3,5\n")
    gives({{"street", "Main St, 5", "High St, 7"}, {"n", 1, 2}}, "street;n\nMain St, 5;1\nHigh St, 7;2\n")
    gives({{"a;b", "c;d"}, {"m", 1}, {"n", 2}}, "a;b,m,n\nc;d,1,2\n")
    gives({{"a", "x y"}, {"b", 1}}, 'a b\n"x y" 1\n', {delimiter = " "})
  end)

  it("reads one column", function()
    gives({{"full name", "Al Roy", "Room 1", "a;b", "x"}}, "full name\nAl Roy\nRoom 1\na;b\nx\n")
    gives({{"name", "Al", "NA"}}, "name\nAl\nNA\n")
    gives({{"x", 1.0, NAN, 3.0}}, 'x\n1\n""\n\n3\n')
    gives({{"x", 1, 2}}, "Results\n\nx\n1\n2\n")
    gives({{"x", 1.5, 2.0}}, "x\n1,5\n2\n", {decimal = ","})
    gives({{1.5}, {2.5}}, "1,5\n2,5\n", {decimal = ","})
    assert.are.same({{"who", "Roy, Al", "Day, Bo"}}, csv.plain(folder:load("a.tsv", "who\nRoy, Al\nDay, Bo\n")))
    refuses("Results\nday\n2024-01-31\n", "line 2", "skip = 1", "skip = 0")
    refuses("x\n1,5\n2,5\n", "line 1", "skip = 1", "decimal")
    refuses("x\n1 500\n2 500\n", "line 1", "skip = 1")
    refuses("who\nRoy, Al\nDay, Bo\n", "line 1", "skip = 1", "delimiter")
  end)

  it("names every column, and each differently", function()
    gives({{"column1", 0}, {"a", 1}, {"a_3", 2}, {"a_2", 3}, {"a_4", 4}, {"b", NAN}}, ",a,a,a_2,a,b\n0,1,2,3,4,\n")
    gives({{"column1_2", 0}, {"column1", 1}}, ",column1\n0,1\n")
    gives({{"column1", "r1", "r2"}, {"value", "x", "y"}}, ",value\nr1,x\nr2,y\n")
    gives({{"EU", 1}, {"NA", 2}}, "EU,NA\n1,2\n")
    gives({{"a"}, {"b"}}, "a,b\n")
  end)

  it("takes numbers for names only where they must be", function()
    gives({{"land", "FR"}, {"2019", 1.5}, {"2020", 2000}}, "land,2019,2020\nFR,1.5,2000\n")
    gives({{"column1", "FR"}, {"2010", 1}, {"2015", 2}}, "Output,,\n,2010,2015\nFR,1,2\n")
    gives({{"column1", 0}, {"0", 1.5}, {"1", 2.5}}, ",0,1\n0,1.5,2.5\n")
    gives({{"7", 1}, {"9", 2}}, '"7","9"\n1,2\n')
    for _, text in ipairs{"0,1\n0.5,1\n", "0,1,2\n0.5,1,1\n", "1,2x\n3,4\n5,6\n", "1.5x\n2\n3\n", "Al,\nBo,3\n"} do
      refuses(text, "line 1")
    end
    refuses("2019,2020\n1.5,2\n", "header = true", "header = false")
    gives({{"2019", 1.5}, {"2020", 2}}, "2019,2020\n1.5,2\n", {header = true})
    gives({{2019.0, 2020.0}, {1.5, 2.0}}, "2019,2020\n1.5,2\n", {header = false})
  end)

  it("never takes data for a header or a title", function()
    for _, text in ipairs{
      "5.1,iris\n4.9,rose\n", "Al,1900,2100\nBo,1500,2300\n", "2024-01-01\n2024-01-02\n", "NA,a\n1,b\n",
    } do
      refuses(text, "line 1", "header")
    end
    refuses("1\n2,3\n4,5\n", "line 2", "2 cells", "line 1 has 1")
    refuses("a,b\n1,2,3\n4,5,6\n", "line 2", "3 cells", "line 1 has 2")
    refuses("a;b\n1,2\n3,4\n", "line 1", "skip = 1")
    refuses("x,\n1,2\n", "line 1", "skip = 1", "skip = 0")
    gives({{"x", 1}, {"column2", 2}}, "x,\n1,2\n", {skip = 0})
    gives({{"x", 1}, {"column2", 2}}, "x,\n1,2\n", {header = true})
    gives({{"a", "x", "y"}, {"b", "", "p"}, {"c", "", "q"}}, "Staff,,\na,b,c\nx,,\ny,p,q\n")
    gives({{"x", 5.1, 4.9}, {"kind", "iris", "rose"}}, "5.1,iris\n4.9,rose\n", {header = {"x", "kind"}})
    gives({{"t", 1}, {"x", 2}}, 'say "a\r\nt,x\rs,m\n1,2\n', {skip = 3, header = {"t", "x"}})
  end)

  it("keeps every digit of an identifier", function()
    gives({
      {"zip", "02134", "10001"}, {"most", math.maxinteger, math.mininteger}, {"long", "9223372036854775808", "1"},
      {"longer", "123456789012345678901234567890", "2"}, {"gap", "9007199254740993", ""},
      {"day", "2024-01-31", "31.01.2024"}, {"host", "192.168.100.200", "192.168.100.201"},
    }, "zip,most,long,longer,gap,day,host\n"
      .. "02134,9223372036854775807,9223372036854775808,123456789012345678901234567890,9007199254740993,2024-01-31,"
      .. "192.168.100.200\n10001,-9223372036854775808,1,2,,31.01.2024,192.168.100.201\n")
    refuses("1,2\n3,9007199254740993\n", "line 2", "9007199254740993", "column 2", "dtype")
    gives({{3, 9007199254740993}}, "3,9007199254740993\n", {dtype = "int64"})
    gives({{2.0 ^ 53, 2.0 ^ 60}}, "9007199254740993,1152921504606846976\n", {dtype = "float64"})
    expect.tensor(folder:load("a.csv", "n\n18446744073709551615\n", {dtype = "uint64"}).n, {-1}, "uint64")
  end)

  it("reads thousands where the file shows what they are", function()
    gives({{"a", 1234, 1234567}}, 'a\n"1,234"\n"1,234,567"\n')
    gives({{"a", 1234, 5}, {"b", 0.5, 1234.5}}, 'a,b\n"1,234",0.5\n5,"1,234.5"\n')
    gives({{"a", 1234, 5}, {"b", 0.5, 1234.5}}, "a;b\n1.234;0,5\n5;1.234,5\n")
    gives({{"a", 1234, 5}, {"b", 0.5, 1234.5}}, "a\tb\n1.234\t0,5\n5\t1\u{202f}234,5\n")
    gives({{"a", 1.234, 5.0}, {"b", 0.5, 1234.5}}, "a;b\n1.234;0.5\n5;1'234.5\n")
    gives({{"a", 1.234, 0.5}}, 'a\n"1,234"\n"0,5"\n')
    gives({{"a", 1.234}, {"b", 1}}, "a;b\n1,234;1\n")
    gives({{"a", 1234}}, "a\tb\n1.234\t0,5\n", {keys = {"a"}})
    refuses('a,b\n1,2\n3,"1,234"\n', "line 3", '"1,234"', "column 'b'", "decimal")
    refuses("a;b\n1.234;1\n", "line 2", "decimal")
    refuses("day;x\n24.12;1,234\n", "line 2", "decimal")
    refuses('a,b\n1.234,"1,2"\n', "line 2", "decimal")
    refuses("a;b\n1,5;1\n2.5;1\n", "line 3", "2.5", "decimal mark")
    gives({{"a", 1234}}, 'a\n"1,234"\n', {decimal = "."})
    gives({{"a", 1.234}}, 'a\n"1,234"\n', {decimal = ","})
  end)

  it("points at a slip in a column of numbers", function()
    local text = "a,b\n1,1.5\n2,2.5O\n3,3.5\n"
    refuses(text, "line 3", '"2.5O"', "column 'b'", "strings", "missing")
    refuses("t,x\ns,m\n1,2\n3,4\n", "line 2", '"s"', "skip")
    refuses("t,x\ntime,way\ns,m\n1,2\n3,4\n", "line 2", '"time"', "skip")
    refuses("t,x\n1,2\n3,4\n,\nBy Al,\nin May,\n", "line 5", '"By Al"')
    refuses(("t,x\n1,2\n"):rep(3), "line 3", '"t"')
    for _, gap in ipairs{"-", "?", "\u{2013}", "#DIV/0!"} do
      refuses("t,x\n" .. ("1,2\n3," .. gap .. "\n"):rep(3), "line 3", gap, "missing")
    end
    refuses("1,2\n" .. ("3,4\n"):rep(300) .. "5,x\n", "line 302", '"x"', "column 2")
    gives({{"a", 1, 2, 3}, {"b", "1.5", "2.5O", "3.5"}}, text, {strings = {"b"}})
    gives({{"a", 1.0, NAN, 3.0}, {"b", 1.5, NAN, 3.5}}, text, {missing = {"2.5O", "2"}})
    gives({{"a", 1, 2, 3}}, text, {keys = {"a"}})
    gives({{"ticket", "A/5", "113803", "PC 17", "373450", "NA"}}, "ticket\nA/5\n113803\nPC 17\n373450\nNA\n")
  end)

  it("gives the line of a ragged row or an open quote", function()
    refuses('a,b\r\n"x\r\ny",1\r\n\r\nz\r\n', "line 5", "1 cell,", "line 1 has 2")
    refuses("a,b\r1,2\r3,4,5\r", "line 3", "3 cells")
    refuses("a;b\n1,5;2\n3,5\n4,5;6\n", "line 3", "1 cell")
    refuses("1,2,\n3,4\n5,6,7\n", "line 2", "2 cells")
    refuses('a,b\n1,2\n"x,3\n4,5\n', "line 3", "never closed")
    refuses('a,b\n"x,1\n"y",2\n', "line 2", "not closed")
    refuses("a,b\n" .. ("1,2\n"):rep(300) .. '3,"4', "line 302", "never closed")
    refuses("\u{feff}\n,,\n# a\n", "no rows")
  end)

  it("reads other encodings by name, and otherwise says that they are not UTF-8", function()
    refuses("a,b\n1,x\n2,Zo\xeb\n", "line 3", "0xeb", "UTF-8", "encoding")
    refuses(utf16("a,b\n1,2\n", "<"):sub(3), "line 1", "UTF-8", "encoding")
    refuses(utf16("a\n1\n", "<") .. "\0\xd8", "line 3", "UTF-16", "encoding")
    gives({{"a", ("€"):rep(50)}}, "a\n" .. ("\x80"):rep(50), {encoding = "windows-1252"})
    gives({{"a", 1}}, utf16("a\n1\n", "<"):sub(3), {encoding = "UTF-16LE"})
    gives({{"a", 1}}, "\u{feff}a\n1\n", {encoding = "utf-8"})
  end)

  it("goes by the contents under any name", function()
    for _, name in ipairs{"data", "a.txt", "a.tsv", "a.csv.bak"} do
      assert.are.same({{"a", 1}, {"b", 2}}, csv.plain(folder:load(name, "a,b\n1,2\n")))
      assert.are.same({{"a", 1}, {"b", 2}}, csv.plain(folder:load(name, utf16("a\tb\n1\t2\n", "<"))))
    end
    for _, first in ipairs{"ID3", "RIFF", "OggS", "fLaC", "GGUF", "abcdefgh{"} do
      gives({{first, 1}, {"b", 2}}, first .. ",b\n1,2\n")
    end
  end)

  it("says to unpack a zipped table", function()
    folder:refuses("a.zip", files.zip{{"a.csv", "a,b\n1,2\n3,4\n"}}, "'a.csv'", "Unpack")
  end)

  it("refuses wrong options", function()
    for fact, options in pairs{
      delimiter = {delimiter = "ab"}, decimal = {decimal = ";"}, header = {header = 1}, skip = {skip = -1},
      ["unknown encoding 'x'"] = {encoding = "x"}, ["'c'"] = {strings = {"c"}}, ["'d'"] = {keys = {"d"}},
      ["3 names"] = {header = {"x", "y", "z"}}, ["no rows"] = {skip = 9}, ["no header"] = {skip = 1, keys = {"a"}},
    } do
      expect.error(function() folder:load("a.csv", "a,b\n1,2\n", options) end, fact)
    end
  end)

  it("takes memory in proportion to the table", function()
    local arena = ty.arena{}
    local text = "a" .. (","):rep(5000) .. "\n" .. ("1\n\n"):rep(5000)
    assert.are.equal(5000, #folder:load("a.csv", text, {allocator = arena, dtype = "int64"}).a)
    assert.is_true(arena:stats().in_use >= 40000 and arena:stats().peak_in_use < 50000)
  end)

  it("refuses a row of more cells than the limit #large", function()
    refuses("1\n" .. (","):rep(5000000), "line 2", "5000000 cells")
  end)

  devices.each("onto a device", function(device)
    it("applies keys and dtype, and leaves strings on the CPU", function()
      local path = folder:write("a.csv", "s,n,x,y\na,1,0.5,7\nb,2,1.5,8\n")
      local loaded, info = ty.load(path, {device = device, dtype = "float32", keys = {"x", "s", "n"}})
      assert.are.same({"s", "n", "x"}, info.columns)
      expect.values(loaded.n, {1, 2}, {dtype = "float32", device = device})
      expect.values(loaded.x, {0.5, 1.5}, {dtype = "float32", device = device})
      expect.values(loaded.s, {"a", "b"}, {dtype = "string", device = "cpu"})
      assert.are.same({{}, {columns = {"s", "n", "x", "y"}}}, {ty.load(path, {keys = {}})})
      expect.error(function() ty.load(path, {device = device, dtype = "int32"}) end, "int32", "0.5")
      expect.values(folder:load("a.csv", "1,2\n,\n3,4\n", {device = device}), {1, 2, 3, 4},
        {shape = {2, 2}, dtype = "float64", device = device})
    end)
  end)
end)
