local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local layouts = require "spec.support.layouts"
local process = require "spec.support.process"
local reference = require "spec.support.reference"

local FORMATS = {{"a.npy"}, {"a.npz"}, {"a.npz", {compress = true}}, {"a.safetensors"}}

local function plain(value)
  if ty.is_tensor(value) then return value:totable() end
  local copy = {}
  for key, inner in pairs(value) do copy[key] = plain(inner) end
  return copy
end

describe("saving and loading", function()
  local folder = files.folder()
  local one, two = ty.tensor(1), ty.tensor(2)

  local function round_trip(format, tensor, options)
    local path, is_alone = folder:path(format[1]), format[1] == "a.npy"
    ty.save(path, is_alone and tensor or {x = tensor}, format[2])
    return is_alone and ty.load(path, options) or ty.load(path, options).x
  end

  local function refuses(name, value, options, ...)
    expect.error(function() ty.save(folder:path(name), value, options) end, "save: ", ...)
    assert.are.equal("", folder:shell("ls -A"))
  end

  devices.each("a tensor", function(device, tensor)
    for _, format in ipairs(FORMATS) do
      local title = format[1] .. (format[2] and ", compressed" or "")

      it("keeps every dtype in " .. title, function()
        for _, dtype in ipairs(dtypes.all) do
          if dtype ~= "bfloat16" or format[1] == "a.safetensors" then
            local values = dtypes.samples(dtype)
            expect.values(round_trip(format, tensor(values, dtype), {device = device}), values,
              {dtype = dtype, device = device})
          end
        end
      end)

      it("keeps every shape and layout in " .. title, function()
        for _, shape in ipairs{{}, {2, 0}, {3, 4, 5}} do
          for _, layout in ipairs(layouts.all) do
            local view, values = layouts.build(layout, reference.integers(reference.numel(shape), 0, 90), shape,
              "int32", device)
            expect.values(round_trip(format, view), values, {shape = shape, label = layout})
          end
        end
        expect.tensor(round_trip(format, layouts.over_buffer(3, {1, 2}, {2}, "float64", device)), {1, 2})
      end)
    end

    it("goes in pieces, with no second copy, when it is large", function()
      local large = ty.range(1, 2 * 3 * 500001, {device = device}):view(500001, 3, 2):permute(3, 2, 1)
      local arena = ty.allocator(device)
      collectgarbage()
      arena:reset_peak()
      local before = arena:stats().in_use
      ty.save(folder:path("a.npz"), {x = large})
      assert.is_true(arena:stats().peak_in_use - before < 9 << 20)
      local loaded = ty.load(folder:path("a.npz"), {device = device}).x
      assert.is_true(ty.equal(large, loaded))
      assert.is_true(ty.equal(large, round_trip(FORMATS[4], loaded, {device = device})))
    end)
  end)

  devices.gpu("pinned memory", function(device, tensor)
    it("is saved only once a copy into it has ended", function()
      local arriving = tensor({1, 2, 3}):to{device = "cpu", non_blocking = true}
      local loaded = round_trip(FORMATS[1], arriving, {pinned = true})
      expect.tensor(loaded, {1, 2, 3})
      assert.is_true(loaded:is_pinned())
    end)

    it("is not needed", function()
      ty.allocator("pinned"):set_limit(0)
      finally(function() ty.allocator("pinned"):set_limit(nil) end)
      expect.tensor(round_trip(FORMATS[1], tensor{1, 2, 3}, {device = device}), {1, 2, 3})
    end)
  end)

  for _, name in ipairs{"a.npz", "a.safetensors"} do
    it("gives a list with a gap its length, but not numbers that lie far apart, in " .. name, function()
      ty.save(folder:path(name), {{}, {w = one}, years = {[2020] = one}})
      assert.are.same({{}, {w = 1}, years = {[2020] = 1}}, plain(ty.load(folder:path(name), {nested = true})))
    end)

    it("names nested tables with dots in " .. name, function()
      local model = {layers = {{w = one}, {}, {w = two, b = one}}, [1] = two, ["x.01"] = one}
      ty.save(folder:path(name), setmetatable(model, {__index = error, __pairs = error}))
      assert.are.same({["layers.0.w"] = 1, ["layers.2.w"] = 2, ["layers.2.b"] = 1, ["0"] = 2, ["x.01"] = 1},
        plain(ty.load(folder:path(name))))
      assert.are.same({2, layers = {{w = 1}, {}, {w = 2, b = 1}}, x = {["01"] = 1}},
        plain(ty.load(folder:path(name), {nested = true})))
    end)

    it("keeps names of any text in " .. name, function()
      local saved = {}
      for i, key in ipairs{"", ".", "a/b/", "../c", "é😀", '"\\%s', "\1\n", "d.npy", "metadata", ("n"):rep(60000)} do
        saved[key] = ty.tensor(i)
      end
      ty.save(folder:path(name), saved)
      assert.are.same(plain(saved), plain(ty.load(folder:path(name))))
      ty.save(folder:path(name), {})
      assert.are.same({}, ty.load(folder:path(name)))
    end)

    it("picks tensors by their keys from " .. name, function()
      local path = folder:path(name)
      ty.save(path, {a = one, b = {two}})
      assert.are.same({["b.0"] = 2}, plain(ty.load(path, {keys = {"b.0", "b.0"}})))
      assert.are.same({}, ty.load(path, {keys = {}}))
      expect.error(function() ty.load(path, {keys = {"a", "c"}}) end, "no tensor is named 'c'", "'a', 'b.0'")
      expect.error(function() ty.load(path, {keys = {a = true}}) end, "a list of names")
    end)
  end

  it("cannot nest a name under a tensor", function()
    for _, longer in ipairs{one, ty.tensor(true)} do
      ty.save(folder:path("a.safetensors"), {a = {b = ty.tensor(1.5)}, ["a.b.c"] = longer})
      expect.error(function() ty.load(folder:path("a.safetensors"), {nested = true}) end, "'a.b' is both")
    end
  end)

  it("refuses tables that would not come back", function()
    local cycle, deep, freed = {inner = {}}, {one}, ty.ones(1)
    cycle.inner[1] = cycle
    for _ = 1, 100 do deep = {deep} end
    freed:free()
    refuses("a.npz", cycle, nil, "contains itself, as value.inner[1]")
    refuses("a.npz", deep, nil, "100 levels")
    refuses("a.npz", {a = {b = one}, ["a.b"] = two}, nil, "two of the name", "'a.b'")
    refuses("a.npz", {one, ["0"] = two}, nil, "two of the name", "'0'")
    refuses("a.npz", {a = {rate = 0.5}}, nil, "value.a.rate", "0.5")
    refuses("a.npz", {optimizer = ty.optim.sgd(ty.ones(1))}, nil, "save optimizer:state()")
    refuses("a.npz", {a = freed}, nil, "value.a has been freed")
    for _, key in ipairs{0, -1, 1.5, true, "a\0b"} do
      refuses("a.npz", {a = {[key] = one}}, nil, "a key must", "value.a")
    end
  end)

  it("refuses names and metadata that the format would change", function()
    refuses("a.npz", {["\xff"] = one}, nil, "not UTF-8")
    refuses("a.npz", {a = one, ["a.npy"] = two}, nil, "could not tell")
    refuses("a.npz", {["é\1"] = one}, nil, "control characters")
    refuses("a.npz", {["__MACOSX/a"] = one}, nil, "macOS")
    refuses("a.npz", {[("n"):rep(65532)] = one}, nil, "at most 65531 bytes")
    refuses("a.safetensors", {__metadata__ = one}, nil, "keeps that name")
    refuses("a.safetensors", {}, {metadata = {epoch = 3}}, "a string", "'epoch'")
    refuses("a.safetensors", {}, {metadata = {"first"}}, "a key of the metadata")
    refuses("a.safetensors", {}, {metadata = {note = "\xff"}}, "'note'", "not UTF-8")
  end)

  it("names the format that has what this one lacks", function()
    refuses("a.npy", one:to("bfloat16"), nil, "bfloat16", ".safetensors")
    refuses("a.npz", {a = one, w = one:to("bfloat16")}, nil, "'w'", ".safetensors")
    refuses("a.safetensors", {words = ty.tensor{"a"}}, nil, "'words'", ".npz")
    refuses("a.npy", {one}, nil, ".npz or .safetensors")
    refuses("a.npz", one, nil, ".npy")
    refuses("a.npz", {one}, {metadata = {a = "b"}}, ".safetensors")
    refuses("a.safetensors", {one}, {compress = true}, ".npz")
    refuses("a.pt", one, nil, ".npy, .npz", ".gguf", ".safetensors")
    refuses("a.npz", {one}, {compressed = true}, "unknown option 'compressed'")
  end)

  it("says what a file is when its name misleads", function()
    for _, name in ipairs{"a.npy", "a.npz", "a.safetensors", "a.json", "a.bin"} do
      folder:refuses(name, "version 1\noid sha256:0123\nsize 9\n", "Git LFS")
      folder:refuses(name, "<!DOCTYPE html>", "web page")
    end
    for _, name in ipairs{"a.npy", "a.npz", "a.safetensors"} do
      folder:refuses(name, "Entry not found", "looks like text")
    end
  end)

  it("refuses what is not a regular file, without waiting for it", function()
    folder:shell("mkdir folder.npy && mkfifo pipe.npy && ln -s loop.npy loop.npy")
    for name, cause in pairs{["folder.npy"] = "Is a directory", ["pipe.npy"] = "not a regular file",
                             ["loop.npy"] = "symbolic links", ["absent/a.npy"] = "No such file"} do
      expect.error(function() ty.load(folder:path(name)) end, name, cause)
      expect.error(function() ty.save(folder:path(name), one) end, name, cause)
    end
  end)

  it("takes no more memory than the tensors, and gives all back after a failure", function()
    ty.save(folder:path("a.safetensors"), {ty.ones(1 << 20), ty.ones(1 << 20)})
    local arena = ty.arena{limit = 8 << 20}
    ty.scope(function() ty.load(folder:path("a.safetensors"), {allocator = arena}) end)
    arena:set_limit(6 << 20)
    expect.error(function() ty.load(folder:path("a.safetensors"), {allocator = arena}) end, "out of memory")
    assert.are.equal(0, arena:stats().in_use)
  end)
end)

describe("a save", function()
  local folder = files.folder()

  local function expect_untouched(name)
    assert.are.equal(name, folder:shell("ls -A"))
    assert.are.equal("old", folder:read(name))
  end

  local function start(before, source)
    local script = process.write_file(("package.path, package.cpath = %q, %q; local ty = require 'tycho'; %s"):format(
      package.path, package.cpath, source))
    finally(function() os.remove(script) end)
    return assert(io.popen(("%s && exec lua5.4 '%s' 2>&1"):format(before, script)))
  end

  for name, value in pairs{["a.npy"] = "t", ["a.npz"] = "{t}", ["a.safetensors"] = "{t}"} do
    it("that runs out of room leaves the old " .. name .. " and nothing else", function()
      local child <close> = start("ulimit -f 64", ("local t = ty.ones(1 << 20) print(pcall(ty.save, %q, %s))"):format(
        folder:write(name, "old"), value))
      expect.contains(child:read("a"), "false", name .. ": File too large")
      expect_untouched(name)
    end)
  end

  it("that is killed leaves the old file and nothing else", function()
    local child <close> = start("echo $$", ("ty.save(%q, {ty.ones(1):expand(1 << 34)}, {compress = true})"):format(
      folder:write("a.npz", "old")))
    local id = child:read("l")
    files.shell("until ls -l /proc/%s/fd | grep -q '%s'; do sleep 0.01; [ -e /proc/%s/fd/1 ] || exit 1; done; " ..
      "sleep 0.05; kill -9 %s", id, folder.root, id, id)
    assert.are.equal("", child:read("a"))
    expect_untouched("a.npz")
  end)

  it("keeps the old file's permissions, and gives a new file the usual ones", function()
    folder:shell("touch old.npy usual && chmod 640 old.npy")
    for _, name in ipairs{"old.npy", "new.npy"} do ty.save(folder:path(name), ty.ones(1)) end
    assert.are.equal("640", folder:shell("stat -c %a old.npy"))
    assert.are.equal(folder:shell("stat -c %a usual"), folder:shell("stat -c %a new.npy"))
  end)

  it("writes where symbolic links lead, whether or not a file is there", function()
    folder:shell("mkdir runs && ln -s runs/last latest.npy && ln -s 7.npy runs/last")
    for value = 1, 2 do
      ty.save(folder:path("latest.npy"), ty.tensor(value))
      expect.tensor(ty.load(folder:path("runs/7.npy")), value)
    end
    assert.are.equal("runs/last\n7.npy", folder:shell("readlink latest.npy runs/last"))
  end)

  it("takes the longest name that a file can have", function()
    local path = folder:path(("n"):rep(251) .. ".npy")
    ty.save(path, ty.tensor(3))
    expect.tensor(ty.load(path), 3)
  end)
end)
