"""Meta-train under Accelerate. Run it again to resume."""

import shutil

import common
import distributed
import torch
from accelerate import Accelerator

args = distributed.parser(__doc__).parse_args()
accelerator = Accelerator(cpu=args.device == "cpu")

torch.manual_seed(args.seed)
encoder = common.Encoder(args.model).to(accelerator.device).train()
optimizer = accelerator.prepare(torch.optim.AdamW(encoder.parameters(), args.lr))
# The loader shards itself, so it needs no prepare(); nor does the encoder, whose step all-reduces.
loader = distributed.training_loader(args, accelerator.device)
accelerator.register_for_checkpointing(encoder, loader)

args.out.mkdir(parents=True, exist_ok=True)
if saved := sorted(args.out.glob("checkpoint-*")):
    accelerator.load_state(saved[-1])


def save() -> None:
    accelerator.save_state(args.out / "draft")
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        older = list(args.out.glob("checkpoint-*"))
        (args.out / "draft").rename(args.out / f"checkpoint-{loader.state_dict()['consumed']:012}")
        for folder in older:
            shutil.rmtree(folder)
    accelerator.wait_for_everyone()


if loader.state_dict()["consumed"] < args.episodes:
    for step, batch in enumerate(loader, 1):
        distributed.set_meta_gradient(encoder, batch, args, accelerator.backward)
        optimizer.step()
        if step % args.save_every == 0 or loader.state_dict()["consumed"] == args.episodes:
            save()
accelerator.end_training()
