---@meta _

---@class tycho
local ty = {}

---@class tycho.LoadOptions: tycho.Place
---@field format? string Such as `"npy"`; at first the file's contents decide.
---@field dtype? tycho.Dtype Converts the numbers. A float one leaves the integers of a checkpoint as they are.
---@field keys? string[] The whole names of the tensors to read; all at first.
---@field nested? boolean Splits names at their dots into nested tables, where 0 becomes position 1.
---@field metadata? boolean With `false` it is not read.
---@field encoding? string Of a CSV file, as iconv names it; at first UTF-8, or what a byte order mark says.
---@field delimiter? string The character between a CSV file's cells; at first it is inferred, as are the next three.
---@field decimal? "."|"," The decimal mark.
---@field header? boolean|string[] Whether a row names the columns, or the names for a file that has no such row.
---@field skip? integer The number of lines above the table.
---@field strings? string[] The columns of a CSV file to read as text.
---@field missing? string[] Further cells that stand for NaN, such as `"?"`.

---@class tycho.SaveOptions
---@field format? string Such as `"npy"`; at first the extension decides.
---@field metadata? table<string, any> Strings for `.safetensors`; for `.gguf` also numbers, booleans and lists.
---@field compress? boolean For `.npz`.
---@field columns? string[] For `.csv` and `.tsv`: the order of a table's columns, or the names of a matrix's.
---@field quality? integer For JPEG, from 1 to 100; at first 95.
---@field sample_rate? integer For sound, which needs it.
---@field bits? integer For WAV and FLAC, stores integers of 16 or 24 bits, or for WAV of 32.

---Reads `.npy`, `.npz`, `.safetensors`, GGUF, a PyTorch checkpoint, an index of shards, IDX, CSV, a picture or a sound.
---The file's contents decide its format, and it may be gzipped.
---@param path string A file, or the folder of a model.
---@param options? tycho.LoadOptions
---@return any value A table of tensors by name, or one tensor if the file has no names.
---@return table<string, any>? metadata Or a checkpoint's other values, a table's `columns`, or a `sample_rate`.
function ty.load(path, options) end

---Writes a tensor as `.npy`, CSV, a picture or a sound, or tables of them as `.npz`, `.safetensors`, `.gguf` or CSV.
---A failure leaves the old file whole.
---@param path string
---@param value tycho.Tensor|table Nested tables are saved under dotted names, and lists count from 0.
---@param options? tycho.SaveOptions
function ty.save(path, value, options) end
