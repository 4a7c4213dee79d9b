---@meta _

---@class tycho
local ty = {}

---A matrix in a few bits for each element, which `nn.linear` and `nn.embedding` take for a weight.
---@class tycho.Quantized
local quantized = {}

---@alias tycho.QuantizedFormat "q4_0"|"q5_0"|"q8_0"|"q4_k"|"q5_k"|"q6_k"

---Packs a matrix of floats. Its width must be a multiple of 32, or of 256 for the formats that end in `k`.
---@param weight tycho.Tensor
---@param format tycho.QuantizedFormat|string In lower or upper case.
---@return tycho.Quantized
function ty.quantize(weight, format) end

---Gives the values that it stands for.
---@param dtype? tycho.Dtype Any float; `float32` at first.
---@return tycho.Tensor
function quantized:dequantize(dtype) end

---Gives its rows and columns.
---@return tycho.Shape
function quantized:shape() end

---Gives 2.
---@return integer
function quantized:dim() end

---Gives the size of one dimension.
---@param dim integer
---@return integer
function quantized:size(dim) end

---Gives the number of its elements.
---@return integer
function quantized:numel() end

---Gives the memory that it takes, for which its rows are rounded up to a multiple of 16.
---@return integer
function quantized:nbytes() end

---Gives the name of its format, in lower case.
---@return tycho.QuantizedFormat
function quantized:format() end

---Gives the name of its device.
---@return string
function quantized:device() end

---Gives a copy on that device, or itself if it is there.
---@param device string
---@return tycho.Quantized
function quantized:to(device) end

---Is `to("cpu")`.
---@return tycho.Quantized
function quantized:cpu() end

---Is `to("cuda")`, or takes the GPU of that number.
---@param index? integer
---@return tycho.Quantized
function quantized:cuda(index) end

---Gives a copy.
---@return tycho.Quantized
function quantized:clone() end

---Gives a quantised matrix of the rows at those positions, with the same values. The CPU does the work.
---@param dim integer Only 1.
---@param index tycho.Tensor
---@return tycho.Quantized
function quantized:index_select(dim, index) end

---Lets it outlive every scope, as for a tensor.
---@return tycho.Quantized
function quantized:keep() end

---Frees its memory now.
function quantized:free() end
