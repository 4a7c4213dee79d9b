"""PyTorch's side of the rows for attention, each with its fastest backend. attention.lua has Tycho's."""

# The name, the shape of q, k and v, their dtype, and whether keys are padded. The others are causal.
CASES = [
    ("attention", (16, 12, 1024, 64), "bfloat16", False),
    ("attention_long", (4, 16, 8192, 128), "bfloat16", False),
    ("attention_float32", (8, 12, 1024, 64), "float32", False),
    ("attention_padded", (64, 12, 256, 64), "bfloat16", True),
]


def set_up(with_gradients):
    """`padding` has how many keys at the end of each batch are hidden."""

    def make_step(torch, q, k, v, padding=None):
        from torch.nn.attention import SDPBackend, sdpa_kernel

        fastest = SDPBackend.EFFICIENT_ATTENTION if q.dtype == torch.float32 else SDPBackend.CUDNN_ATTENTION
        backend = fastest if q.is_cuda else SDPBackend.FLASH_ATTENTION
        keys = k.shape[-2]
        mask = None if padding is None else torch.arange(keys, device=q.device) < keys - padding
        gradient, inputs = v.clone(), [x.requires_grad_(with_gradients) for x in (q, k, v)]

        def step(_):
            with sdpa_kernel(backend):
                result = torch.nn.functional.scaled_dot_product_attention(*inputs, mask, is_causal=mask is None)
            return torch.autograd.grad(result, inputs, gradient)[0] if with_gradients else result

        return step

    return make_step


def rows(device, Row, Input):
    for name, shape, dtype, is_padded in CASES:
        batch, heads, length, head_dim = shape
        if device == "cpu" and dtype != "float32":
            continue
        inputs = [Input(shape, dtype)] * 3 + [Input((batch, 1, 1, 1), positions_in=length // 2)] * is_padded
        flops = batch * heads * length**2 * head_dim * (4 if is_padded else 2)
        yield Row(name, inputs, set_up(False), only_torch=True, flops=flops, first_steps=1)
        yield Row(name + "_gradient", inputs, set_up(True), only_torch=True, flops=3.5 * flops, first_steps=1)
