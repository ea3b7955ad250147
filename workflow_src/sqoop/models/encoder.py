"""The recurrent question encoder.

A question has three words, so the recurrence is written out. `nn.LSTM` and `nn.GRU` compute the
same, but torch.compile cannot trace them.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class Recurrence(nn.Module):
    """One direction of an LSTM or a GRU, with PyTorch's gate order and initialisation."""

    def __init__(self, lstm: bool, inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = lstm
        gates, bound = (4 if lstm else 3) * width, width**-0.5
        self.weight_ih = nn.Parameter(torch.empty(gates, inputs).uniform_(-bound, bound))
        self.weight_hh = nn.Parameter(torch.empty(gates, width).uniform_(-bound, bound))
        self.bias_ih = nn.Parameter(torch.empty(gates).uniform_(-bound, bound))
        self.bias_hh = nn.Parameter(torch.empty(gates).uniform_(-bound, bound))

    def forward(self, words: Tensor) -> Tensor:
        """[B, T, inputs] to the hidden states [B, T, width]."""
        states: list[Tensor] = []
        carried: Tensor | float = 0.0  # an LSTM's cell, a GRU's hidden state
        for given in linear(words, self.weight_ih, self.bias_ih).unbind(1):
            recalled = linear(states[-1], self.weight_hh, self.bias_hh) if states else self.bias_hh
            if self.lstm:
                write, forget, new, show = (given + recalled).chunk(4, -1)
                carried = forget.sigmoid() * carried + write.sigmoid() * new.tanh()
                states.append(show.sigmoid() * carried.tanh())
            else:
                reset, keep, _ = (given + recalled).sigmoid().chunk(3, -1)
                new = (given.chunk(3, -1)[2] + reset * recalled.chunk(3, -1)[2]).tanh()
                carried = (1 - keep) * new + keep * carried
                states.append(carried)
        return torch.stack(states, 1)


class Encoder(nn.Module):
    """`kind` is lstm, gru, bilstm or bigru; `width` is the total over both directions."""

    def __init__(self, words: int, embedding: int, kind: str, width: int, xavier: bool) -> None:
        super().__init__()
        ways = 2 if kind.startswith("bi") else 1
        self.embedding = nn.Embedding(words, embedding)
        self.directions = nn.ModuleList(
            Recurrence(kind.endswith("lstm"), embedding, width // ways) for _ in range(ways)
        )
        if xavier:
            for parameter in self.directions.parameters():
                (nn.init.xavier_uniform_ if parameter.ndim == 2 else nn.init.zeros_)(parameter)

    def forward(self, questions: Tensor) -> tuple[Tensor, Tensor]:
        """The contextual words [B, 3, width] and the question vector q [B, width]."""
        words = self.embedding(questions)
        ahead = self.directions[0](words)
        if len(self.directions) == 1:
            return ahead, ahead[:, -1]
        back = self.directions[1](words.flip(1)).flip(1)
        return torch.cat([ahead, back], -1), torch.cat([ahead[:, -1], back[:, 0]], -1)
