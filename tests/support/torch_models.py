"""Small models with a batch for each, and a loop that trains them. This needs PyTorch."""

import copy

import torch
from torch import nn
from torch.nn import functional

DEVICE = "tensorwire"


def close(ours, theirs, tolerance=1e-5):
    torch.testing.assert_close(
        ours, theirs, rtol=10 * tolerance, atol=tolerance, check_device=False, equal_nan=True
    )


def twins(model):
    return model, copy.deepcopy(model).to(DEVICE)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.words, self.head = nn.Embedding(20, 8, padding_idx=0), nn.Linear(24, 4)
        self.cells = kind(8, 12, num_layers=2, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.head(self.cells(self.words(tokens))[0].mean(1))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(20, 16), nn.Linear(16, 4)
        self.body = nn.Transformer(16, 4, 1, 1, 32, 0.0, "gelu", batch_first=True)

    def forward(self, tokens):
        x = self.words(tokens)
        later = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device)
        y = self.body(x, x, tgt_mask=later, tgt_is_causal=True, src_key_padding_mask=tokens == 0)
        return self.head(y[:, -1])


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.main = nn.Sequential(
            *normalised(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            *normalised(outputs, outputs, 3, 1),
        )
        self.skip = nn.Sequential(*normalised(inputs, outputs, 1, stride) if stride > 1 else ())

    def forward(self, x):
        y = self.main(x)
        y += self.skip(x)
        return y.relu_()


def normalised(inputs, outputs, size, stride):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)


def resnet18(classes=4):
    layers = [*normalised(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in (64, 64), (64, 128), (128, 256), (256, 512):
        layers += Residual(inputs, outputs, outputs // inputs), Residual(outputs, outputs, 1)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))


def mlp():
    return nn.Sequential(nn.Linear(6, 16), nn.LayerNorm(16), nn.Tanh(), nn.Linear(16, 4))


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, groups=2), nn.GroupNorm(2, 8), nn.SiLU(), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(32, 4)),
    )


def tokens():
    return torch.randint(0, 20, (8, 5)).index_fill_(1, torch.tensor([0]), 1)


#: By name, a function that makes the model, and one that makes 8 inputs.
MODELS = {
    "mlp": (mlp, lambda: torch.randn(8, 6)),
    "cnn": (cnn, lambda: torch.randn(8, 3, 12, 12)),
    "lstm": (lambda: Recurrent(nn.LSTM), tokens),
    "gru": (lambda: Recurrent(nn.GRU), tokens),
    "transformer": (Transformer, tokens),
    "resnet18": (resnet18, lambda: torch.randn(8, 3, 40, 40)),
}


def step(model, optimizer, x, labels):
    device = next(model.parameters()).device
    optimizer.zero_grad()
    loss = functional.cross_entropy(model(x.to(device)), labels.to(device))
    loss.backward()
    optimizer.step()
    return loss.item()


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return [each.grad.cpu() for each in model.parameters()]
