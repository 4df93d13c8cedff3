"""Meta-train under Lightning. Run it again to resume."""

import os

import common
import distributed
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import DDPStrategy

import episodic

args = distributed.parser(__doc__).parse_args()


class Learner(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = common.Encoder(args.model).train()
        self.automatic_optimization = False

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), args.lr)

    def training_step(self, batch: episodic.EpisodeBatch) -> None:
        # Not manual_backward, which would have DistributedDataParallel reduce once per episode.
        distributed.set_meta_gradient(self.encoder, batch, args)
        self.optimizers().step()


torch.manual_seed(args.seed)
args.out.mkdir(parents=True, exist_ok=True)
checkpoint = args.out / "checkpoint.ckpt"
trainer = lightning.Trainer(
    accelerator=args.device,
    devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
    strategy=DDPStrategy(),
    max_epochs=1,
    logger=False,
    callbacks=ModelCheckpoint(
        args.out, checkpoint.stem, every_n_train_steps=args.save_every, enable_version_counter=False
    ),
)
# Lightning saves and restores the loader's state, and moves its batches, by itself.
loader = distributed.training_loader(args, device=None)
trainer.fit(Learner(), loader, ckpt_path=checkpoint if checkpoint.exists() else None)
trainer.save_checkpoint(checkpoint)
