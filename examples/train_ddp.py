"""Trains an exported classifier on Fashion-MNIST with DistributedDataParallel.

    darkconv export cfg/fashion-classify.cfg --out net
    torchrun --nproc-per-node 2 examples/train_ddp.py net --out trained.safetensors
    darkconv import cfg/fashion-classify.cfg trained.safetensors --out trained.weights

On several machines, give torchrun --nnodes and a rendezvous; this file stays the same.
"""

import argparse
import gzip
import importlib
import os
import sys
from pathlib import Path

import torch

# PyTorch would import this later by itself, and it would then hold on to the process group in its default arguments.
# Gloo's threads would outlive destroy_process_group, and could abort the process as it exits.
import torch.distributed.nn
from torch import Tensor, distributed, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="the folder that export wrote")
    parser.add_argument("--out", type=Path, required=True, help="safetensors to write")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=32, help="for each process")
    parser.add_argument("--rate", type=float, default=0.1)
    parser.add_argument("--train-images", type=int, default=60000)
    parser.add_argument("--test-images", type=int, default=10000)
    return parser.parse_args()


def read_set(folder: Path, part: str, count: int, channels: int) -> TensorDataset:
    """The first `count` images, scaled to 0..1 as Darknet does, with their labels."""

    def values(name: str, header: int) -> Tensor:
        data = bytearray(gzip.decompress((folder / f"{part}-{name}").read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header)

    images = values("images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28)[:count] / 255
    labels = values("labels-idx1-ubyte.gz", 8)[:count].long()
    return TensorDataset(images.expand(-1, channels, -1, -1), labels)


def train(
    model: nn.Module,
    data: TensorDataset,
    device: torch.device,
    args: argparse.Namespace,
) -> None:
    parallel = nn.parallel.DistributedDataParallel(model.train())
    sampler: DistributedSampler[int] = DistributedSampler(data)
    batches = DataLoader(data, args.batch, sampler=sampler, drop_last=True)
    optimizer = torch.optim.SGD(model.parameters(), args.rate, 0.9, weight_decay=5e-4)
    steps = args.epochs * len(batches)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, args.rate, steps)
    for epoch in range(args.epochs):
        sampler.set_epoch(epoch)
        for step, (images, labels) in enumerate(batches, epoch * len(batches) + 1):
            (logits,) = parallel(images.to(device))
            loss = F.cross_entropy(logits.flatten(1), labels.to(device))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            if distributed.get_rank() == 0 and (step % 50 == 0 or step == steps):
                print(f"step {step}/{steps}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def top1(model: nn.Module, data: TensorDataset, device: torch.device) -> float:
    model.eval()
    right = 0
    for images, labels in DataLoader(data, 500):
        (logits,) = model(images.to(device))
        right += int((logits.flatten(1).argmax(1).cpu() == labels).sum())
    return right / len(data)


def main() -> None:
    args = parse_arguments()
    sys.path.insert(0, str(args.model))
    exported = importlib.import_module("model")
    channels = exported.INPUT_SHAPE[0]

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")

    model = exported.load().to(device)
    train(model, read_set(args.data, "train", args.train_images, channels), device, args)
    if distributed.get_rank() == 0:
        exported.save(model, args.out)
        test = read_set(args.data, "t10k", args.test_images, channels)
        print(f"top 1: {top1(model, test, device):.6f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
