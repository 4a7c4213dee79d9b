---@meta _

---@class tycho
---@field blas tycho.Blas The routines of BLAS, on any strides.

---@class tycho.Blas
local blas = {}

---@class tycho.BlasScales
---@field alpha? number Scales the product; 1 unless told.
---@field beta? number Scales the old values; 0 unless told, and then they are not read.

---@class tycho.Syrk: tycho.BlasScales
---@field upper? boolean Writes the upper triangle, not the lower.

---@class tycho.Trsm
---@field alpha? number Scales b.
---@field upper? boolean Reads the upper triangle of a, not the lower.
---@field left? boolean With false, solves x a = alpha b.
---@field unitriangular? boolean Takes the diagonal of a for ones.

---Gives the inner product of two vectors.
---@param x tycho.Tensor
---@param y tycho.Tensor
---@return tycho.Tensor
function blas.dot(x, y) end

---Gives a vector's length, with no overflow on the way.
---@param x tycho.Tensor
---@return tycho.Tensor
function blas.nrm2(x) end

---Sums a vector's magnitudes.
---@param x tycho.Tensor
---@return tycho.Tensor
function blas.asum(x) end

---Gives the position of a vector's first largest magnitude, or of its first NaN.
---@param x tycho.Tensor
---@return tycho.Tensor
function blas.iamax(x) end

---Adds alpha * x to y.
---@param y tycho.Tensor
---@param alpha number
---@param x tycho.Tensor
---@return tycho.Tensor y
function blas.axpy_(y, alpha, x) end

---Multiplies x by alpha.
---@param x tycho.Tensor
---@param alpha number
---@return tycho.Tensor x
function blas.scal_(x, alpha) end

---Adds alpha times the outer product of x and y to a.
---@param a tycho.Tensor
---@param alpha number
---@param x tycho.Tensor
---@param y tycho.Tensor
---@return tycho.Tensor a
function blas.ger_(a, alpha, x, y) end

---Sets the vector y to alpha * a:matmul(x) + beta * y.
---@param y tycho.Tensor
---@param a tycho.Tensor
---@param x tycho.Tensor
---@param options? tycho.BlasScales
---@return tycho.Tensor y
function blas.gemv_(y, a, x, options) end

---Sets the matrix c to alpha * a:matmul(b) + beta * c.
---@param c tycho.Tensor
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param options? tycho.BlasScales
---@return tycho.Tensor c
function blas.gemm_(c, a, b, options) end

---Sets one triangle of c to that of alpha * a:matmul(a:t()) + beta * c.
---@param c tycho.Tensor
---@param a tycho.Tensor
---@param options? tycho.Syrk
---@return tycho.Tensor c
function blas.syrk_(c, a, options) end

---Replaces b by the x of a x = alpha b, for a triangular a.
---@param b tycho.Tensor
---@param a tycho.Tensor
---@param options? tycho.Trsm
---@return tycho.Tensor b
function blas.trsm_(b, a, options) end
