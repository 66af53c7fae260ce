"""Train a small CNN on handwritten digits with PyTorch, on the server's device.

The digits are the UCI set of E. Alpaydin and C. Kaynak, which comes with scikit-learn. This also
needs the extra `torch`. With no TENSORWIRE_ADDRESS it starts a private server.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

import tensorwire.torch

DEVICE = "tensorwire"


def main():
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    training, held_out = random_split(
        TensorDataset(images, torch.tensor(digits.target)), [0.8, 0.2]
    )
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(512, 10)),
    )
    with tensorwire.connect():
        optimizer = torch.optim.Adam(model.to(DEVICE).parameters(), lr=3e-3)
        for epoch in range(1, 5):
            model.train()
            for x, labels in DataLoader(training, batch_size=64, shuffle=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(x.to(DEVICE)), labels.to(DEVICE)).backward()
                optimizer.step()
            x, labels = held_out[:]
            with torch.no_grad():
                is_right = model.eval()(x.to(DEVICE)).argmax(1) == labels.to(DEVICE)
            # Nothing else in the epoch has read a value, so this is its one round trip.
            print(f"epoch {epoch}: {is_right.float().mean().item():.1%} of held-out digits right")


if __name__ == "__main__":
    main()
