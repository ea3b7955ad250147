"""MAC (Hudson and Manning 2018), without self-attention, gate or dropout. For cell i:

control  c_i = attention over the words w, scored by linear(w . linear_i(tanh(linear(q))))
read     I = ReLU(linear([linear(m) . k; k])), with k = linear(K)
         r = attention over the stem's cells K, scored by linear(ReLU(I . c_i))
write    m = linear([r; m])
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from sqoop.models.encoder import Encoder
from sqoop.models.layers import Stem, X, Y, grid_cells, mlp_classifier, start_norm_scales, xavier


class LearnedControl(nn.Module):
    def __init__(self, cells: int, dim: int) -> None:
        super().__init__()
        self.shared = nn.Linear(dim, dim)
        # Each cell's linear_i, stacked. No cell waits for another, so all run as one product.
        weights = [nn.init.xavier_uniform_(torch.empty(dim, dim)) for _ in range(cells)]
        self.weight = nn.Parameter(torch.cat(weights))
        self.bias = nn.Parameter(torch.zeros(cells * dim))
        self.score = nn.Linear(dim, 1)

    def forward(self, words: Tensor, q: Tensor) -> Tensor:
        """[B, cell, word] attention."""
        queries = linear(self.shared(q).tanh(), self.weight, self.bias).view(len(q), -1, q.shape[1])
        return self.score(queries[:, :, None] * words[:, None])[..., 0].softmax(-1)


class HardCodedControl(nn.Module):
    """The first half of the cells attend to X alone, the rest to Y alone."""

    attention: Tensor

    def __init__(self, cells: int) -> None:
        super().__init__()
        focus = [X] * (cells // 2) + [Y] * (cells - cells // 2)
        self.register_buffer("attention", torch.eye(3)[focus], persistent=False)

    def forward(self, words: Tensor, q: Tensor) -> Tensor:
        return self.attention.expand(len(q), -1, -1)


class Mac(nn.Module):
    def __init__(
        self,
        *,
        words: int,
        image_size: int,
        channels: int,
        width: int,
        stem_layers: int,
        stem_pools: Sequence[int],
        stem_kernel: str,
        embedding: int,
        cells: int,
        dim: int,
        control: str,
        classifier_hidden: int,
        norm_init: str = "ones",
    ) -> None:
        super().__init__()
        self.stem = Stem(
            width, stem_layers, stem_pools, channels, dim, coords=True, kernel=stem_kernel
        )
        self.encoder = Encoder(words, embedding, "bilstm", dim, xavier=True)
        self.control = (
            LearnedControl(cells, dim) if control == "learned" else HardCodedControl(cells)
        )
        self.read_knowledge = nn.Linear(dim, dim)
        self.read_memory = nn.Linear(dim, dim)
        self.read_join = nn.Linear(2 * dim, dim)
        self.read_score = nn.Linear(dim, 1)
        self.write = nn.Linear(2 * dim, dim)
        self.first_memory = nn.Parameter(torch.randn(dim))
        self.question = nn.Linear(dim, dim)
        self.classifier = mlp_classifier(2 * dim, classifier_hidden)
        xavier(self)
        nn.init.uniform_(self.encoder.embedding.weight, -1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.zeros_(layer.bias)
        start_norm_scales(self, norm_init)

    def word_attention(self, questions: Tensor) -> Tensor:
        """[B, cell, word]."""
        return self.control(*self.encoder(questions))

    def forward(self, images: Tensor, questions: Tensor) -> Tensor:
        knowledge = grid_cells(self.stem(images))  # [B, n, dim]
        words, q = self.encoder(questions)
        controls = (self.control(words, q)[..., None] * words[:, None]).sum(2)  # [B, cell, dim]
        memory = self.reason(knowledge, controls)
        return self.classifier(torch.cat([memory, self.question(q)], 1))

    def reason(self, knowledge: Tensor, controls: Tensor) -> Tensor:
        """The memory after each cell in turn has read and written."""
        k = self.read_knowledge(knowledge)
        memory = self.first_memory.expand(len(k), -1)
        for control in controls.unbind(1):
            product = self.read_memory(memory)[:, None] * k
            joined = self.read_join(torch.cat([product, k], -1)).relu()
            weights = self.read_score((joined * control[:, None]).relu()).softmax(1)
            memory = self.write(torch.cat([(weights * knowledge).sum(1), memory], 1))
        return memory
