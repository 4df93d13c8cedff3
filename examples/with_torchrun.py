"""Meta-train under torchrun. Run it again, with any number of processes, to resume."""

import os

import common
import distributed
import torch
import torch.distributed as dist

args = distributed.parser(__doc__).parse_args()
device = torch.device(args.device)
if device.type == "cuda":
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

torch.manual_seed(args.seed)
encoder = common.Encoder(args.model).to(device).train()
optimizer = torch.optim.AdamW(encoder.parameters(), args.lr)
loader = distributed.training_loader(args, device)
parts = {"encoder": encoder, "optimizer": optimizer, "loader": loader}

args.out.mkdir(parents=True, exist_ok=True)
checkpoint = args.out / "checkpoint.pt"
if checkpoint.exists():
    for name, state in torch.load(checkpoint, map_location="cpu").items():
        parts[name].load_state_dict(state)


def save() -> None:
    if dist.get_rank() == 0:  # The state is the same on every rank.
        draft = checkpoint.with_suffix(".draft")
        torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
        draft.replace(checkpoint)


if loader.state_dict()["consumed"] < args.episodes:
    for step, batch in enumerate(loader, 1):
        distributed.set_meta_gradient(encoder, batch, args)
        optimizer.step()
        if step % args.save_every == 0:
            save()
    save()
dist.destroy_process_group()
