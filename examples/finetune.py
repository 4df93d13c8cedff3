"""Meta-train on all languages but one, then fine-tune on a few samples of that one."""

import common
import torch
import torch.nn.functional as F

import episodic

parser = common.parser(__doc__, shots=4)
parser.add_argument("--task", required=True, help="the held-out task, as teacher/language")
parser.add_argument("--epochs", type=int, default=10, help="passes over the few samples")
args = parser.parse_args()
torch.manual_seed(args.seed)
corpus = common.load_corpus(args)
encoder = common.Encoder(args.model).to(args.device).train()

language = args.task.rpartition("/")[2]
seen = corpus.select(task=[t for t in corpus.tasks() if t.rpartition("/")[2] != language])
optimizer = torch.optim.AdamW(encoder.parameters(), args.lr)
for episode in episodic.Loader(
    common.training_episodes(seen, args), steps=args.steps, device=args.device
):
    optimizer.zero_grad()
    common.meta_loss(encoder, episode).backward()
    optimizer.step()

train, dev = episodic.finetune_split(corpus, args.score_on, args.task, shots=args.shots, seed=0)
batches = episodic.Batches(train, batch_size=16, shuffle=True, seed=args.seed)
head = torch.nn.Linear(encoder.width, len(batches.classes), device=args.device)
optimizer = torch.optim.AdamW(
    [{"params": encoder.parameters()}, {"params": head.parameters(), "lr": 0.1}], args.lr
)
loader = episodic.Loader(batches, device=args.device)
for _ in range(args.epochs):
    for samples in loader:
        optimizer.zero_grad()
        F.cross_entropy(head(encoder(samples)), samples.labels).backward()
        optimizer.step()

encoder.eval()
right = 0
with torch.no_grad():
    for samples in episodic.Loader(episodic.Batches(dev, batch_size=64), device=args.device):
        right += int((head(encoder(samples)).argmax(-1) == samples.labels).sum())
print(f"Fine-tuned on {len(train)} samples: {100 * right / len(dev):.1f} % right of {len(dev)}")
