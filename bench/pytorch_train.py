"""Prints the best time in ms of a whole training step in PyTorch: channels last, float32.

usage: python pytorch_train.py eager|compiled|prepare FOLDER SIZE BATCH
FOLDER is `darkconv export`'s. The loss is a mean of squares, so PyTorch is spared Darknet's detection loss. The update
is fused SGD with momentum and decay. `prepare` fills the compiler's cache, and fails unless its loops are vectorised.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from exported import load_model
from timing import best_ms


def make_step(folder: Path, size: int, batch: int, compiled: bool) -> Callable[[], None]:
    net = load_model(folder).train()
    torch.nn.utils.convert_conv2d_weight_memory_format(net, torch.channels_last)
    images = torch.rand(batch, 3, size, size).contiguous(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(net.parameters(), lr=1e-6, momentum=0.9, weight_decay=5e-4, fused=True)

    def loss_of(x: torch.Tensor) -> torch.Tensor:
        return torch.stack([y.square().mean() for y in net(x)]).sum()

    loss = torch.compile(loss_of) if compiled else loss_of

    def step() -> None:
        optimiser.zero_grad()
        torch.autograd.backward(loss(images))
        optimiser.step()

    return step


def insist_on_vectors() -> None:
    """The compiler's probe for vector instructions fails in some installations, and it then writes scalar loops."""
    from torch._inductor import config, cpu_vec_isa

    config.cpp.vec_isa_ok = True
    if not cpu_vec_isa.pick_vec_isa():
        sys.exit("PyTorch's compiler finds no vector instructions")


def compile_and_check(step: Callable[[], None]) -> None:
    from torch._inductor.utils import run_and_get_code

    _, passes = run_and_get_code(step)
    if len(passes) < 2 or not all("at::vec::Vectorized" in code for code in passes):
        sys.exit("PyTorch's compiler wrote scalar loops")


def main(mode: str, folder: str, size: str, batch: str) -> None:
    torch.set_flush_denormal(True)
    if mode != "eager":
        insist_on_vectors()
    step = make_step(Path(folder), int(size), int(batch), compiled=mode != "eager")
    if mode == "prepare":
        compile_and_check(step)
        return
    step()
    print(f"{best_ms(step):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
