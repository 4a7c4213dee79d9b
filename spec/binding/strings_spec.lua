local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

describe("string tensors", function()
  local words
  before_each(function() words = ty.tensor{{"a", "bb"}, {"ccc", ""}} end)

  it("hold any bytes", function()
    local values = {"", "\0", "a\0b", "\255\254", "żółw", ("long"):rep(10000)}
    expect.tensor(ty.tensor(values), values, "string")
    assert.are.equal("alone", ty.tensor("alone"):item())
  end)

  it("start empty or full", function()
    expect.tensor(ty.empty{2, dtype = "string"}, {"", ""}, "string")
    expect.tensor(ty.full({2}, "x"), {"x", "x"}, "string")
  end)

  it("can be indexed and viewed", function()
    assert.are.same({"bb", "ccc"}, {words[1][2], words:get(2, 1)})
    expect.tensor(words:t():reshape(4), {"a", "ccc", "bb", ""})
    expect.tensor(words[ty.tensor{2, 2}], {{"ccc", ""}, {"ccc", ""}})
    expect.tensor(words[words:ne("")], {"a", "bb", "ccc"})
    expect.tensor(words:index_select(2, ty.tensor{2}), {{"bb"}, {""}})
    expect.tensor(ty.cat{words[1], words[2]}, {"a", "bb", "ccc", ""})
  end)

  it("can be assigned in every form", function()
    words[1] = {"p", "q"}
    words:set_(2, 1, "r")
    words[words:eq("")] = "s"
    expect.tensor(words, {{"p", "q"}, {"r", "s"}})
    words[ty.tensor{2, 1}] = words
    expect.tensor(words, {{"r", "s"}, {"p", "q"}})
    expect.tensor(words:fill_("z"), {{"z", "z"}, {"z", "z"}})
  end)

  it("copy over themselves as if read first", function()
    local row = words:view(4)
    row[{{2, 4}}] = row[{{1, 3}}]
    expect.tensor(row:copy_(row), {"a", "a", "bb", "ccc"})
  end)

  it("keep their strings when the source is gone", function()
    local copy, view = words:clone(), words[2]
    words[1] = "overwritten"
    words:free()
    collectgarbage()
    expect.tensor(copy, {{"a", "bb"}, {"ccc", ""}})
    expect.tensor(view, {"ccc", ""})
  end)

  it("compare by all their bytes", function()
    expect.tensor(ty.tensor{"a\0b", "a\0c", "a"}:eq("a\0b"), {true, false, false}, "bool")
    expect.tensor(words:ne(ty.tensor{"a", ""}), {{false, true}, {true, false}})
    assert.is_true(ty.equal(words, words:clone()))
    assert.is_false(ty.equal(words, words:t()))
  end)

  it("print quoted", function()
    expect.contains(tostring(words), "tensor {2,2} string cpu", '"ccc"', '""')
  end)

  it("refuse arithmetic, conversion and raw bytes", function()
    expect.error(function() return words + words end, "add", "string")
    expect.error(function() words:sum() end, "sum", "string")
    expect.error(function() words:matmul(words) end, "matmul", "string")
    expect.error(function() words:to("int32") end, "string")
    expect.error(function() ty.tensor{1}:to("string") end, "string")
    expect.error(function() words:fill_(1) end, "fill_", "string")
    expect.error(function() words:eq(ty.tensor{1, 2}) end, "eq", "string")
    expect.error(function() words:tobytes() end, "tobytes", "string")
    expect.error(function() ty.from_bytes(("x"):rep(8), {1, dtype = "string"}) end, "from_bytes", "string")
    expect.error(function() ty.from_buffer(ty.allocator("cpu"):alloc(64), {1, dtype = "string"}) end, "string")
  end)
end)

devices.gpu("string tensors", function(gpu)
  it("stay on the CPU", function()
    expect.error(function() ty.tensor{"a"}:cuda() end, "string")
    expect.error(function() ty.empty{1, dtype = "string", device = gpu} end, "string")
  end)
end)
