---@meta _

---@class tycho
---@field linalg tycho.Linalg Solutions and factorizations, for batches of matrices.

---Each takes a matrix or a batch of them, in float32 or float64.
---@class tycho.Linalg
local linalg = {}

---@class tycho.Inv: tycho.Out
---@field check? boolean With false, the condition is not estimated, and only a pivot of exactly 0 is an error.

---@class tycho.Solve: tycho.Inv
---@field left? boolean With false, solves x a = b.

---@class tycho.Cholesky: tycho.Out
---@field upper? boolean Reads the upper triangle, and gives the transpose of L.

---@class tycho.Pinv: tycho.Out
---@field atol? number Singular values up to this count as 0.
---@field rtol? number And so do those up to this share of the largest.
---@field hermitian? boolean Takes a for symmetric, and reads its lower triangle.

---Gives the x of a x = b, for vectors or matrices b; a singular a is an error.
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param options? tycho.Solve
---@return tycho.Tensor
function linalg.solve(a, b, options) end

---Gives the inverse; a singular matrix is an error.
---@param a tycho.Tensor
---@param options? tycho.Inv
---@return tycho.Tensor
function linalg.inv(a, options) end

---Gives the determinant.
---@param a tycho.Tensor
---@param options? tycho.Out
---@return tycho.Tensor
function linalg.det(a, options) end

---Gives the determinant's sign, and the logarithm of its magnitude.
---@param a tycho.Tensor
---@return tycho.Tensor sign
---@return tycho.Tensor logarithm
function linalg.slogdet(a) end

---Gives the lower triangular L whose product with its transpose is a, which must be positive definite.
---@param a tycho.Tensor
---@param options? tycho.Cholesky
---@return tycho.Tensor
function linalg.cholesky(a, options) end

---Factors a into orthonormal columns and an upper triangle.
---@param a tycho.Tensor
---@param options? {mode?: "reduced"|"complete"|"r"}
---@return tycho.Tensor q
---@return tycho.Tensor r
function linalg.qr(a, options) end

---Factors a into u, descending singular values and vh; u and vh are square unless told.
---@param a tycho.Tensor
---@param options? {full_matrices?: boolean}
---@return tycho.Tensor u
---@return tycho.Tensor values
---@return tycho.Tensor vh
function linalg.svd(a, options) end

---Gives the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.
---@param a tycho.Tensor
---@param options? {UPLO?: "L"|"U"} Which triangle is read: the lower unless told.
---@return tycho.Tensor values
---@return tycho.Tensor vectors
function linalg.eigh(a, options) end

---Gives the shortest x that brings a x nearest to b, for any shape and rank.
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param options? {rcond?: number} Singular values up to that share of the largest count as 0.
---@return tycho.Tensor solution
---@return tycho.Tensor residuals The sum of the squared errors of each column.
---@return tycho.Tensor rank
---@return tycho.Tensor singular_values
function linalg.lstsq(a, b, options) end

---Gives the Moore-Penrose pseudoinverse.
---@param a tycho.Tensor
---@param options? tycho.Pinv
---@return tycho.Tensor
function linalg.pinv(a, options) end

---Counts the singular values that pinv keeps.
---@param a tycho.Tensor
---@param options? {atol?: number, rtol?: number}
---@return tycho.Tensor
function linalg.matrix_rank(a, options) end
