"""Trains small models in Tycho and in PyTorch from the same weights and batches, and compares each step's loss.

Tycho loads PyTorch's state_dict at the start, and PyTorch loads Tycho's at the end, where both then evaluate it.
Then come the recipes: groups, schedules, freezing, padding, micro-batches and autocast.
Run it through `make differential-training ARGS='...'`. It needs the packages torch and safetensors.
"""
import argparse
import itertools
import os
import subprocess
import sys
import tempfile

import torch
from safetensors.torch import load_file, save_file
from torch import nn

STEPS, BATCH = 20, 64
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-9}


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.head = nn.Embedding(10, 16), nn.LayerNorm(16), nn.Linear(16, 10)
        self.head.weight = self.embed.weight

    def forward(self, x):
        return self.head(self.norm(self.embed(x).mean(1)))


def mlp():
    """Narrow: among a million inputs of ReLUs, rounding flips the sign of one, and Adam then magnifies that."""
    layers = nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)
    return nn.Sequential(*layers), torch.randn(STEPS, BATCH, 784)


def cnn():
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 5, stride=2, groups=2), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(64, 10),
    ), torch.randn(STEPS, BATCH, 1, 28, 28)


def tied():
    return Tied(), torch.randint(10, (STEPS, BATCH, 3))


OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adamw": lambda parameters: torch.optim.AdamW(parameters, weight_decay=0.1),
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.02, momentum=0.9, nesterov=True, weight_decay=0.01),
}


def train(model, optimizer_name, x, y):
    optimizer, losses = OPTIMIZERS[optimizer_name](model.parameters()), []
    for inputs, labels in zip(x, y):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        if optimizer_name == "sgd":
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def compare(make_model, optimizer_name, device, folder):
    """Gives the largest differences: in the losses, in the running statistics, and in the logits of Tycho's model."""
    model, x = make_model()
    y = x.flatten(2)[..., :10].argmax(2)  # something to learn
    save_file({name: tensor.clone() for name, tensor in model.state_dict().items()}, f"{folder}/start.safetensors")
    save_file({"x": x, "y": y}, f"{folder}/data.safetensors")
    worker = [os.environ.get("LUA", "lua5.4"), __file__.removesuffix(".py") + ".lua"]
    dtype = str(torch.get_default_dtype()).removeprefix("torch.")
    subprocess.run([*worker, make_model.__name__, optimizer_name, dtype, device, folder], check=True)
    ours, state = load_file(f"{folder}/results.safetensors"), load_file(f"{folder}/end.safetensors")

    losses = (train_by_recipe if optimizer_name in RECIPES else train)(model, optimizer_name, x, y)
    differences = {"losses": ours["losses"] - losses}
    if buffers := [(state[name] - buffer).flatten() for name, buffer in model.named_buffers()]:
        differences["statistics"] = torch.cat(buffers)
    model.load_state_dict(state)
    differences["logits"] = ours["logits"] - model.eval()(x[0])
    return {name: difference.abs().max().item() for name, difference in differences.items()}


def padded():
    model = Tied()
    model.embed.padding_idx = 3
    return model, torch.randint(10, (STEPS, BATCH, 3))


# A model, the dtype of its products or None, and the tolerance. Each is trained as train_by_recipe says.
RECIPES = {
    "groups": (cnn, None, 1e-9),
    "schedule": (mlp, None, 1e-9),
    "freezing": (mlp, None, 1e-9),
    "padding": (padded, None, 1e-9),
    "accumulation": (tied, None, 1e-9),
    "bfloat16": (mlp, torch.bfloat16, 1e-2),
    "bfloat16_cnn": (cnn, torch.bfloat16, 1e-2),
    "float16": (tied, torch.float16, 1e-2),
}


def train_by_recipe(model, recipe, x, y):
    parameters, losses, half = list(model.parameters()), [], RECIPES[recipe][1]
    groups = [{"params": [p for p in parameters if p.dim() >= 2]},
              {"params": [p for p in parameters if p.dim() < 2], "weight_decay": 0, "lr": 0.01, "betas": (0.8, 0.9)}]
    optimizer = torch.optim.AdamW(groups if recipe == "groups" else parameters, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 6, 0.5)
    scaler = torch.amp.GradScaler("cpu", 2.0**20, growth_interval=4, enabled=recipe == "float16")
    parts = 4 if recipe == "accumulation" else 1
    for step, (inputs, labels) in enumerate(zip(x, y), 1):
        if recipe == "freezing":
            model[0].requires_grad_(5 < step <= 15)
        optimizer.zero_grad()
        losses.append(0)
        for some_inputs, some_labels in zip(inputs.chunk(parts), labels.chunk(parts)):
            with torch.autocast("cpu", half, enabled=half is not None):
                loss = nn.functional.cross_entropy(model(some_inputs), some_labels) / parts
            scaler.scale(loss).backward()
            losses[-1] += loss.item()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(parameters, 0.5)
        scaler.step(optimizer)
        scaler.update()
        if recipe == "schedule":
            schedule.step()
    return torch.tensor(losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="Tycho's: PyTorch stays on the CPU, where it rounds least")
    parser.add_argument("--seed", type=int, default=1)
    options, failures = parser.parse_args(), 0
    cases = [(*case, TOLERANCES[case[0]]) for case in itertools.product(TOLERANCES, (mlp, cnn, tied), OPTIMIZERS)]
    for recipe, (make_model, half, tolerance) in RECIPES.items():
        cases.append((torch.float32 if half else torch.float64, make_model, recipe, tolerance))
    for dtype, make_model, optimizer_name, tolerance in cases:
        torch.set_default_dtype(dtype)
        torch.manual_seed(options.seed)
        with tempfile.TemporaryDirectory() as folder:
            largest = compare(make_model, optimizer_name, options.device, folder)
        agrees = all(difference <= tolerance for difference in largest.values())
        failures += not agrees
        figures = ", ".join(f"{name} {difference:.1e}" for name, difference in largest.items())
        print(f"{'ok  ' if agrees else 'FAIL'} {make_model.__name__}, {optimizer_name}, {dtype}: {figures}", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
