"""Trains or fine-tunes a Darknet detector or classifier with DistributedDataParallel, on CPUs or GPUs.

    torchrun --nproc-per-node 2 examples/train_ddp.py obj.data obj.cfg backbone.weights --out trained.weights

The losses, augmentations, batch and schedule are the cfg's; the processes share each batch. On several machines, give
torchrun --nnodes and a rendezvous; this file stays the same.
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import torch

# PyTorch would import this later by itself, and it would then hold on to the process group in its default arguments.
# Gloo's threads would outlive destroy_process_group, and could abort the process as it exits.
import torch.distributed.nn
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, DistributedSampler

import darkconv


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the .data file")
    parser.add_argument("cfg", type=Path)
    parser.add_argument("weights", type=Path, nargs="?", help="a backbone, or weights for any number of classes")
    parser.add_argument("--out", type=Path, required=True, help="the .weights file to write, every 100 iterations")
    parser.add_argument("--workers", type=int, default=0, help="processes that load images, for each one that trains")
    args = parser.parse_args()
    if not os.access(args.out.parent, os.W_OK):
        parser.error(f"cannot write into {args.out.parent}")
    return args


def endless_batches(data: darkconv.Dataset, size: int, workers: int) -> Iterator[tuple[Tensor, Tensor]]:
    """This process's share of the images, in a new order each epoch."""
    sampler: DistributedSampler[int] = DistributedSampler(data)

    def indices() -> Iterator[int]:
        for epoch in count():
            sampler.set_epoch(epoch)
            yield from sampler

    return iter(DataLoader(data, size, sampler=indices(), num_workers=workers))


def darknet_sgd(model: nn.Module, schedule: darkconv.Schedule) -> torch.optim.SGD:
    """Darknet decays the weights, but not the biases or batch norm's scales."""
    weights = [p for p in model.parameters() if p.dim() > 1]
    others = [p for p in model.parameters() if p.dim() == 1]
    optimizer = torch.optim.SGD(others, momentum=schedule.momentum)
    optimizer.add_param_group({"params": weights, "weight_decay": schedule.decay})
    return optimizer


def train(args: argparse.Namespace, device: torch.device) -> None:
    schedule, criterion = darkconv.Schedule(args.cfg), darkconv.Loss(args.cfg)
    model = darkconv.to_torch(args.cfg, args.weights, for_training=True).to(device).train()
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = darknet_sgd(model, schedule)

    # A process runs a mini-batch at most, so more processes take the place of subdivisions.
    processes = distributed.get_world_size()
    parts = max(schedule.subdivisions // processes, 1)
    size = max(schedule.batch // (parts * processes), 1)
    batches = endless_batches(darkconv.Dataset(args.data, args.cfg), size, args.workers)

    for iteration in range(1, schedule.max_batches + 1):
        for group in optimizer.param_groups:
            group["lr"] = schedule.rate(iteration)
        optimizer.zero_grad()
        for part in range(1, parts + 1):
            images, truth = next(batches)
            with parallel.no_sync() if part < parts else nullcontext():
                loss = criterion(parallel(images.to(device)), truth)
                (loss / parts).backward()
        optimizer.step()
        if distributed.get_rank() == 0 and (iteration % 100 == 0 or iteration == schedule.max_batches):
            print(f"iteration {iteration}/{schedule.max_batches}: loss {loss.item():.3f}", flush=True)
            if not all(p.isfinite().all() for p in model.parameters()):
                raise SystemExit(f"training has diverged; {args.out} is left as it was")
            darkconv.save_weights(model, args.cfg, args.out, seen=iteration * schedule.batch)


def main() -> None:
    args = parse_arguments()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(distributed.get_rank())
    train(args, device)
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
