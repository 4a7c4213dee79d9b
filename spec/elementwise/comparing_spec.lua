local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local NAN = 0 / 0

devices.each("comparing whole tensors", function(device, tensor)
  it("equal needs the same shape and values", function()
    local x = tensor{{1, 2}, {3, 4}}
    assert.is_true(ty.equal(x, tensor{{1, 3}, {2, 4}}:t()))
    assert.is_true(tensor{}:equal(tensor{}))
    assert.is_true(ty.equal(tensor{0.0}, tensor{-0.0}))
    assert.is_false(ty.equal(x, x:t()))
    assert.is_false(ty.equal(x, x:view(4)))
    assert.is_false(ty.equal(tensor{1, 1}, tensor{1}))
    assert.is_false(ty.equal(tensor{NAN}, tensor{NAN}))
    assert.is_false(ty.equal(tensor{1 << 53}, tensor{(1 << 53) + 1}))
  end)

  it("sees one difference at the end of a long tensor", function()
    local a, b = ty.ones{200003, device = device}, ty.ones{200003, device = device}
    b[-1] = 2
    assert.is_false(ty.equal(a, b))
    assert.is_false(ty.allclose(a, b))
  end)

  it("allclose allows atol plus rtol times the second", function()
    assert.is_true(ty.allclose(tensor{1.0}, tensor{1.000001}))
    assert.is_false(ty.allclose(tensor{1.0}, tensor{1.001}))
    assert.is_true(ty.allclose(tensor{0.0}, tensor{0.01}, {atol = 0.02}))
    assert.is_true(ty.allclose(tensor{1.0}, tensor{2.0}, {rtol = 0.6}))
    assert.is_false(ty.allclose(tensor{2.0}, tensor{1.0}, {rtol = 0.6}))
    assert.is_true(ty.allclose(tensor({1}, "uint8"), tensor({2}, "uint8"), {atol = 1}))
  end)

  it("allclose matches infinities, and NaN only when asked", function()
    assert.is_true(ty.allclose(tensor{math.huge}, tensor{math.huge}))
    assert.is_false(ty.allclose(tensor{1.0}, tensor{math.huge}))
    assert.is_false(ty.allclose(tensor{-math.huge}, tensor{math.huge}))
    assert.is_false(ty.allclose(tensor{NAN}, tensor{NAN}))
    assert.is_true(ty.allclose(tensor{NAN}, tensor{NAN}, {equal_nan = true}))
    assert.is_false(ty.allclose(tensor{NAN}, tensor{1.0}, {equal_nan = true}))
  end)

  it("allclose tells large integers apart, and does not wrap", function()
    local exactly = {rtol = 0, atol = 0}
    assert.is_false(ty.allclose(tensor{1 << 53}, tensor{(1 << 53) + 1}, exactly))
    assert.is_false(ty.allclose(tensor({-128}, "int8"), tensor({127}, "int8"), {atol = 1}))
    assert.is_false(ty.allclose(tensor{math.mininteger}, tensor{math.maxinteger}, {atol = 1}))
    assert.is_true(ty.allclose(tensor{math.mininteger}, tensor{math.mininteger}, exactly))
  end)

  it("assert_close takes tensors, tables and numbers", function()
    assert.has_no.errors(function()
      ty.assert_close(tensor{0.1, 0.2}, tensor{0.1, 0.2})
      ty.assert_close(tensor{0.1, 0.2}, {0.1, 0.2})
      ty.assert_close({{1, 2}}, tensor{{1, 2}})
      ty.assert_close(tensor(0.5), 0.5)
      ty.assert_close(1.0, 1.05, {atol = 0.1})
    end)
  end)

  it("assert_close names the worst position and its values", function()
    local got = tensor{{1.0, 1.5, 1.0}, {1.0, 1.0, 77.0}}
    local message = expect.error(function() ty.assert_close(got, {{1, 1, 1}, {1, 1, 55}}, {rtol = 0, atol = 0.1}) end,
      "assert_close", "77", "55")
    assert.matches("2, ?3", message)
  end)

  it("assert_close refuses other shapes and NaN", function()
    expect.error(function() ty.assert_close(tensor{1, 1}, {1, 1, 1}) end, "assert_close", "{2}", "{3}")
    expect.error(function() ty.assert_close(tensor{NAN}, {1.0}) end, "assert_close")
  end)

  it("does not cut a lone integer to the other's dtype", function()
    assert.is_false(ty.allclose(tensor({44}, "uint8"), tensor(300)))
    assert.is_false(ty.allclose(tensor(1 << 32), tensor({0, 0}, "int32")))
    assert.is_true(ty.allclose(tensor({255}, "uint8"), tensor(256), {atol = 1}))
    expect.error(function() tensor({44}, "int8"):eq(tensor(300, "uint64")) end, "eq", "uint64")
  end)
end)

devices.each("assert_close of uint64", function(_, tensor)
  it("takes Lua's integers bit for bit", function()
    ty.assert_close(tensor({5, -1}, "uint64"), {5, -1})
    expect.error(function() ty.assert_close(-2, tensor(-1, "uint64")) end, "got 18446744073709551614")
  end)
end)
