"""The rows of a sweep: each call in each shape, dtype and layout, and then its gradient."""
import math
from dataclasses import dataclass, replace

from calls import Call, Key, Tensor, calls_of

SHAPES = ("small", "square", "tall", "wide")
LAYOUTS = ("contiguous", "transposed", "strided")
SHORT_SIDE = 16
POOL_STEP = 100003  # from one operand's numbers to the next one's

PRODUCTS = {"matmul", "addmm", "nn.linear", "tensordot", "ty.einsum", "matrix_power", "cov", "corrcoef", "dot",
            "blas.dot", "blas.gemm_", "blas.gemv_", "nn.attention"}


@dataclass(frozen=True)
class Operand:
    """The arguments of make_operand, on either side."""
    shape: tuple
    skip: int
    recipe: str
    dtype: str
    layout: str
    on_host: bool


@dataclass
class Row:
    name: str
    call: Call  # with an Operand for each Tensor
    operands: list
    wanted: list  # the places among the operands of those whose gradient is timed; empty for the call itself
    shape: str
    dtype: str
    layout: str

    @property
    def title(self):
        return self.name + f" ({self.call.label})" * bool(self.call.label) + " gradient" * bool(self.wanted)

    @property
    def group(self):
        """The rows of a group share most of their operands."""
        return self.shape, self.dtype, self.layout

    @property
    def writes(self):
        return self.name.endswith("_") or self.name == "__newindex"

    def is_apart(self, device):
        """PyTorch gives these to oneDNN, whose speed depends on the processor, so they have a mean of their own."""
        return device == "cpu" and (self.name == "nn.conv2d" or self.name in PRODUCTS and self.dtype == "bfloat16")


def sides(shape, elements):
    side, long_side = math.isqrt(elements) // SHORT_SIDE * SHORT_SIDE, elements // SHORT_SIDE
    return dict(small=(8, 8), square=(side, side), tall=(long_side, SHORT_SIDE), wide=(SHORT_SIDE, long_side))[shape]


def rows_of(declaration, call, shape, dtype, layout):
    """The first of the largest operands gets the layout. There are no rows if that would change nothing."""
    tensors, operands = [], []

    def visit(value, leaf):
        if isinstance(value, Key):
            return Key(visit(value.entries, leaf))
        if isinstance(value, (list, tuple)):
            return type(value)(visit(entry, leaf) for entry in value)
        return leaf(value) if isinstance(value, Tensor) else value

    visit(call.arguments, tensors.append)
    laid_out = max(range(len(tensors)), key=lambda i: (not tensors[i].dtype, math.prod(tensors[i].shape)), default=None)
    if layout != "contiguous" and (laid_out is None or call.is_packed
                                   or layout == "transposed" and len(tensors[laid_out].shape) < 2):
        return []

    def make(tensor):
        recipe = tensor.recipe if tensor.dtype or "int" not in dtype else tensor.integer_recipe
        own_layout = layout if len(operands) == laid_out else "contiguous"
        operands.append(Operand(tensor.shape, len(operands) * POOL_STEP, recipe, tensor.dtype or dtype, own_layout,
                                tensor.on_host))
        return operands[-1]

    call = replace(call, arguments=visit(call.arguments, make))
    row = Row(declaration["name"], call, operands, [], shape, dtype, layout)
    wanted = [i for i, tensor in enumerate(tensors) if tensor.has_gradient and not tensor.dtype]
    has_gradient = declaration["has_gradient"] and call.has_gradient and wanted and "int" not in dtype
    return [row, replace(row, wanted=wanted)] if has_gradient else [row]


def identity(declaration, row):
    """Rows that would do the same work have the same. To a formula, contiguous operands of one shape are vectors."""
    shapes = {operand.shape for operand in row.operands}
    is_flat = "rule" in declaration and row.layout == "contiguous" and len(shapes) == 1
    return row.title, row.dtype, row.layout, row.shape == "small" if is_flat else repr(row.call.arguments)


def all_rows(declaration, options):
    """Unless told otherwise, only float32 gets other layouts than the contiguous one."""
    rows = {}
    for shape in options.shapes:
        for call in calls_of(declaration, *sides(shape, options.elements)):
            for dtype in call.dtypes if options.device != "cpu" or not call.needs_gpu else ():
                for layout in options.layouts if options.every_layout or dtype == "float32" else LAYOUTS[:1]:
                    if dtype in options.dtypes and layout in options.layouts:
                        for row in rows_of(declaration, call, shape, dtype, layout):
                            rows.setdefault(identity(declaration, row), row)
    return list(rows.values())
