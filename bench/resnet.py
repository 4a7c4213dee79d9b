"""PyTorch's side of the ResNet-50 rows, in bfloat16 with channels last. resnet.lua has Tycho's."""
import itertools

NOISE_STEP = 1009  # each weight starts this much further into the noise than the one before
NOISE = 512 * 512 * 9 + 60 * NOISE_STEP


def model(torch, noise):
    nn, starts = torch.nn, itertools.count(0, NOISE_STEP)

    def drawn(layer):
        weight = layer.weight.data
        weight.copy_(noise[next(starts) :][: weight.numel()].view(weight.shape) / weight[0].numel() ** 0.5)
        if layer.bias is not None:
            layer.bias.data.zero_()
        return layer

    def normed(inputs, outputs, size, stride):
        return nn.Sequential(drawn(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)),
                             nn.BatchNorm2d(outputs))

    class Bottleneck(nn.Module):
        def __init__(self, inputs, width, stride):
            super().__init__()
            self.narrow, self.mix = normed(inputs, width, 1, 1), normed(width, width, 3, stride)
            self.widen = normed(width, 4 * width, 1, 1)
            self.shortcut = normed(inputs, 4 * width, 1, stride) if inputs != 4 * width else nn.Identity()

        def forward(self, x):
            y = self.widen(self.mix(self.narrow(x).relu()).relu())
            return (y + self.shortcut(x)).relu()

    layers, inputs = [normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, 64 << stage, 2 if block == 0 and stage > 0 else 1))
            inputs = 256 << stage
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), drawn(nn.Linear(inputs, 1000))]
    return nn.Sequential(*layers).to(noise.device, torch.bfloat16, memory_format=torch.channels_last)


def training(prepare):
    def set_up(torch, images, labels, noise):
        net, images = model(torch, noise), images.contiguous(memory_format=torch.channels_last)
        optimizer = torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, fused=True)
        loss_of = prepare(torch, lambda x, y: torch.nn.functional.cross_entropy(net(x), y))

        def step(_):
            optimizer.zero_grad()
            loss = loss_of(images, labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step

    return set_up


def inference(prepare):
    def set_up(torch, images, noise):
        torch.set_grad_enabled(False)
        classify = prepare(torch, model(torch, noise).eval())
        images = images.contiguous(memory_format=torch.channels_last)
        return lambda _: classify(images)

    return set_up
