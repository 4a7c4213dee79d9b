---@meta _

---@class tycho
local ty = {}

---@class tycho.LoadOptions: tycho.Place
---@field format? string Such as `"npy"`; at first the file's contents decide.
---@field dtype? tycho.Dtype Converts the numbers. A float one leaves the integers of a checkpoint as they are.
---@field keys? string[] The whole names of the tensors to read; all at first.
---@field nested? boolean Splits names at their dots into nested tables, where 0 becomes position 1.
---@field metadata? boolean With `false` it is not read.

---@class tycho.SaveOptions
---@field format? string Such as `"npy"`; at first the extension decides.
---@field metadata? table<string, any> Strings for `.safetensors`; for `.gguf` also numbers, booleans and lists.
---@field compress? boolean For `.npz`.

---Reads `.npy`, `.npz`, `.gguf`, `.safetensors` or the `.json` index of its shards, and any other file as IDX.
---@param path string
---@param options? tycho.LoadOptions
---@return any value A tensor from `.npy` and IDX, and otherwise a table of tensors by name.
---@return table<string, any>? metadata
function ty.load(path, options) end

---Writes a tensor as `.npy`, or tables of them as `.npz`, `.safetensors` or `.gguf`.
---A failure leaves the old file whole.
---@param path string
---@param value tycho.Tensor|table Nested tables are saved under dotted names, and lists count from 0.
---@param options? tycho.SaveOptions
function ty.save(path, value, options) end
