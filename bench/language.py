"""PyTorch's side of the rows that train GPT-2 124M and run BERT-base. language.lua has Tycho's."""

LAYERS, HEADS, WIDTH = 12, 12, 768
SPREAD, NOISE_STEP = 0.02, 1009
NOISE = 40_000_000  # enough for the largest matrix


def module(nn, forward, **parts):
    made = type("Module", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        made.add_module(name, part)
    return made


def blocks(nn, make_block):
    return nn.ModuleList(make_block() for _ in range(LAYERS))


def initialised(torch, make_model, noise):
    with noise.device:
        model = make_model(torch.nn, torch.nn.functional)
    for name, tensor in model.state_dict().items():
        start = sum(byte * i for i, byte in enumerate(name.encode(), 1)) + NOISE_STEP - 1
        if tensor.dim() > 1:
            tensor.copy_(noise[start : start + tensor.numel()].view(tensor.shape) * SPREAD)
        elif name.endswith("bias"):
            tensor.zero_()
    return model


def heads(x):
    return x.unflatten(2, (HEADS, -1)).transpose(1, 2)


def gpt_training(vocabulary, prepare):
    def make_model(nn, F):
        def run_block(self, x):
            q, k, v = map(heads, self.qkv(self.attention_norm(x)).split(WIDTH, 2))
            x = x + self.mix(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
            return x + self.down(F.gelu(self.up(self.mlp_norm(x)), approximate="tanh"))

        def make_block():
            return module(nn, run_block, attention_norm=nn.LayerNorm(WIDTH), qkv=nn.Linear(WIDTH, 3 * WIDTH),
                          mix=nn.Linear(WIDTH, WIDTH), mlp_norm=nn.LayerNorm(WIDTH), up=nn.Linear(WIDTH, 4 * WIDTH),
                          down=nn.Linear(4 * WIDTH, WIDTH))

        def loss_of(self, tokens, targets):
            x = self.tokens(tokens) + self.positions.weight
            for block in self.blocks:
                x = block(x)
            return F.cross_entropy(F.linear(self.last_norm(x), self.tokens.weight).flatten(0, 1), targets.flatten())

        return module(nn, loss_of, tokens=nn.Embedding(vocabulary, WIDTH), positions=nn.Embedding(1024, WIDTH),
                      blocks=blocks(nn, make_block), last_norm=nn.LayerNorm(WIDTH))

    def set_up(torch, tokens, targets, noise):
        model = initialised(torch, make_model, noise)
        optimizer, loss_of = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True), prepare(torch, model)

        def step(_):
            with torch.autocast("cuda", torch.bfloat16):
                loss = loss_of(tokens, targets)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach()

        return step

    return set_up


def bert(prepare):
    def make_model(nn, F):
        def run_layer(self, x, mask):
            mixed = F.scaled_dot_product_attention(heads(self.query(x)), heads(self.key(x)), heads(self.value(x)), mask)
            x = self.attention_norm(x + self.mix(mixed.transpose(1, 2).flatten(2)))
            return self.mlp_norm(x + self.down(F.gelu(self.up(x))))

        def make_layer():
            squares = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value", "mix")}
            return module(nn, run_layer, **squares, attention_norm=nn.LayerNorm(WIDTH), up=nn.Linear(WIDTH, 4 * WIDTH),
                          down=nn.Linear(4 * WIDTH, WIDTH), mlp_norm=nn.LayerNorm(WIDTH))

        def encode(self, tokens, is_text):
            x = self.norm(self.tokens(tokens) + self.positions.weight[: tokens.shape[1]])
            for layer in self.blocks:
                x = layer(x, is_text[:, None, None])
            return x

        return module(nn, encode, tokens=nn.Embedding(30522, WIDTH), positions=nn.Embedding(512, WIDTH),
                      norm=nn.LayerNorm(WIDTH), blocks=blocks(nn, make_layer))

    def set_up(torch, tokens, paddings, noise):
        encode, length = prepare(torch, initialised(torch, make_model, noise).bfloat16()), tokens.shape[1]
        is_text = torch.arange(length, device=noise.device) < length - paddings
        return torch.no_grad()(lambda _: encode(tokens, is_text))

    return set_up
