"""Best time in ms of PyTorch training the convolution blocks that `darknet_step list` prints.

usage: darknet_step list ... | python torch_step.py BATCH [cuda]
A block is conv + batch norm + activation. All blocks run forward in order, then backward in
reverse, in float32, in the faster of the two memory layouts.
"""

import sys
from collections.abc import Callable

import torch
from timing import best_ms
from torch import nn

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "mish": nn.Mish,
    "swish": nn.SiLU,
    "logistic": nn.Sigmoid,
    "linear": nn.Identity,
}


def time_layout(rows: list[list[str]], batch: int, layout: torch.memory_format) -> float:
    blocks = []
    for i, row in enumerate(rows):
        c, h, w, n, size, stride, pad, groups, norm = map(int, row[:9])
        conv = nn.Conv2d(c, n, size, stride, pad, groups=groups, bias=not norm)
        conv.weight.data = conv.weight.data.to(memory_format=layout)
        block = nn.Sequential(conv, nn.BatchNorm2d(n) if norm else nn.Identity(), ACTIVATIONS[row[9]]())
        x = torch.rand(batch, c, h, w).contiguous(memory_format=layout).requires_grad_(i > 0)
        blocks.append((block, x, torch.rand_like(block(x))))

    def step() -> None:
        outputs = [block(x) for block, x, _ in blocks]
        for _, x, dy in reversed(blocks):
            outputs.pop().backward(dy)
            x.grad = None
        if torch.get_default_device().type == "cuda":
            torch.cuda.synchronize()

    return best_ms(step)


def main(batch: str, device: str = "cpu") -> None:
    torch.set_default_device(device)
    torch.backends.cudnn.benchmark = True
    rows = [line.split() for line in sys.stdin]
    layouts = torch.contiguous_format, torch.channels_last
    print(f"{min(time_layout(rows, int(batch), layout) for layout in layouts):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
