---@meta _
-- These files describe the public interface to editors. Lua never loads them. The build adds one for each family of
-- operations.

---What is both `ty.f(t, ...)` and `t:f(...)`.
---@class tycho.Operations

---Tensors on the CPU and on CUDA GPUs. Positions and dimensions count from 1, and from -1 at the end.
---@class tycho: tycho.Operations
---@field version string Tycho's version.
---@field cuda tycho.Cuda GPUs, streams, events and kernels; called, it is a tensor's `cuda`.
---@field memory tycho.Memory Reports on the memory that tensors hold.
---@field blas tycho.Blas The routines of BLAS, on any strides.
---@field linalg tycho.Linalg Solutions and factorizations, for a matrix or a batch of them, in float32 or float64.
---@field fft tycho.Fft Fourier transforms, their frequencies and windows.
---@field nn tycho.Nn What neural networks are made of.
---@field hub tycho.Hub Downloads from Hugging Face.
---@field text tycho.Text Language models and their tokenizers.
---@field optim tycho.Optim Optimisers, and the clipping of gradients.
---@field tree tycho.Trees Nested tables of tensors, as a whole.
local ty = {}

---An array with a dtype, a shape and a device. Its operators work elementwise.
---@class tycho.Tensor: tycho.Operations
---@field [integer|table|tycho.Tensor] any
---@operator add(tycho.Operand): tycho.Tensor
---@operator sub(tycho.Operand): tycho.Tensor
---@operator mul(tycho.Operand): tycho.Tensor
---@operator div(tycho.Operand): tycho.Tensor
---@operator idiv(tycho.Operand): tycho.Tensor
---@operator mod(tycho.Operand): tycho.Tensor
---@operator pow(tycho.Operand): tycho.Tensor
---@operator band(tycho.Operand): tycho.Tensor
---@operator bor(tycho.Operand): tycho.Tensor
---@operator bxor(tycho.Operand): tycho.Tensor
---@operator shl(tycho.Operand): tycho.Tensor
---@operator shr(tycho.Operand): tycho.Tensor
---@operator unm: tycho.Tensor
---@operator bnot: tycho.Tensor
---@operator len: integer

---@alias tycho.Dtype
---| "bool"
---| "int8"
---| "int16"
---| "int32"
---| "int64"
---| "uint8"
---| "uint16"
---| "uint32"
---| "uint64"
---| "float16"
---| "bfloat16"
---| "float32"
---| "float64"
---| "complex64"
---| "complex128"
---| "string"

---@alias tycho.Device "cpu"|"cuda"|"cuda:0"|string
---@alias tycho.Value number|boolean|string
---@alias tycho.Operand tycho.Tensor|tycho.Value

---Integers, one alone or in a list, which may hold the options too.
---@alias tycho.Integers integer|table

---@class tycho.Out
---@field out? tycho.Tensor Takes the result, and must have its shape.

---Gives monotonic seconds, from an arbitrary start.
---@return number
function ty.clock() end

---Sets the threads that CPU operations and BLAS use, in the whole process.
---@param count integer
function ty.set_threads(count) end

---Gives the dtype of floats that have no other to follow, as in `ty.zeros(3)` or `ty.tensor{0.5}`.
---@return "float32"|"float64"
function ty.default_dtype() end

---Sets the default dtype of this Lua state, and returns the previous one. It is float32 at first.
---@param dtype "float32"|"float64"
---@return "float32"|"float64"
function ty.set_default_dtype(dtype) end

---Sets the default dtype for this coroutine, until the block ends: `local _ <close> = ty.use_dtype "float64"`.
---@param dtype "float32"|"float64"
---@return tycho.Guard
---@nodiscard
function ty.use_dtype(dtype) end

---@class tycho.Info
---@field version string
---@field isa string The CPU's vector instructions in use.
---@field threads integer
---@field blas? string
---@field blas_kernel? string
---@field no_blas_reason? string
---@field gpus tycho.GpuProperties[]
---@field no_gpu_reason? string

---Gives the version, the CPU, the BLAS and the GPUs, as a table that prints.
---@return tycho.Info
function ty.info() end

---@class tycho.PrintOptions
---@field precision? integer The most decimals shown; 4 at first.
---@field threshold? integer Tensors with more elements are summarised; 1000 at first.
---@field edge_items? integer The items that a summary shows at each end of a dimension; 3 at first.
---@field line_width? integer Where rows wrap; 80 at first.

---Changes how tensors print, and returns the previous options.
---@param options? tycho.PrintOptions
---@return tycho.PrintOptions
function ty.print_options(options) end
