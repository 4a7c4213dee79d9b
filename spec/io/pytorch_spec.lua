local ty = require "tycho"
local checkpoints = require "spec.support.checkpoints"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"

local py, zip, legacy = checkpoints.py, checkpoints.zip, checkpoints.legacy

local SIX = py.storage("Float", "0", 6)
local STORAGES = {{"0", 6, string.pack("<ffffff", 1, 2, 3, 4, 5, 6)}}
local MATRIX = py.tensor(SIX, 0, {2, 3}, {3, 1})

local VIEWS = py.dict{
  weight = py.put(1, py.call("torch._utils._rebuild_parameter", MATRIX, py.yes, py.none)),
  weight_tied = py.get(1), turned = py.tensor(SIX, 0, {3, 2}, {1, 3}), column = py.tensor(SIX, 1, {2}, {3}),
  spread = py.tensor(SIX, 5, {2, 2}, {0, 0}), number = py.tensor(SIX, 3, {}, {}),
  none = py.tensor(SIX, 9, {0, 2}, {2, 1}),
}

devices.each("a PyTorch checkpoint", function(device)
  local folder = files.folder()

  for kind, make in pairs{zip = zip, legacy = legacy} do
    it("in the " .. kind .. " format gives views of one storage, which is read once", function()
      local arena = ty.arena{device = device}
      local loaded, values = folder:load("a.pt", make(VIEWS, STORAGES), {allocator = arena})
      assert.is_nil(values)
      assert.are.equal(1, arena:stats().allocs)
      expect.values(loaded.weight, {1, 2, 3, 4, 5, 6}, {shape = {2, 3}, dtype = "float32", device = device})
      expect.values(loaded.turned, {1, 4, 2, 5, 3, 6}, {shape = {3, 2}})
      expect.values(loaded.spread, {6, 6, 6, 6}, {shape = {2, 2}})
      expect.values(loaded.number, {4}, {shape = {}})
      expect.shape(loaded.none, {0, 2})
      loaded.weight:mul_(10)
      expect.values(loaded.weight_tied, {10, 20, 30, 40, 50, 60})
      expect.values(loaded.column, {20, 50})
    end)
  end

  it("still shares memory in another dtype", function()
    local loaded = folder:load("a.pt", legacy(VIEWS, STORAGES), {device = device, dtype = "bfloat16"})
    loaded.weight:add_(1)
    expect.values(loaded.column, {3, 6}, {dtype = "bfloat16", device = device})
  end)

  it("applies the bits for conjugating and negating to the tensors that have them", function()
    local storage, fields = py.storage("ComplexFloat", "0", 3), {}
    for name, flags in pairs{plain = {}, conj = {conj = py.yes}, neg = {neg = py.yes},
                             both = {conj = py.yes, neg = py.yes}} do
      fields[name] = py.tensor(storage, 1, {1}, {1}, {flags = flags})
    end
    local loaded = folder:load("a.pt", legacy(py.dict(fields), {{"0", 3, STORAGES[1][3]}}), {device = device})
    for name, parts in pairs{plain = {3, 4}, conj = {3, -4}, neg = {-3, -4}, both = {-3, 4}} do
      expect.values(loaded[name]:view_as_real(), parts, {device = device})
    end
  end)
end)

describe("a PyTorch checkpoint", function()
  local folder = files.folder()

  local function values_of(fields, options)
    return select(2, folder:load("a.pt", legacy(py.dict(fields)), options))
  end

  it("has every dtype, in either byte order", function()
    local types = {
      {"Double", "float64", "d", 0.1}, {"Float", "float32", "f", 0.5}, {"Half", "float16", "I2", 0x3e00, 1.5},
      {"BFloat16", "bfloat16", "I2", 0x3fc0, 1.5}, {"Long", "int64", "i8", -1 << 40}, {"Int", "int32", "i4", -5},
      {"Short", "int16", "i2", -300}, {"Char", "int8", "b", -3}, {"Byte", "uint8", "B", 200},
      {"Bool", "bool", "B", 2, true}, {dtype = "uint32", nil, "uint32", "I4", 1 << 31},
      {dtype = "float8_e5m2", nil, "bfloat16", "B", 0x3e, 1.5},
    }
    for order, mark in pairs{little = "<", big = ">"} do
      local items, storages = {}, {}
      for i, case in ipairs(types) do
        local key, bytes = tostring(i), string.pack(mark .. case[3], case[4])
        local storage = case.dtype and py.storage("storage.Untyped", key, #bytes) or py.storage(case[1], key, 1)
        items[i], storages[i] = py.tensor(storage, 0, {1}, {1}, case), {key, 1, bytes}
      end
      items[#items + 1] = py.tensor(py.storage("ComplexDouble", "z", 1), 0, {}, {})
      storages[#items] = {"z", 1, string.pack(mark .. "dd", 1, 2)}
      local bytes = zip(py.list(table.concat(items)), storages, {more = {byteorder = order}})
      local loaded = folder:load("a.pt", bytes, {nested = true})
      for i, case in ipairs(types) do expect.values(loaded[i], {case[5] or case[4]}, {dtype = case[2]}) end
      expect.values(loaded[#items]:view_as_real(), {1, 2}, {dtype = "float64"})
    end
  end)

  it("may be one tensor, under any name, zipped or gzipped in any way", function()
    local column = py.tensor(SIX, 1, {2}, {3})
    for _, options in ipairs{{folder = "модель 1.v2"}, {zip64 = true}, {deflate = true}, {more = {version = "3"}}} do
      expect.values(folder:load("a.npz", zip(column, STORAGES, options)), {2, 5})
    end
    expect.values(folder:load("a", files.gzip(zip(column, STORAGES))), {2, 5})
    expect.values(folder:load("a", files.gzip(legacy(column, STORAGES)), {dtype = "int8"}), {2, 5}, {dtype = "int8"})
    expect.error(function() ty.load(folder:path "a", {keys = {"a"}}) end, "no tensor is named 'a'")
  end)

  it("of a training run gives its tensors, and then its other values", function()
    local state = py.call "collections.OrderedDict" .. py.str "0.weight" .. MATRIX .. "s"
      .. py.dict{_metadata = py.dict{[""] = py.dict{version = py.int(1)}}} .. "b"
    local group = py.dict{lr = py.float(0.5), betas = py.tuple(py.float(0.9), py.float(0.99)), fused = py.none}
    local optimizer = py.dict{state = py.dict{[0] = py.dict{exp_avg = MATRIX}}, param_groups = py.list(group)}
    local path = folder:write("a.pth", zip(py.dict{model = state, optimizer = optimizer, epoch = py.int(3)}, STORAGES))
    local flat, values = ty.load(path)
    expect.shape(flat["model.0.weight"], {2, 3})
    assert.are.same({epoch = 3, ["optimizer.param_groups.0.lr"] = 0.5,
      ["optimizer.param_groups.0.betas"] = {0.9, 0.99}}, values)
    local nested, nested_values = ty.load(path, {nested = true})
    expect.values(nested.optimizer.state[1].exp_avg, {1, 2, 3, 4, 5, 6})
    assert.are.same({epoch = 3, optimizer = {param_groups = {{lr = 0.5, betas = {0.9, 0.99}}}}}, nested_values)
    local picked, none = ty.load(path, {keys = {"model.0.weight"}, metadata = false})
    assert.are.same({"model.0.weight"}, {next(picked), next(picked, next(picked)), none})
  end)

  it("has plain values in many forms", function()
    local float32 = py.call("numpy.dtype", py.str "f4") .. py.tuple(py.int(3), py.str "<") .. "b"
    local half = py.call("_codecs.encode", py.str "\0\0\0\u{bf}", py.str "latin1")
    assert.are.same({
      size = {2, 3}, dtype = "float16", device = "cuda:1", scalar = -0.5, infinite = math.huge, flag = false,
      seed = "18446744073709551615", debt = "-18446744073709551616", small = {255, 65535, -1, -2, 0, 1 << 40},
      set = {"a"}, empty = {}, ["gaps.1"] = 7, ["counts.5"] = 1, ["old.a"] = true, ["by.0.5"] = "\0", z = {1.0, 2.0},
    }, values_of{
      size = py.call("torch.Size", py.ints{2, 3}), dtype = py.global "torch.float16",
      device = py.call("torch.device", py.str "cuda", py.int(1)),
      scalar = py.call("numpy.core.multiarray.scalar", float32, half), infinite = py.float(math.huge), flag = py.no,
      seed = "\x8a\9" .. ("\xff"):rep(8) .. "\0", debt = "\x8a\9" .. ("\0"):rep(8) .. "\xff",
      small = py.list "K\xffM\xff\xffJ\xff\xff\xff\xff\x8a\1\xfe\x8a\0I1099511627776\n",
      set = "\x95\0\0\0\0\0\0\0\0\x8f\x94(\x8c\1a\x90", empty = "]", gaps = py.list(py.none, py.int(7)),
      counts = "\x8c\11collections\x8c\7Counter\x93" .. py.dict{[5] = py.int(1)} .. "\x85R",
      old = py.call("collections.OrderedDict", py.list(py.list("U\1a", py.yes))), by = "}" .. py.float(0.5) .. "C\1\0s",
      z = py.call("__builtin__.complex", py.float(1), py.float(2)),
    })
  end)

  it("gives NumPy's arrays of numbers as tensors", function()
    local function dtype(name, order)
      return py.call("numpy.dtype", py.str(name)) .. py.tuple(py.int(3), py.str(order)) .. "b"
    end
    local function array(shape, type, is_fortran, bytes)
      return py.call("numpy.core.multiarray._reconstruct", py.global "numpy.ndarray")
        .. py.tuple(py.int(1), py.ints(shape), type, is_fortran, "C" .. string.pack("s1", bytes)) .. "b"
    end
    local loaded, values = folder:load("a.pt", legacy(py.dict{
      rng = py.tuple(py.str "MT19937", array({2}, dtype("u2", ">"), py.no, "\1\0\0\2")), weight = MATRIX,
      turned = array({2, 2}, dtype("i1", "|"), py.yes, "\1\2\3\4"),
      new = py.call("numpy._core.numeric._frombuffer", "C\2\0\1", dtype("b1", "|"), py.ints{2}, py.str "C"),
    }, STORAGES))
    assert.are.same({["rng.0"] = "MT19937"}, values)
    expect.values(loaded["rng.1"], {256, 2}, {dtype = "uint16"})
    expect.values(loaded.turned, {1, 3, 2, 4}, {shape = {2, 2}})
    expect.values(loaded.new, {false, true})
    expect.shape(loaded.weight, {2, 3})
    folder:refuses("a.pt", legacy(array({1 << 40}, dtype("i1", "|"), py.no, "\1")), "NumPy array", "bytes")
    folder:refuses("a.pt", legacy(array({1}, dtype("U1", "<"), py.no, "a\0\0\0")), "numpy", "tolist()")
  end)

  it("gives only the part of a storage that the keys need", function()
    local storage, arena = py.storage("Float", "0", 1 << 16), ty.arena{limit = 1 << 16}
    local value = py.dict{all = py.tensor(storage, 0, {1 << 16}, {1}), some = py.tensor(storage, 60000, {2}, {2})}
    local storages = {{"0", 1 << 16, ty.range(0, (1 << 16) - 1):to("float32"):tobytes()}}
    for _, bytes in ipairs{legacy(value, storages), zip(value, storages), zip(value, storages, {deflate = true})} do
      expect.values(folder:load("a.pt", bytes, {keys = {"some"}, allocator = arena}).some, {60000, 60002})
    end
  end)

  it("may be in shards, which a folder finds", function()
    folder:write("1.bin", zip(py.dict{a = MATRIX, unlisted = MATRIX}, STORAGES))
    folder:write("2.bin", legacy(py.dict{b = MATRIX}, STORAGES))
    folder:write("pytorch_model.bin.index.json", '{"metadata": {"n": 2}, "weight_map": {"a": "1.bin", "b": "2.bin"}}')
    local loaded, metadata = ty.load(folder.root)
    expect.values(loaded.a + loaded.b, {2, 4, 6, 8, 10, 12})
    assert.is_nil(loaded.unlisted)
    assert.are.same({n = 2}, metadata)
    folder:refuses("index.json", '{"weight_map": {"a": "1.bin", "c": "2.bin"}}', "'2.bin'", "lacks the tensor 'c'")
  end)

  it("refuses other objects by name, and says what to do", function()
    local own_module = py.global "nets.Net" .. ")\x81" .. py.dict{_parameters = "}"} .. "b"
    local subclass = py.call("torch._tensor._rebuild_from_type_v2", py.none, py.global "my.Tensor", py.tuple(), "}")
    for value, facts in pairs{
      [own_module] = {"nets.Net", "state_dict()"}, [subclass] = {"my.Tensor"},
      [py.call "argparse.Namespace"] = {"argparse.Namespace", "vars()"},
      [py.call "torch._utils._rebuild_sparse_tensor"] = {"sparse", "to_dense()"},
      [py.call "torch._utils._rebuild_qtensor"] = {"qtensor", "dequantize()"},
      [py.call "numpy._core.multiarray._reconstruct"] = {"numpy", "tolist()"},
      [py.call("os.system", py.str("touch " .. folder:path "ran"))] = {"os.system", "runs no code"},
    } do
      folder:refuses("a.pt", legacy(py.dict{w = MATRIX, x = value}, STORAGES), "entry 'x'", table.unpack(facts))
      expect.shape(ty.load(folder:path "a.pt", {keys = {"w"}}).w, {2, 3})
      expect.error(function() ty.load(folder:path "a.pt", {keys = {"x"}}) end, table.unpack(facts))
    end
    assert.are.equal("a.pt", folder:shell "ls")
    folder:refuses("a.pt", legacy(py.call "builtins.eval" .. "0}"), "builtins.eval")
    folder:refuses("a.pt", zip("}", {}, {more = {["constants.pkl"] = ""}}), "TorchScript", "state_dict()")
    folder:refuses("a.pt", py.pickle "}", "Python pickle")
    folder:refuses("a.pt", legacy(py.int(1)), "no tensors")
  end)

  it("is refused if a tensor reaches past its storage, or a storage past the file", function()
    local huge = py.storage("Float", "0", 1 << 40)
    for value, fact in pairs{
      [py.tensor(SIX, 1, {2, 3}, {3, 1})] = "reaches past", [py.tensor(SIX, 0, {2}, {math.maxinteger})] = "reaches",
      [py.tensor(SIX, math.maxinteger, {}, {})] = "reaches", [py.tensor(SIX, 5, {2}, {-1})] = "stride 1",
      [py.tensor(SIX, -1, {}, {})] = "offset", [py.tensor(SIX, 0, {2}, {})] = "one length",
      [py.tensor(SIX, 0, {1 << 40, 1 << 40}, {0, 0})] = "elements", [py.tensor(huge, 0, {1 << 40}, {1})] = "cut off",
      [py.tensor(py.storage("Float", "9", 1), 0, {}, {})] = "lacks its storage '9'",
      [py.tensor(SIX, 0, {}, {}, {dtype = "float4_e2m1fn_x2"})] = "float4_e2m1fn_x2",
    } do
      folder:refuses("a.pt", legacy(py.dict{a = MATRIX, b = value}, STORAGES), "tensor '", fact)
    end
    folder:refuses("a.pt", legacy(py.tensor(huge, 0, {1}, {1}), {{"0", 1 << 40, "1234"}}), "cut off")
    folder:refuses("a.pt", zip(MATRIX, {{"0", 6, "1234"}}), "cut off")
    folder:refuses("a.pt", legacy(py.dict{["a.0"] = MATRIX, a = py.list(MATRIX)}, STORAGES), "two tensors", "'a.0'")
  end)

  it("is refused if it is cut off anywhere", function()
    for _, bytes in ipairs{legacy(MATRIX, STORAGES), zip(MATRIX, STORAGES)} do
      for length = 14, #bytes - 1, 3 do folder:refuses("a.pt", bytes:sub(1, length), "cut off") end
    end
  end)

  it("is refused if a byte of its pickle or of a storage has changed", function()
    local changed = zip(MATRIX, STORAGES):gsub(string.pack("<ff", 3, 4), string.pack("<ff", 3, 5))
    expect.error(function() folder:load("a.pt", changed) end, "checksum")
    local checksum = changed:match("PK\1\2.*PK\1\2" .. ("."):rep(12) .. "(....)")
    expect.values(folder:load("a.pt", (changed:gsub(checksum:gsub("%W", "%%%0"), "\0\0\0\0"))), {1, 2, 3, 5, 5, 6})
    folder:refuses("a.pt", (zip(py.dict{weight = MATRIX}, STORAGES):gsub("weight", "height")), "data.pkl", "checksum")
  end)

  it("is refused if its pickle would take more than its size warrants", function()
    local doubled = py.put(0, py.list(py.int(1)))
    for _ = 1, 60 do doubled = doubled .. py.put(0, py.get(0) .. "\x86") end
    local long_text = py.put(0, py.str(("x"):rep(1 << 16)))
    for value, fact in pairs{
      [doubled] = "unfold", [py.dict{a = py.list(long_text, py.get(0):rep(2000))}] = "unfold",
      [py.put(0xffffffff, "}")] = "memo", [py.get(0)] = "memo", ["\x8d" .. string.pack("<i8", 1 << 50)] = "cut off",
      [")" .. ("\x85"):rep(100000)] = "100 levels", [py.dict{a = py.put(0, "]") .. py.get(0) .. "a"}] = "itself",
      [py.dict{[("k"):rep(5000)] = py.none}] = "4095 bytes", ["\x8b\0\0\1\0"] = "255 bytes", ["(\x85"] = "operands",
    } do
      folder:refuses("a.pt", legacy(value), fact)
    end
    folder:refuses("a.pt", zip(("N"):rep(2 << 20), {}, {deflate = true}), "data.pkl", "32 times")
  end)
end)
