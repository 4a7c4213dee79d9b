"""PyTorch's side of the training rows, with its default settings. training.lua has Tycho's."""
import itertools

BATCH = 128


def mlp(nn):
    return nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10))


def cnn(nn):
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(64 * 7 * 7, 256), nn.ReLU(), nn.Linear(256, 10),
    )


def stepper(torch, model, images, labels):
    optimizer = torch.optim.Adam(model.parameters())
    batches = itertools.cycle(zip(images.split(BATCH), labels.split(BATCH)))

    def step(_):
        x, y = next(batches)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def initialised(torch, make_model, noise):
    model = make_model(torch.nn).to(noise.device)
    for name, parameter in model.state_dict().items():
        if name.endswith("bias"):
            parameter.zero_()
        elif parameter.dim() > 1:
            parameter.copy_(noise[: parameter.numel()].reshape(parameter.shape) / parameter[0].numel() ** 0.5)
    return model


def row(make_model):
    return lambda torch, images, labels, noise: stepper(torch, initialised(torch, make_model, noise), images, labels)
