"""Train a ReLU CNN on 20 digits, and draw its margin in relu_cnn/train.png."""

import torch
from torch import nn

import ibverify

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 4, kernel_size=4, stride=4, bias=False),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(4 * 7 * 7, 1, bias=False),
)
trained = ibverify.train(ibverify.load_dataset("mnist01", limit=20), model=model, loss="logistic", epochs=40)
print(trained)
trained.save("relu_cnn")
