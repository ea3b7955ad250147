"""The method of the authors' released code, written anew, as the benchmark's baseline.

Eager fp32 in PyTorch's default memory layout, PNG files decoded by a DataLoader, unfused Adam, and
Residual modules applied one example at a time. The other layers are sqoop's plain ones.
"""

import io
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from sqoop.data.dataset import Dataset, paste
from sqoop.models import instantiate
from sqoop.models.layers import BatchNorm
from sqoop.models.modules import Gamma, Residual
from sqoop.study.runs import Run


class PngExamples(torch.utils.data.Dataset[tuple[Tensor, Tensor, int]]):
    def __init__(self, dataset: Dataset, count: int) -> None:
        scenes = dataset.part("train")[:count]
        greens = paste(scenes.symbols, scenes.centres, dataset.atlas, dataset.settings.image_size)
        self.files = []
        for green in greens:
            file = io.BytesIO()
            Image.fromarray(np.pad(green[..., None], [(0, 0), (0, 0), (1, 1)])).save(file, "png")
            self.files.append(file.getvalue())
        words = [
            scenes.symbols[:, 0],
            scenes.relations + len(dataset.alphabet),
            scenes.symbols[:, 1],
        ]
        self.questions, self.answers = torch.tensor(np.stack(words, 1)).long(), scenes.answers

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        pixels = torch.tensor(np.array(Image.open(io.BytesIO(self.files[index]))))
        return pixels.permute(2, 0, 1) / 255, self.questions[index], int(self.answers[index])


class LoopedResidual(nn.Module):
    """Three convolutions for each word, started from the weights of a batched module."""

    def __init__(self, batched: Residual) -> None:
        super().__init__()
        self.words = nn.ModuleList()
        for word in range(batched.words):
            tables, convs = [table[word].detach() for table in batched.tables], nn.ModuleList()
            for weight, bias, side in zip(tables[::2], tables[1::2], (1, 3, 3), strict=True):
                kernel = weight.unflatten(0, (side, side, -1)).permute(3, 2, 0, 1).contiguous()
                conv = nn.Conv2d(kernel.shape[1], len(kernel), side, padding=side // 2)
                conv.load_state_dict({"weight": kernel, "bias": bias[0]})
                convs.append(conv)
            self.words.append(convs)

    def parametrize(self, words: Tensor) -> Gamma:
        return (words,)

    def forward(self, gamma: Gamma, left: Tensor, right: Tensor | None = None) -> Tensor:
        inputs = torch.cat([left, torch.zeros_like(left) if right is None else right], 1)
        outputs = []
        for word, x in zip(gamma[0].tolist(), inputs.split(1), strict=True):
            join, first, second = self.words[word]
            s = join(x).relu()
            outputs.append((s + second(first(s).relu())).relu())
        return torch.cat(outputs)


def use_stock_batch_norm(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, BatchNorm):
            layer.__class__ = nn.BatchNorm2d


class Baseline:
    """Call it for one training step."""

    def __init__(self, run: Run, dataset: Dataset, device: torch.device) -> None:
        torch.manual_seed(run.seed)
        model = instantiate(run.cell.model, len(dataset.words), dataset.settings.image_size)
        if isinstance(getattr(model, "module", None), Residual):
            model.module = LoopedResidual(model.module)
        use_stock_batch_norm(model)
        self.model, self.device, self.settings = model.to(device), device, run.cell.training
        self.optimizer = torch.optim.Adam(
            model.parameters(), self.settings.lr, eps=self.settings.eps
        )
        self.loader = torch.utils.data.DataLoader(
            PngExamples(dataset, 64 * self.settings.batch_size),
            self.settings.batch_size,
            shuffle=True,
            drop_last=True,
            # Beside a GPU a second process decodes. On a CPU that would take a second core.
            num_workers=int(device.type == "cuda"),
            persistent_workers=device.type == "cuda",
        )
        self._batches = self._forever()

    def _forever(self) -> Iterator[list[Tensor]]:
        while True:
            yield from self.loader

    def __call__(self) -> None:
        images, questions, answers = (tensor.to(self.device) for tensor in next(self._batches))
        self.optimizer.zero_grad()
        functional.cross_entropy(self.model(images, questions), answers).backward()
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm)
        self.optimizer.step()
